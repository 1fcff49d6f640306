/* Each pair's gradient has a slot of its own, and a record adds its slots in a fixed order: no
 * atomics, and the same bits on any number of threads. A slot's `touched` is the stamp of the step
 * that wrote it, plus the record's place in its group. */
#pragma once

#include "splat/kernels/cpu/lists.h"

/* A stamp is a positive float, so a sum of slots is touched if any of them is. */
enum { FIRST_STAMP = 0x20000000, LAST_STAMP = 0x3f000000 };

struct slots {
    const struct record_gradient *gradients;
    const struct group *groups;
    uint32_t stamp;
};

static inline struct slots slots_of(const struct workspace *w)
{
    return (struct slots){buffer_data(&w->slots), buffer_data(&w->groups), w->stamp};
}

/* A record's gradient, padded so that whole vectors add to it. */
union gradient_sum {
    struct record_gradient gradient;
    real vectors[16 / LANES];
};

enum { GRADIENT_VECTORS = DIV_UP(sizeof(struct record_gradient), sizeof(real)) };

struct group_sums {
    union gradient_sum members[GROUP_GAUSSIANS];
    union gradient_sum stale[GROUP_GAUSSIANS]; /* Never read. It spares a branch. */
};

/* It reads up to a slot past the group's. */
FORMULA void group_collect(struct slots s, size_t group, struct group_sums *sums)
{
    real zero = real_opaque(real_all(0.0f)); /* Or GCC calls memset. */
#pragma GCC unroll 8
    for (size_t member = 0; member < GROUP_GAUSSIANS; member++)
        for (size_t i = 0; i < GRADIENT_VECTORS; i++)
            sums->members[member].vectors[i] = zero;
    const struct record_gradient *slot = s.gradients + s.groups[group].first_slot;
    for (const struct record_gradient *end = slot + s.groups[group].pairs; slot < end; slot++) {
        __builtin_prefetch(slot + GROUP_GAUSSIANS);
        union gradient_sum *to = slot->touched >= s.stamp ? sums->members : sums->stale;
        real *sum = to[slot->touched % GROUP_GAUSSIANS].vectors;
        for (size_t i = 0; i < GRADIENT_VECTORS; i++)
            sum[i] += real_load((const float *)slot + i * LANES);
    }
}
