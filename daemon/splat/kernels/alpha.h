/* Alpha from a record. The includer defines `real`, `mask` and the real_* functions.
 *
 * A level is an affine function of log alpha. It is scaled so that four steps of x -> x^2 + c,
 * one fused multiply-add each, give alpha to 2e-5 absolutely and 2e-4 relatively between 1/255
 * and 1. The six constants are a minimax fit. */
#pragma once

#include "splat/kernels/layout.h"

#define LEVEL_FAINTEST 0.215731172f /* Alpha 1/255; fainter counts as zero. */
#define ALPHA_MAX 0.99f

/* A record's u and v are standard deviations times this: the root of LEVEL_PER_LOG / 2. */
#define UV_PER_SIGMA 0.218125910f

/* Both passes call this, so that they agree on every threshold. */
FORMULA real alpha_at(real peak, real u, real v)
{
    real level = real_fnma(u, u, real_fnma(v, v, peak));
    real alpha = real_fma(level, level, real_all(0.209442126f));
    alpha = real_fma(alpha, alpha, real_all(0.579792852f));
    alpha = real_fma(alpha, alpha, real_all(-0.344320113f));
    alpha = real_fma(alpha, alpha, real_all(-0.00127868505f));
    return real_min_if_at_least(alpha, real_all(ALPHA_MAX), level, real_all(LEVEL_FAINTEST));
}
