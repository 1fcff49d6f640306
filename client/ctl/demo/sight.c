#include "client/ctl/demo/sight.h"

/* Scaled so that the ray through (x, y), in pixels from the centre, is (x, y, 1). A triangle's
 * edges and its inverse depth are then linear in x and y, even if it reaches behind the camera. */
static vec to_camera(const struct camera *c, vec point)
{
    vec to = point - c->position;
    float z = dot(to, c->forward);
    return v3(dot(to, c->right) * c->focal_px, dot(to, c->down) * c->focal_px, z);
}

struct extent {
    float low, high; /* In pixels from the centre. */
};

/* Empty if the triangle lies wholly beyond one side of the picture. */
static struct extent extent_along(const vec v[3], int axis, float half)
{
    bool before = true, beyond = true, in_front = true;
    struct extent e = {half, -half};
    for (int i = 0; i < 3; i++) {
        before &= v[i][axis] < -half * v[i][2];
        beyond &= v[i][axis] > half * v[i][2];
        in_front &= v[i][2] > 0;
        e.low = MIN(e.low, v[i][axis] / v[i][2]);
        e.high = MAX(e.high, v[i][axis] / v[i][2]);
    }
    if (before || beyond)
        return (struct extent){half, -half};
    if (!in_front)
        return (struct extent){-half, half};
    return (struct extent){MAX(e.low, -half), MIN(e.high, half)};
}

/* Narrows a row, whose top is at y, to where the edge lets any ray through. */
static void clip_row(struct extent *row, vec edge, float y)
{
    float most = edge[1] * (edge[1] > 0 ? y + 1 : y) + edge[2];
    if (edge[0] > 0)
        row->low = MAX(row->low, -most / edge[0]);
    else if (edge[0] < 0)
        row->high = MIN(row->high, -most / edge[0]);
}

static inline vec at_rays(vec line, vec x, vec y) { return line[0] * x + (line[1] * y + line[2]); }

static inline lanes choose(lanes condition, lanes a, lanes b)
{
    return (condition & a) | (~condition & b);
}

static void cover(const vec v[3], int index, const struct camera *camera,
                  struct pixel_sight *pixels)
{
    float half_width = 0.5f * (float)camera->width, half_height = 0.5f * (float)camera->height;
    struct extent columns = extent_along(v, 0, half_width), rows = extent_along(v, 1, half_height);
    vec normal = cross(v[1] - v[0], v[2] - v[0]);
    float volume = dot(normal, v[0]);
    if (columns.low > columns.high || rows.low > rows.high || volume == 0)
        return;
    vec plane = normal / volume, edges[3];
    for (int i = 0; i < 3; i++)
        edges[i] = cross(v[i], v[(i + 1) % 3]) * copysignf(1, volume);

    int last_row = MIN((int)(rows.high + half_height), camera->height - 1);
    for (int row = (int)(rows.low + half_height); row <= last_row; row++) {
        struct extent span = columns;
        for (int i = 0; i < 3; i++)
            clip_row(&span, edges[i], (float)row - half_height);
        if (span.low > span.high)
            continue;
        vec y = SIGHT_OFFSETS_Y + ((float)row - half_height);
        int last_column = MIN((int)(span.high + half_width), camera->width - 1);
        for (int column = (int)(span.low + half_width); column <= last_column; column++) {
            struct pixel_sight *pixel = &pixels[(size_t)row * camera->width + column];
            vec x = SIGHT_OFFSETS_X + ((float)column - half_width), nearness = at_rays(plane, x, y);
            vec inside = vec_min(vec_min(at_rays(edges[0], x, y), at_rays(edges[1], x, y)),
                                 at_rays(edges[2], x, y));
            lanes wins = (inside >= 0) & (nearness > pixel->nearness);
            pixel->nearness = (vec)choose(wins, (lanes)nearness, (lanes)pixel->nearness);
            pixel->triangles = choose(wins, (lanes){0} + index, pixel->triangles);
        }
    }
}

void sight_fill(struct triangle_list list, const struct camera *camera, struct pixel_sight *pixels)
{
    for (int index = 0; index < list.count; index++) {
        vec v[3];
        triangle_vertices(&list.triangles[index], v);
        for (int i = 0; i < 3; i++)
            v[i] = to_camera(camera, v[i]);
        cover(v, index, camera, pixels);
    }
}
