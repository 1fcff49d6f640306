/* What blending and its backward pass share: one warp's walk along a tile's list.
 *
 * A warp owns a patch, the upper or lower half of a tile. A patch is four cells of 8 by 4 pixels,
 * and a lane has one pixel in each. Warps never wait for each other. Both passes get transmittance
 * from the same explicit multiply-adds, so the backward pass never outlasts the forward one. */
#pragma once

#include "splat/kernels/cuda/ellipse.cuh"

constexpr int CELL_WIDTH = 8, CELL_HEIGHT = 4, PATCH_CELLS = 4;
constexpr int PATCH_HEIGHT = 2 * CELL_HEIGHT, TILE_PATCHES = TILE_SIDE / PATCH_HEIGHT;
constexpr int TILE_THREADS = TILE_PATCHES * WARP_LANES;

struct blending {
    blend_args args;
    tile_lists lists;
    float faintest_level;
};

static inline blending blending_of(const void *args)
{
    const blend_args &a = *static_cast<const blend_args *>(args);
    return {a, a.workspace->lists, faintest_level_for(a.min_alpha)};
}

static inline dim3 grid_of_tiles(const tile_lists &lists) { return dim3(lists.across, lists.down); }

/* A record that the patch draws. */
struct alignas(16) stroke {
    stamp place;    /* From the centre of the patch's first pixel. */
    uint32_t cells; /* A bit for each that it meets and that is open. */
    uint32_t gaussian;
    float rgb[3];
};

DEVICE int patch_left() { return (int)blockIdx.x * TILE_SIDE; }

DEVICE int patch_top()
{
    return (int)blockIdx.y * TILE_SIDE + (int)threadIdx.x / WARP_LANES * PATCH_HEIGHT;
}

/* This lane's pixel in a cell, from the patch's corner. */
DEVICE int cell_x(int cell) { return cell % 2 * CELL_WIDTH + (int)lane_index() % CELL_WIDTH; }
DEVICE int cell_y(int cell) { return cell / 2 * CELL_HEIGHT + (int)lane_index() / CELL_WIDTH; }

DEVICE bool cell_inside(const image &picture, int cell)
{
    return patch_left() + cell_x(cell) < picture.width &&
           patch_top() + cell_y(cell) < picture.height;
}

DEVICE float &cell_pixel(const image &picture, int channel, int cell)
{
    return image_row(picture, channel, patch_top() + cell_y(cell))[patch_left() + cell_x(cell)];
}

DEVICE uint32_t cells_met(const ellipse &e)
{
    int left = patch_left();
    uint32_t cells = 0;
    for (int row = 0; row < 2; row++) {
        span met = ellipse_span(e, patch_top() + row * CELL_HEIGHT, CELL_HEIGHT,
                                {left, left + TILE_SIDE - 1});
        if (met.first <= met.last)
            cells |= ((met.first < left + CELL_WIDTH) | (met.last >= left + CELL_WIDTH) << 1)
                     << 2 * row;
    }
    return cells;
}

DEVICE stroke stroke_of(const record &r, uint32_t cells, uint32_t gaussian)
{
    float dx = (float)patch_left() + 0.5f - r.x, dy = (float)patch_top() + 0.5f - r.y;
    return {stamp_of(dx, dy, r.ux, r.uy, r.vy, r.peak),
            cells,
            gaussian,
            {r.rgb[0], r.rgb[1], r.rgb[2]}};
}

/* One record on one pixel. */
struct fragment {
    float u, v, alpha, weight;
};

DEVICE fragment fragment_blend(const stroke &s, int cell, float *transmittance)
{
    float x = (float)cell_x(cell), y = (float)cell_y(cell);
    float u = stamp_u(&s.place, x, y), v = stamp_v(&s.place, y);
    float alpha = alpha_from_level(level_at(s.place.peak, u, v)), weight = alpha * *transmittance;
    *transmittance = fmaf(-alpha, *transmittance, *transmittance);
    return {u, v, alpha, weight};
}

/* The whole warp calls draw(stroke) for each record that meets an open cell, nearest first, and
 * `draw` lowers the transmittance. The lanes cull 32 records at a time; cells close in between. */
template <typename Draw>
DEVICE void patch_walk(const blending &b, float min_transmittance,
                       float (&transmittance)[PATCH_CELLS], Draw draw)
{
    __shared__ stroke staged[TILE_PATCHES][WARP_LANES];
    stroke *strokes = staged[threadIdx.x / WARP_LANES];
#pragma unroll
    for (int cell = 0; cell < PATCH_CELLS; cell++)
        transmittance[cell] = cell_inside(b.args.image, cell) ? 1.0f : 0.0f;

    const uint32_t *starts = b.lists.starts + blockIdx.y * b.lists.across + blockIdx.x;
    for (uint32_t first = starts[0], end = starts[1]; first < end; first += WARP_LANES) {
        uint32_t open = 0, cells = 0;
#pragma unroll
        for (int cell = 0; cell < PATCH_CELLS; cell++)
            if (__any_sync(ALL_LANES, transmittance[cell] > min_transmittance))
                open |= 1u << cell;
        if (!open)
            break;
        if (first + lane_index() < end) {
            uint32_t gaussian = b.lists.gaussians[first + lane_index()];
            record r = record_load(b.args.screen.records + gaussian);
            cells = cells_met(ellipse_of(r, b.faintest_level)) & open;
            strokes[lane_index()] = stroke_of(r, cells, gaussian);
        }
        __syncwarp();
        for (uint32_t left = __ballot_sync(ALL_LANES, cells != 0); left; left &= left - 1)
            draw(strokes[__ffs((int)left) - 1]);
        __syncwarp();
    }
}
