/* Sorting and summing on the device. CUB is slow to compile, so only sort.cu includes it.
 * Both use the workspace's scratch. */
#pragma once

#include "splat/kernels/cuda/stages.cuh"

/* A sort goes back and forth between two arrays of each kind, and swaps their roles to match. */
struct sortable {
    uint32_t *keys, *spare_keys;     /* [count] */
    uint32_t *values, *spare_values; /* [count] */
    uint32_t count;
};

/* Stable, on the low `bits` of each key; each 8 of them cost a pass. Keys of 16 bits would move
 * less, but before sm_90 CUB sorts those by its older method, which spills registers. */
MUST_CHECK bool sort_by_key(workspace *w, struct stream *stream, const char *name, sortable *items,
                            int bits, struct error *err);

/* Replaces each value by the sum up to and including it. */
MUST_CHECK bool sum_in_place(workspace *w, struct stream *stream, const char *name,
                             uint64_t *values, uint32_t count, struct error *err);
