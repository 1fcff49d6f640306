/* What blending and its backward pass share: a tile's place, and a record's values on a cell. */
#pragma once

#include "splat/kernels/cpu/lists.h"

#include "splat/kernels/alpha.h"

struct tile_place {
    struct tile *tile;
    int left, top; /* Pixels. */
    int rows;      /* Of cells. */
};

FORMULA struct tile_place tile_place_of(const struct workspace *w, size_t task)
{
    uint32_t index = ((const uint32_t *)buffer_data(&w->order))[task];
    return (struct tile_place){
        (struct tile *)buffer_data(&w->tiles) + index, (int)(index % w->tiles_across) * TILE_WIDTH,
        (int)(index / w->tiles_across) << w->tile_shift, (1 << w->tile_shift) / CELL_HEIGHT};
}

/* The centres of a cell's pixels, from the tile's corner. */
FORMULA real cell_x(size_t cell)
{
    return real_from_ints((lane_indices() & 3) + (int)(cell % TILE_SIDE_CELLS) * CELL_WIDTH) + 0.5f;
}

FORMULA real cell_y(size_t cell)
{
    return real_from_ints((lane_indices() >> 2) + (int)(cell / TILE_SIDE_CELLS) * CELL_HEIGHT) +
           0.5f;
}

/* A pixel's light before any record takes some: none if it lies outside the image. */
FORMULA real first_transmittance(struct tile_place place, struct image image, real x, real y)
{
    return real_keep((x < (float)(image.width - place.left)) &
                         (y < (float)(image.height - place.top)),
                     real_all(1.0f));
}

FORMULA float *cell_pixels(struct tile_place place, struct image image, int channel, int cell)
{
    return image_row(image, channel, place.top + cell / TILE_SIDE_CELLS * CELL_HEIGHT) +
           place.left + cell % TILE_SIDE_CELLS * CELL_WIDTH;
}

/* Turns QUADS cells that lie side by side into their rows of pixels, or back. */
FORMULA void cells_transpose(real v[QUADS])
{
    ints quad_number = lane_indices() >> 2;
    ints zip = (quad_number >> 1) * 4 + (quad_number & 1) * LANES + (lane_indices() & 3);
#pragma GCC unroll 2
    for (int round = 0; round < __builtin_ctz(QUADS); round++) {
        real zipped[QUADS];
#pragma GCC unroll 4
        for (int i = 0; i < QUADS; i++)
            zipped[i] = lanes_pick(v[i / 2], v[i / 2 + QUADS / 2], zip + i % 2 * (LANES / 2));
        memcpy(v, zipped, sizeof zipped);
    }
}

/* QUADS cells of one channel, from the cell `first` on. */
FORMULA void cells_load(struct tile_place place, struct image image, int channel, int first,
                        real values[QUADS])
{
    const float *pixels = cell_pixels(place, image, channel, first);
    for (size_t y = 0; y < CELL_HEIGHT; y++)
        values[y] = real_load(pixels + y * image_padded(image.width));
    cells_transpose(values);
}

FORMULA void cells_store(struct tile_place place, struct image image, int channel, int first,
                         real values[QUADS])
{
    float *pixels = cell_pixels(place, image, channel, first);
    cells_transpose(values);
    for (size_t y = 0; y < CELL_HEIGHT; y++)
        real_store(pixels + y * image_padded(image.width), values[y]);
}

FORMULA void record_prefetch(const struct record *r)
{
    __builtin_prefetch(r);
    __builtin_prefetch(&r->depth);
}
