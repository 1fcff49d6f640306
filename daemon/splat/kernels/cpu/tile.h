/* What blending and its backward pass share: a tile's place, and a record's values on a cell. */
#pragma once

#include "splat/kernels/cpu/cpu.h"

#include "splat/kernels/alpha.h"

enum { PREFETCH_PAIRS = 6 };

struct tile_place {
    struct tile *tile;
    int left, top; /* Pixels. */
};

FORMULA struct tile_place tile_place_of(const struct workspace *w, size_t task)
{
    uint32_t index = ((const uint32_t *)buffer_data(&w->order))[task];
    return (struct tile_place){(struct tile *)buffer_data(&w->tiles) + index,
                               (int)(index % w->tiles_across) * TILE_WIDTH,
                               (int)(index / w->tiles_across) * TILE_HEIGHT};
}

FORMULA int cell_left(int cell) { return cell % TILE_SIDE_CELLS * CELL_WIDTH; }
FORMULA int cell_top(int cell) { return cell / TILE_SIDE_CELLS * CELL_HEIGHT; }

/* Each lane's pixel centre, from the tile's corner. */
FORMULA real cell_x(int cell)
{
    return real_from_ints((lane_indices() & 3) + cell_left(cell)) + 0.5f;
}
FORMULA real cell_y(int cell)
{
    return real_from_ints((lane_indices() >> 2) + cell_top(cell)) + 0.5f;
}

FORMULA mask cell_inside(struct tile_place place, struct image image, int cell)
{
    return (cell_x(cell) < (float)(image.width - place.left)) &
           (cell_y(cell) < (float)(image.height - place.top));
}

FORMULA float *cell_row_pixels(struct tile_place place, struct image image, int channel, int row)
{
    return image_row(image, channel, place.top + row * CELL_HEIGHT) + place.left;
}

FORMULA size_t image_stride_bytes(struct image image)
{
    return image_padded(image.width) * sizeof(float);
}

/* A record in every lane, relative to a tile's corner. */
struct stamp {
    real ux, uy, u0, vy, v0, peak;
    real rgb[3];
};

FORMULA struct stamp stamp_of(const struct record *r, real left, real top)
{
    struct stamp s = {.ux = real_all(r->ux),
                      .uy = real_all(r->uy),
                      .vy = real_all(r->vy),
                      .peak = real_all(r->peak),
                      .rgb = {real_all(r->rgb[0]), real_all(r->rgb[1]), real_all(r->rgb[2])}};
    real dy = top - r->y;
    s.u0 = real_fma(s.ux, left - r->x, s.uy * dy);
    s.v0 = s.vy * dy;
    return s;
}

FORMULA real stamp_u(const struct stamp *s, real x, real y)
{
    return real_fma(s->ux, x, real_fma(s->uy, y, s->u0));
}

FORMULA real stamp_v(const struct stamp *s, real y) { return real_fma(s->vy, y, s->v0); }

FORMULA void record_prefetch(const struct record *r)
{
    __builtin_prefetch(r);
    __builtin_prefetch(&r->depth);
}
