#include "client/ctl/demo/rays.h"

#include <string.h>

enum { LANES = 4, BINS = 12, MAX_DEPTH = 40, STACK_ENTRIES = LANES * (MAX_DEPTH + 16) };

struct node {
    vec sides[2][3];     /* [low, high][axis]; an unused lane is an empty box. */
    int children[LANES]; /* A node's index, or the complement of a leaf's. */
};

struct leaf {
    vec corner[3], edge_u[3], edge_v[3]; /* [axis]; an unused lane has no area. */
    const struct triangle *triangles;
};

struct ray_tree {
    struct node *nodes;
    struct leaf *leaves;
    int node_count, leaf_count;
    struct triangle_list all;
};

static struct box box_empty(void) { return (struct box){vec_all(1e9f), vec_all(-1e9f)}; }

static struct box box_join(struct box a, struct box b)
{
    return (struct box){vec_min(a.low, b.low), vec_max(a.high, b.high)};
}

static float box_area(struct box box)
{
    vec size = box.high - box.low;
    return dot(size, v3(size[1], size[2], size[0]));
}

static struct box group_box(struct triangle_list group)
{
    struct box box = box_empty();
    for (int i = 0; i < group.count; i++)
        box = box_join(box, group.triangles[i].box);
    return box;
}

void triangle_vertices(const struct triangle *t, vec out[3])
{
    ptrdiff_t stride = t->patch->columns + 1;
    const vec *corner = t->patch->positions + t->row * stride + t->column;
    out[0] = corner[0];
    out[1] = corner[t->step];
    out[2] = corner[t->step * stride];
}

static int bin_of(const struct triangle *t, const struct box *all, int axis)
{
    float centre = 0.5f * (t->box.low[axis] + t->box.high[axis]);
    int bin = (int)(BINS * (centre - all->low[axis]) / (all->high[axis] - all->low[axis] + 1e-6f));
    return MIN(bin, BINS - 1);
}

struct cut {
    float cost; /* By the surface area heuristic. */
    int axis, first_bin_after;
};

static void try_axis(struct triangle_list group, const struct box *all, int axis, struct cut *best)
{
    struct box boxes[BINS], after[BINS + 1];
    int counts[BINS] = {0};
    for (int bin = 0; bin < BINS; bin++)
        boxes[bin] = box_empty();
    for (int i = 0; i < group.count; i++) {
        int bin = bin_of(&group.triangles[i], all, axis);
        boxes[bin] = box_join(boxes[bin], group.triangles[i].box);
        counts[bin]++;
    }
    after[BINS] = box_empty();
    for (int bin = BINS - 1; bin > 0; bin--)
        after[bin] = box_join(after[bin + 1], boxes[bin]);
    struct box before = box_empty();
    for (int bin = 1, count = 0; bin < BINS; bin++) {
        before = box_join(before, boxes[bin - 1]);
        count += counts[bin - 1];
        int leaves_before = DIV_UP(count, LANES), leaves_after = DIV_UP(group.count - count, LANES);
        float cost =
            box_area(before) * (float)leaves_before + box_area(after[bin]) * (float)leaves_after;
        if (leaves_before && leaves_after && cost < best->cost)
            *best = (struct cut){.cost = cost, .axis = axis, .first_bin_after = bin};
    }
}

/* Shrinks `group` and returns the rest. Past MAX_DEPTH it halves, which bounds the stack. */
static struct triangle_list split_off(struct triangle_list *group, const struct box *all, int depth)
{
    struct cut best = {.cost = INFINITY};
    for (int axis = 0; axis < 3 && depth < MAX_DEPTH; axis++)
        try_axis(*group, all, axis, &best);
    int kept = best.first_bin_after ? 0 : group->count / 2;
    for (int i = 0; best.first_bin_after && i < group->count; i++) {
        struct triangle t = group->triangles[i];
        if (bin_of(&t, all, best.axis) < best.first_bin_after) {
            group->triangles[i] = group->triangles[kept];
            group->triangles[kept++] = t;
        }
    }
    struct triangle_list rest = {group->triangles + kept, group->count - kept};
    group->count = kept;
    return rest;
}

static int add_leaf(struct ray_tree *tree, struct triangle_list group)
{
    struct leaf *leaf = &tree->leaves[tree->leaf_count];
    leaf->triangles = group.triangles;
    for (int lane = 0; lane < group.count; lane++) {
        vec vertices[3];
        triangle_vertices(&group.triangles[lane], vertices);
        for (int axis = 0; axis < 3; axis++) {
            leaf->corner[axis][lane] = vertices[0][axis];
            leaf->edge_u[axis][lane] = vertices[1][axis] - vertices[0][axis];
            leaf->edge_v[axis][lane] = vertices[2][axis] - vertices[0][axis];
        }
    }
    return ~tree->leaf_count++;
}

