/* What the stand-in headers call in the simulator. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cuda_runtime_api.h"

#ifdef __cplusplus
extern "C" {
#endif

struct cudasim_launch {
    void (*call)(void (*kernel)(void), const void *arguments);
    void (*kernel)(void);
    const void *arguments; /* Copied by the launch. */
    size_t argument_bytes;
    uint3 grid, block;
    size_t dynamic_shared_bytes;
};

cudaError_t cudasim_launch(const struct cudasim_launch *launch, cudaStream_t stream);

enum cudasim_key { CUDASIM_UNSIGNED, CUDASIM_SIGNED, CUDASIM_FLOAT };

struct cudasim_sort {
    void *scratch;
    size_t scratch_bytes;
    const void *keys_in, *values_in;
    void *keys_out, *values_out;
    void *spoiled_keys, *spoiled_values; /* With double buffers, the pair without the result. */
    size_t count, key_bytes, value_bytes;
    enum cudasim_key key;
    int begin_bit, end_bit;
};

cudaError_t cudasim_sort(const struct cudasim_sort *sort, cudaStream_t stream);

/* The rest is for kernels. */

/* None of these changes while a thread runs. */
__attribute__((const)) uint3 cudasim_thread_index(void);
__attribute__((const)) uint3 cudasim_block_index(void);
__attribute__((const)) uint3 cudasim_block_size(void);
__attribute__((const)) uint3 cudasim_grid_size(void);
__attribute__((const)) int cudasim_lane(void);

enum cudasim_warp_op { CUDASIM_SYNC, CUDASIM_SHUFFLE, CUDASIM_BALLOT, CUDASIM_MATCH };

uint64_t cudasim_warp(enum cudasim_warp_op op, unsigned mask, uint64_t value, int source_lane);

struct cudasim_tally {
    int agreed, arrived;
};

struct cudasim_tally cudasim_barrier(bool agrees, int line);
void cudasim_atomic(void *address, size_t bytes);
void cudasim_spoil(void *address, size_t bytes); /* Writes what fresh memory holds. */

#ifdef __cplusplus
}
#endif
