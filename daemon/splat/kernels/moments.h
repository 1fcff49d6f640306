/* Adam's two moments share one field: the upper half of the mean's float, and below it that of the
 * variance's. That saves a third of a model's memory, and of an update's traffic. This is the
 * host's view; optimiser.h has the kernels'. */
#pragma once

#include <string.h>

#include "splat/kernels/layout.h"

#define MOMENT_PRECISION 0x1p-7 /* Relative, at worst. */

static inline uint32_t moment_to_nearest(float moment)
{
    uint32_t bits;
    memcpy(&bits, &moment, sizeof bits);
    return (bits + 0x8000) >> 16;
}

static inline float moments_pack(float mean, float variance)
{
    uint32_t bits = moment_to_nearest(mean) << 16 | moment_to_nearest(variance);
    float field;
    memcpy(&field, &bits, sizeof field);
    return field;
}

static inline void moments_unpack(float field, float *mean, float *variance)
{
    uint32_t bits;
    memcpy(&bits, &field, sizeof bits);
    uint32_t upper = bits & 0xffff0000u, lower = bits << 16;
    memcpy(mean, &upper, sizeof *mean);
    memcpy(variance, &lower, sizeof *variance);
}
