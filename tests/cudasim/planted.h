/* Small kernels, each with one fault that can be planted or left out. */
#pragma once

#include "runtime/cuda.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { PLANTED_THREADS = 64 };

/* Each reads in[PLANTED_THREADS] and writes out[PLANTED_THREADS]. */
enum planted_kernel {
    PLANTED_COPY,       /* Writes one item too many. */
    PLANTED_REVERSE,    /* Through shared memory; lacks the barrier before its reads. */
    PLANTED_TWO_ROUNDS, /* Reverses twice; lacks the barrier before its second writes. */
    PLANTED_SWAP_PAIRS, /* Through shared memory; lacks its __syncwarp. */
    PLANTED_HALF_SUMS,  /* Sums 16 lanes; its mask names the other half of the warp too. */
    PLANTED_WARP_SUMS,  /* Its mask leaves out a lane. */
    PLANTED_FIRST_LANE, /* Lanes 16 to 31 read lane 16, or lane 0, which their mask leaves out. */
    PLANTED_COUNT_ODD,  /* Odd and even threads wait at different barriers. */
    PLANTED_VECTORS,    /* Copies by uint4, from a misaligned address. */
    PLANTED_WARP_MIX,   /* No fault: the other warp operations and atomics, after half have left. */
};

struct planted_args {
    unsigned *out;
    const unsigned *in;
    bool faulty;
};

cudaError_t planted_launch(enum planted_kernel kernel, struct planted_args args, uint3 grid,
                           uint3 block, cudaStream_t stream);

struct planted_cub_args {
    void *scratch;
    size_t *scratch_bytes;
    unsigned *keys[2], *values[2];
    int count, begin_bit, end_bit;
};

cudaError_t planted_sort(struct planted_cub_args args, cudaStream_t stream);
cudaError_t planted_scan(struct planted_cub_args args, bool inclusive, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
