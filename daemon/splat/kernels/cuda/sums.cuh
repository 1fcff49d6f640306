/* Sums over an image, in a fixed order: each block leaves its own, and one block adds those. */
#pragma once

#include "splat/kernels/cuda/stages.cuh"

/* The stages that work on images give a block a square of pixels, and a thread a few rows of one
 * column. */
constexpr int SQUARE_SIDE = 32, THREAD_ROWS = 4;
constexpr int SQUARE_THREADS = SQUARE_SIDE * SQUARE_SIDE / THREAD_ROWS;

static inline dim3 grid_of_squares(const image &picture, unsigned layers)
{
    return dim3(DIV_UP(picture.width, SQUARE_SIDE), DIV_UP(picture.height, SQUARE_SIDE), layers);
}

DEVICE int thread_column() { return (int)threadIdx.x % SQUARE_SIDE; }
DEVICE int thread_first_row() { return (int)threadIdx.x / SQUARE_SIDE * THREAD_ROWS; }
DEVICE int square_left() { return (int)blockIdx.x * SQUARE_SIDE; }
DEVICE int square_top() { return (int)blockIdx.y * SQUARE_SIDE; }

/* Thread i gets the block's total of values[i], for i below COUNT. Call it once in a kernel. */
template <typename Value, int COUNT> DEVICE Value block_totals(const Value (&values)[COUNT])
{
    __shared__ Value by_warp[SQUARE_THREADS / WARP_LANES][COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        Value sum = values[i];
        for (int distance = WARP_LANES / 2; distance > 0; distance /= 2)
            sum += __shfl_xor_sync(ALL_LANES, sum, distance);
        if (lane_index() == 0)
            by_warp[threadIdx.x / WARP_LANES][i] = sum;
    }
    __syncthreads();
    Value total = 0;
    for (int warp = 0; threadIdx.x < COUNT && warp < SQUARE_THREADS / WARP_LANES; warp++)
        total += by_warp[warp][threadIdx.x];
    return total;
}

template <int COUNT> struct partial_sums {
    float (*by_block)[COUNT];
    unsigned blocks;
};

template <int COUNT>
DEVICE void partial_sums_store(const partial_sums<COUNT> &sums, const float (&values)[COUNT])
{
    float total = block_totals(values);
    if (threadIdx.x < COUNT)
        sums.by_block[(blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x][threadIdx.x] =
            total;
}

/* In a later kernel, of one block. Thread i gets sum i. */
template <int COUNT> DEVICE double partial_sums_total(const partial_sums<COUNT> &sums)
{
    double values[COUNT] = {};
    for (unsigned block = threadIdx.x; block < sums.blocks; block += SQUARE_THREADS)
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            values[i] += sums.by_block[block][i];
    return block_totals(values);
}

/* Puts the sums in the workspace's scratch, after `skipped_bytes` for the caller's own use. */
template <int COUNT>
MUST_CHECK static bool partial_sums_reserve(partial_sums<COUNT> *sums, workspace *w,
                                            struct stream *stream, dim3 grid, size_t skipped_bytes,
                                            struct error *err)
{
    sums->blocks = grid.x * grid.y * grid.z;
    if (!buffer_reserve(&w->scratch, w->account, stream,
                        skipped_bytes + sums->blocks * sizeof *sums->by_block, err))
        return false;
    char *scratch = static_cast<char *>(buffer_data(&w->scratch));
    sums->by_block = reinterpret_cast<float(*)[COUNT]>(scratch + skipped_bytes);
    return true;
}
