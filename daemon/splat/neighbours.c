#include "splat/neighbours.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/spread.h"
#include "splat/ranking.h"

enum { SEARCHES_PER_RANGE = 512, LEAF_POINTS = 16, NEAREST = 3 };
enum { SUBTREE_POINTS = 16384 }; /* One thread builds so many to their leaves. */

struct point {
    float position[3];
    uint32_t index;
};

struct split {
    float at;
    int axis;
};

/* Implicit: node n holds a range of points, and nodes 2n and 2n + 1 its halves. */
struct tree {
    struct point *points;
    struct split *splits;
    float *spacing; /* Scratch, while the tree is built. */
    size_t count;
    int depth; /* The level that is being built. */
};

static int widest_axis(const struct point *points, size_t count)
{
    float low[3] = {INFINITY, INFINITY, INFINITY}, high[3] = {-INFINITY, -INFINITY, -INFINITY};
    for (size_t i = 0; i < count; i++) {
        for (int j = 0; j < 3; j++) {
            low[j] = MIN(low[j], points[i].position[j]);
            high[j] = MAX(high[j], points[i].position[j]);
        }
    }
    int axis = high[1] - low[1] > high[0] - low[0];
    return high[2] - low[2] > high[axis] - low[axis] ? 2 : axis;
}

/* Moves the points below `limit`, or also at it, to the front, and returns how many they are. */
static size_t partition(struct point *points, size_t count, int axis, float limit, bool or_at)
{
    size_t below = 0;
    for (size_t i = 0; i < count; i++) {
        struct point point = points[i];
        points[i] = points[below];
        points[below] = point;
        below += or_at ? point.position[axis] <= limit : point.position[axis] < limit;
    }
    return below;
}

static void divide(const struct tree *t, size_t node, struct point *points, size_t count)
{
    float *scratch = t->spacing + (points - t->points);
    int axis = widest_axis(points, count);
    for (size_t i = 0; i < count; i++)
        scratch[i] = points[i].position[axis];
    float median = nth_smallest(scratch, count, count / 2);
    size_t below = partition(points, count, axis, median, false);
    if (below < count / 2) /* Points equal to the median fill the lower half. */
        partition(points + below, count - below, axis, median, true);
    t->splits[node] = (struct split){median, axis};
}

static void build(const struct tree *t, size_t node, struct point *points, size_t count)
{
    if (count <= LEAF_POINTS)
        return;
    divide(t, node, points, count);
    build(t, 2 * node, points, count / 2);
    build(t, 2 * node + 1, points + count / 2, count - count / 2);
}

static bool level_is_last(const struct tree *t) { return t->count >> t->depth <= SUBTREE_POINTS; }

/* For a range of the level's nodes. */
static void build_level(void *context, size_t first, size_t end)
{
    const struct tree *t = context;
    size_t level = (size_t)1 << t->depth;
    for (size_t node = level + first; node < level + end; node++) {
        size_t start = 0, count = t->count;
        for (int bit = t->depth - 1; bit >= 0; bit--) {
            size_t side = node >> bit & 1;
            start += side * (count / 2);
            count = side ? count - count / 2 : count / 2;
        }
        (level_is_last(t) ? build : divide)(t, node, t->points + start, count);
    }
}

/* `nearest` holds squared distances in rising order, the query's own zero first. */
static void search(const struct tree *t, size_t node, const struct point *points, size_t count,
                   const float query[3], float nearest[NEAREST + 1])
{
    if (count <= LEAF_POINTS) {
        for (size_t i = 0; i < count; i++) {
            float x = points[i].position[0] - query[0], y = points[i].position[1] - query[1];
            float z = points[i].position[2] - query[2], distance = x * x + y * y + z * z;
            for (int k = 0; k <= NEAREST; k++) {
                float nearer = MIN(nearest[k], distance);
                distance = MAX(nearest[k], distance);
                nearest[k] = nearer;
            }
        }
        return;
    }
    float beyond = query[t->splits[node].axis] - t->splits[node].at;
    size_t side = beyond > 0, starts[2] = {0, count / 2},
           counts[2] = {count / 2, count - count / 2};
    search(t, 2 * node + side, points + starts[side], counts[side], query, nearest);
    if (beyond * beyond < nearest[NEAREST])
        search(t, 2 * node + !side, points + starts[!side], counts[!side], query, nearest);
}

static void measure_range(void *context, size_t first, size_t end)
{
    const struct tree *t = context;
    for (size_t i = first; i < end; i++) {
        float nearest[NEAREST + 1] = {INFINITY, INFINITY, INFINITY, INFINITY};
        search(t, 1, t->points, t->count, t->points[i].position, nearest);
        t->spacing[t->points[i].index] = sqrtf((nearest[1] + nearest[2] + nearest[3]) / NEAREST);
    }
}

bool neighbour_spacing(const float (*positions)[3], size_t count, float *spacing, struct error *err)
{
    struct tree t = {.points = calloc(count + 1, sizeof *t.points),
                     .splits = calloc(4 * count / LEAF_POINTS + 2, sizeof *t.splits),
                     .spacing = spacing,
                     .count = count};
    bool ok = t.points && t.splits;
    if (ok) {
        for (size_t i = 0; i < count; i++) {
            memcpy(t.points[i].position, positions[i], sizeof *positions);
            t.points[i].index = (uint32_t)i;
        }
        for (bool built = false; !built; t.depth++) {
            spread_by((size_t)1 << t.depth, 1, build_level, &t);
            built = level_is_last(&t);
        }
        spread_by(count, SEARCHES_PER_RANGE, measure_range, &t);
    }
    free(t.points);
    free(t.splits);
    return ok || error_set(err, ERR_MEMORY, "no host memory to index %zu points", count);
}
