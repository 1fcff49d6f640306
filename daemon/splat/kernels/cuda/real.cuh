/* The number types of the shared formulas, for a thread that holds one value. */
#pragma once

#include <cuda_runtime.h>
#include <math.h>
#include <string.h>

#include "splat/kernels/layout.h"

typedef float real;
typedef bool mask;
typedef int32_t ints;
typedef uint32_t uints;

FORMULA real real_all(float value) { return value; }
FORMULA real real_from_ints(ints value) { return (float)value; }
FORMULA ints ints_truncate(real value) { return (ints)value; }
FORMULA real real_select(mask choose, real yes, real no) { return choose ? yes : no; }
FORMULA real real_keep(mask keep, real value) { return keep ? value : 0.0f; }
FORMULA real real_min(real a, real b) { return fminf(a, b); }
FORMULA real real_max(real a, real b) { return fmaxf(a, b); }
FORMULA real real_abs(real x) { return fabsf(x); }
FORMULA real real_floor(real x) { return floorf(x); }
FORMULA real real_ceil(real x) { return ceilf(x); }
FORMULA real real_sqrt(real x) { return sqrtf(x); }
FORMULA real real_rough_sqrt(real x) { return sqrtf(x); }
FORMULA real real_rsqrt(real x) { return rsqrtf(x); }
FORMULA real real_rough_rsqrt(real x) { return rsqrtf(x); }
FORMULA real real_log(real x) { return logf(x); }
FORMULA real real_fma(real a, real b, real c) { return fmaf(a, b, c); }
FORMULA real real_fnma(real a, real b, real c) { return fmaf(-a, b, c); }

FORMULA uints real_bits(real value)
{
    uints bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

FORMULA real real_from_bits(uints bits)
{
    real value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* It levels off as the CPU's does, so that it is never zero or infinite. */
FORMULA real real_exp(real x) { return expf(fminf(fmaxf(x, -80.0f), 80.0f)); }

FORMULA real real_min_if_at_least(real a, real b, real test, real limit)
{
    return test >= limit ? fminf(a, b) : 0.0f;
}
