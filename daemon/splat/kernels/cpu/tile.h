/* What blending and its backward pass share: a tile's place, and a record's values on a cell. */
#pragma once

#include "splat/kernels/cpu/lists.h"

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

/* A cell's corner, from the tile's. Tables take one load, and far less cache than vectors would. */
#define EIGHT_TIMES(...)                                                                           \
    __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__,     \
        __VA_ARGS__
#define CELL_ROW(row) EIGHT_TIMES((row)*CELL_HEIGHT)

FORMULA real cell_left(size_t cell)
{
    static const float lefts[TILE_CELLS] = {EIGHT_TIMES(0, 4, 8, 12, 16, 20, 24, 28)};
    return real_all(lefts[cell]);
}

FORMULA real cell_top(size_t cell)
{
    static const float tops[TILE_CELLS] = {CELL_ROW(0), CELL_ROW(1), CELL_ROW(2), CELL_ROW(3),
                                           CELL_ROW(4), CELL_ROW(5), CELL_ROW(6), CELL_ROW(7)};
    return real_all(tops[cell]);
}

/* The centres of the pixels in a tile's first cell. */
struct pixel_centres {
    real x, y;
};

FORMULA struct pixel_centres first_centres(struct tile_place place)
{
    return (struct pixel_centres){real_from_ints((lane_indices() & 3) + place.left) + 0.5f,
                                  real_from_ints((lane_indices() >> 2) + place.top) + 0.5f};
}

FORMULA mask cell_inside(struct pixel_centres first, struct image image, size_t cell)
{
    return (first.x + cell_left(cell) < (float)image.width) &
           (first.y + cell_top(cell) < (float)image.height);
}

FORMULA float *cell_row_pixels(struct tile_place place, struct image image, int channel, int row)
{
    return image_row(image, channel, place.top + row * CELL_HEIGHT) + place.left;
}

FORMULA size_t image_stride_bytes(struct image image)
{
    return image_padded(image.width) * sizeof(float);
}

/* Into the second level, so that the cells keep the first. */
FORMULA void tile_prefetch(struct tile_place place, struct image image)
{
    for (int c = 0; c < 3; c++) {
        const float *pixels = cell_row_pixels(place, image, c, 0);
        for (int y = 0; y < TILE_HEIGHT; y++, pixels += image_padded(image.width))
            for (size_t x = 0; x < TILE_WIDTH; x += 64 / sizeof *pixels)
                __builtin_prefetch(pixels + x, 0, 2);
    }
}

/* A record in every lane, with u and v on the tile's first cell. */
struct stamp {
    real ux, uy, u0, vy, v0, peak;
};

FORMULA struct stamp stamp_of(const struct record *r, struct pixel_centres first)
{
    struct stamp s = {.ux = real_all(r->ux),
                      .uy = real_all(r->uy),
                      .vy = real_all(r->vy),
                      .peak = real_all(r->peak)};
    real dy = first.y - r->y;
    s.u0 = real_fma(s.ux, first.x - r->x, s.uy * dy);
    s.v0 = s.vy * dy;
    return s;
}

/* A record on the first of some cells. */
struct visit {
    size_t cell;
    real u, v, alpha;
};

FORMULA struct visit visit_of(const struct stamp *s, uint64_t cells)
{
    size_t cell = (size_t)__builtin_ctzll(cells);
    real u = real_fma(s->ux, cell_left(cell), real_fma(s->uy, cell_top(cell), s->u0));
    real v = real_fma(s->vy, cell_top(cell), s->v0);
    return (struct visit){cell, u, v, alpha_at(s->peak, u, v)};
}

FORMULA void record_prefetch(const struct record *r)
{
    __builtin_prefetch(r);
    __builtin_prefetch(&r->depth);
}
