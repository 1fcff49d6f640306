#include "client/ctl/demo/world.h"

#include <stdlib.h>

struct allocation {
    struct allocation *next;
    vec data[];
};

struct world *world_open(float detail)
{
    struct world *world = calloc(1, sizeof *world);
    if (world) {
        world->detail = detail;
        noise_fill(&world->noise);
    }
    return world;
}

void world_close(struct world *world)
{
    while (world && world->allocations) {
        struct allocation *first = world->allocations;
        world->allocations = first->next;
        free(first);
    }
    free(world);
}

void *world_alloc(struct world *world, size_t count, size_t item_bytes)
{
    struct allocation *allocation = calloc(1, sizeof *allocation + count * item_bytes);
    if (!allocation) {
        world->out_of_memory = true;
        return NULL;
    }
    allocation->next = world->allocations;
    world->allocations = allocation;
    return allocation->data;
}

static int cells_at_detail(int cells, float detail)
{
    int scaled = (int)((float)cells * sqrtf(detail) + 0.5f);
    return MAX(scaled, MIN(cells, 3));
}

static vec surface_normal(surface_function *surface, const void *shape, float u, float v)
{
    const float step = 0.002f;
    u = CLAMP(u, step, 1 - step); /* Also keeps off a pole, where du is zero. */
    v = CLAMP(v, step, 1 - step);
    return unit(cross(unit(surface(shape, u + step, v) - surface(shape, u - step, v)),
                      unit(surface(shape, u, v + step) - surface(shape, u, v - step))));
}

void world_add_patch(struct world *world, const struct material *material, int columns, int rows,
                     surface_function *surface, const void *shape)
{
    columns = cells_at_detail(columns, world->detail);
    rows = cells_at_detail(rows, world->detail);
    size_t count = (size_t)(columns + 1) * (rows + 1);
    struct patch *patch = world_alloc(world, 1, sizeof *patch);
    vec *grids = world_alloc(world, 2 * count, sizeof *grids);
    if (!patch || !grids)
        return;
    *patch = (struct patch){
        .material = *material,
        .columns = columns,
        .rows = rows,
        .positions = grids,
        .normals = grids + count,
        .closed = norm(surface(shape, 0, 0.5f) - surface(shape, 1, 0.5f)) < 1e-5f,
        .next = world->patches,
    };
    for (int row = 0, i = 0; row <= rows; row++) {
        for (int column = 0; column <= columns; column++, i++) {
            float u = (float)column / (float)columns, v = (float)row / (float)rows;
            patch->positions[i] = surface(shape, u, v);
            patch->normals[i] = surface_normal(surface, shape, u, v);
        }
    }
    world->patches = patch;
}

vec patch_sample(const struct patch *patch, const vec *grid, float u, float v)
{
    float x = u * (float)patch->columns, y = v * (float)patch->rows;
    int column = MIN((int)x, patch->columns - 1), row = MIN((int)y, patch->rows - 1);
    const vec *low = grid + (ptrdiff_t)row * (patch->columns + 1) + column;
    const vec *high = low + patch->columns + 1;
    x -= (float)column;
    y -= (float)row;
    if (x + y <= 1)
        return low[0] + (low[1] - low[0]) * x + (high[0] - low[0]) * y;
    return high[1] + (high[0] - high[1]) * (1 - x) + (low[1] - high[1]) * (1 - y);
}