static int add_subtree(struct ray_tree *tree, struct triangle_list group, int depth)
{
    if (group.count <= LANES)
        return add_leaf(tree, group);
    struct triangle_list parts[LANES] = {group};
    struct box boxes[LANES] = {group_box(group), box_empty(), box_empty(), box_empty()};
    for (int count = 1; count < LANES; count++) {
        int widest = -1;
        for (int i = 0; i < count; i++)
            if (parts[i].count > LANES &&
                (widest < 0 || box_area(boxes[i]) > box_area(boxes[widest])))
                widest = i;
        if (widest < 0)
            break;
        parts[count] = split_off(&parts[widest], &boxes[widest], depth);
        boxes[widest] = group_box(parts[widest]);
        boxes[count] = group_box(parts[count]);
    }
    int index = tree->node_count++;
    struct node *node = &tree->nodes[index];
    for (int lane = 0; lane < LANES; lane++) {
        for (int axis = 0; axis < 3; axis++) {
            node->sides[0][axis][lane] = boxes[lane].low[axis] - 1e-5f;
            node->sides[1][axis][lane] = boxes[lane].high[axis] + 1e-5f;
        }
        if (parts[lane].count)
            node->children[lane] = add_subtree(tree, parts[lane], depth + 1);
    }
    return index;
}

static void add_triangle(struct triangle_list *all, struct triangle t)
{
    vec vertices[3];
    triangle_vertices(&t, vertices);
    t.box = box_empty();
    for (int i = 0; i < 3; i++)
        t.box = box_join(t.box, (struct box){vertices[i], vertices[i]});
    all->triangles[all->count++] = t;
}

const struct ray_tree *ray_tree_build(struct world *world)
{
    size_t count = 0;
    for (const struct patch *p = world->patches; p; p = p->next)
        count += 2 * (size_t)p->columns * p->rows;
    struct ray_tree *tree = world_alloc(world, 1, sizeof *tree);
    struct triangle_list all = {world_alloc(world, count, sizeof *all.triangles), 0};
    struct node *nodes = world_alloc(world, count, sizeof *nodes);
    struct leaf *leaves = world_alloc(world, count, sizeof *leaves);
    if (!tree || !all.triangles || !nodes || !leaves)
        return NULL;
    for (const struct patch *p = world->patches; p; p = p->next) {
        for (int cell = 0; cell < p->columns * p->rows; cell++) {
            int x = cell % p->columns, y = cell / p->columns;
            add_triangle(&all, (struct triangle){.patch = p, .column = x, .row = y, .step = 1});
            add_triangle(&all,
                         (struct triangle){.patch = p, .column = x + 1, .row = y + 1, .step = -1});
        }
    }
    *tree = (struct ray_tree){.nodes = nodes, .leaves = leaves, .all = all};
    add_subtree(tree, all, 0);
    return tree;
}

struct triangle_list ray_tree_triangles(const struct ray_tree *tree) { return tree->all; }

struct ray {
    vec origin[3], direction[3], inverse[3]; /* [axis], the same in all lanes. */
    int entry_side[3];
    float reach; /* Shrinks to the nearest hit. */
    bool for_shadow;
    const struct triangle *triangle;
    float along_u, along_v;
};

static inline vec dot_lanes(const vec a[3], const vec b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static inline void cross_lanes(const vec a[3], const vec b[3], vec out[3])
{
    out[0] = a[1] * b[2] - a[2] * b[1];
    out[1] = a[2] * b[0] - a[0] * b[2];
    out[2] = a[0] * b[1] - a[1] * b[0];
}

/* One bit for each true lane. */
static inline unsigned lane_bits(lanes truths)
{
    uint64_t halves[2];
    truths &= (lanes){1, 2, 4, 8};
    memcpy(halves, &truths, sizeof halves);
    uint64_t both = halves[0] | halves[1];
    return (unsigned)(both | both >> 32);
}

/* Möller and Trumbore's test. */
static inline void meet_leaf(const struct leaf *leaf, struct ray *ray)
{
    const float overlap = 1e-4f; /* Closes the cracks that rounding opens between triangles. */
    vec p[3], q[3], offset[3];
    for (int axis = 0; axis < 3; axis++)
        offset[axis] = ray->origin[axis] - leaf->corner[axis];
    cross_lanes(ray->direction, leaf->edge_v, p);
    cross_lanes(offset, leaf->edge_u, q);
    vec scale = 1 / dot_lanes(leaf->edge_u, p), distance = dot_lanes(leaf->edge_v, q) * scale;
    vec u = dot_lanes(offset, p) * scale, v = dot_lanes(ray->direction, q) * scale;
    lanes inside = (u >= -overlap) & (v >= -overlap) & (u + v <= 1 + overlap) & (distance > 0);
    for (unsigned bits = lane_bits(inside); bits; bits &= bits - 1) {
        int lane = __builtin_ctz(bits);
        const struct triangle *triangle = &leaf->triangles[lane];
        if (distance[lane] < ray->reach && !(ray->for_shadow && triangle->patch->material.glow)) {
            ray->reach = distance[lane];
            ray->triangle = triangle;
            ray->along_u = u[lane];
            ray->along_v = v[lane];
        }
    }
}

static inline unsigned meet_boxes(const struct node *node, const struct ray *ray, vec *entry)
{
    vec near = vec_all(0), far = vec_all(ray->reach);
    for (int axis = 0; axis < 3; axis++) {
        int side = ray->entry_side[axis];
        near = vec_max(near, (node->sides[side][axis] - ray->origin[axis]) * ray->inverse[axis]);
        far = vec_min(far, (node->sides[side ^ 1][axis] - ray->origin[axis]) * ray->inverse[axis]);
    }
    *entry = near;
    return lane_bits(near <= far);
}

static void walk(const struct ray_tree *tree, struct ray *ray, vec origin, vec direction)
{
    vec inverse = 1 / (direction + 1e-20f);
    for (int axis = 0; axis < 3; axis++) {
        ray->origin[axis] = vec_all(origin[axis]);
        ray->direction[axis] = vec_all(direction[axis]);
        ray->inverse[axis] = vec_all(inverse[axis]);
        ray->entry_side[axis] = inverse[axis] < 0;
    }
    ray->triangle = NULL;
    struct pending {
        int child;
        float entry;
    } stack[STACK_ENTRIES];
    stack[0] = (struct pending){0};
    for (int size = 1; size > 0 && !(ray->for_shadow && ray->triangle);) {
        struct pending next = stack[--size];
        if (next.entry > ray->reach)
            continue;
        while (next.child >= 0) {
            const struct node *node = &tree->nodes[next.child];
            vec entry;
            unsigned bits = meet_boxes(node, ray, &entry);
            if (!bits)
                break;
            int lane = __builtin_ctz(bits);
            next = (struct pending){node->children[lane], entry[lane]};
            while (bits &= bits - 1) { /* Go on with the nearest. */
                lane = __builtin_ctz(bits);
                struct pending other = {node->children[lane], entry[lane]};
                stack[size++] = other.entry < next.entry ? next : other;
                next = other.entry < next.entry ? other : next;
            }
        }
        if (next.child < 0)
            meet_leaf(&tree->leaves[~next.child], ray);
    }
}

static inline struct hit hit_on(const struct triangle *t, float along_u, float along_v,
                                vec position, float distance)
{
    float u = ((float)t->column + (float)t->step * along_u) / (float)t->patch->columns;
    float v = ((float)t->row + (float)t->step * along_v) / (float)t->patch->rows;
    return (struct hit){.patch = t->patch,
                        .spot = {position, CLAMP(u, 0.0f, 1.0f), CLAMP(v, 0.0f, 1.0f)},
                        .distance = distance};
}

struct hit ray_trace(const struct ray_tree *tree, vec origin, vec direction)
{
    struct ray ray;
    ray.reach = 1e6f;
    ray.for_shadow = false;
    walk(tree, &ray, origin, direction);
    if (!ray.triangle)
        return (struct hit){0};
    return hit_on(ray.triangle, ray.along_u, ray.along_v, origin + direction * ray.reach,
                  ray.reach);
}

struct hit triangle_hit(const struct triangle *t, vec origin, vec direction)
{
    vec v[3];
    triangle_vertices(t, v);
    vec edge_u = v[1] - v[0], edge_v = v[2] - v[0], offset = origin - v[0];
    vec p = cross(direction, edge_v), q = cross(offset, edge_u);
    float determinant = dot(edge_u, p), scale = fabsf(determinant) > 1e-20f ? 1 / determinant : 0;
    float along_u = dot(offset, p) * scale, along_v = dot(direction, q) * scale;
    along_u = CLAMP(along_u, -1.0f, 2.0f);
    along_v = CLAMP(along_v, -1.0f, 2.0f);
    return hit_on(t, along_u, along_v, v[0] + edge_u * along_u + edge_v * along_v,
                  dot(edge_v, q) * scale);
}

bool ray_is_blocked(const struct ray_tree *tree, vec origin, vec direction, float distance)
{
    struct ray ray;
    ray.reach = distance;
    ray.for_shadow = true;
    walk(tree, &ray, origin, direction);
    return ray.triangle;
}
