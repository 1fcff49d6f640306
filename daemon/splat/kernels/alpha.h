/* Alpha from a record. The includer defines `real`, `mask` and the real_* functions.
 *
 * A level is an affine function of log alpha. It is scaled so that four steps of x -> x^2 + c,
 * one fused multiply-add each, give alpha to 2e-5 absolutely and 2e-4 relatively between 1/255
 * and 1. The six constants are a minimax fit. */
#pragma once

#include <math.h>

#include "splat/kernels/layout.h"

#define LEVEL_FAINTEST 0.215731172f /* Alpha 1/255; fainter counts as zero. */
#define ALPHA_MAX 0.99f

/* A record's u and v are standard deviations times this: the root of LEVEL_PER_LOG / 2. */
#define UV_PER_SIGMA 0.218125910f

/* For a blend's min_alpha. */
FORMULA float faintest_level_for(float min_alpha)
{
    return LEVEL_FAINTEST + LEVEL_PER_LOG * logf(fmaxf(255 * min_alpha, 1));
}

/* The u^2 + v^2 within which a record is drawn. A faint one keeps its core, so that it can still
 * recover. */
FORMULA real kept_radius_squared(real peak, float faintest_level)
{
    return real_max(peak - faintest_level, 0.5f * (peak - LEVEL_FAINTEST));
}

/* What a pixel shows through all that was drawn. One that may have been closed is taken to go on as
 * it began, which is nearer the truth than the background is. */
FORMULA real colour_behind(real drawn, real transmittance, float min_transmittance,
                           float background)
{
    return real_select(transmittance < min_transmittance, drawn, real_all(background));
}

/* A record as seen from a corner of some pixels, where u0 and v0 are u and v. */
struct stamp {
    real ux, uy, u0, vy, v0, peak;
};

/* (dx, dy) leads from the record's centre to that corner. */
FORMULA struct stamp stamp_of(real dx, real dy, real ux, real uy, real vy, real peak)
{
    struct stamp s = {ux, uy, real_fma(ux, dx, uy * dy), vy, vy * dy, peak};
    return s;
}

FORMULA real stamp_u(const struct stamp *s, real x, real y)
{
    return real_fma(s->ux, x, real_fma(s->uy, y, s->u0));
}

FORMULA real stamp_v(const struct stamp *s, real y) { return real_fma(s->vy, y, s->v0); }

/* Both passes call these, so that they agree on every threshold. */
FORMULA real level_at(real peak, real u, real v) { return real_fnma(u, u, real_fnma(v, v, peak)); }

FORMULA real alpha_from_level(real level)
{
    real alpha = real_fma(level, level, real_all(0.209442126f));
    alpha = real_fma(alpha, alpha, real_all(0.579792852f));
    alpha = real_fma(alpha, alpha, real_all(-0.344320113f));
    alpha = real_fma(alpha, alpha, real_all(-0.00127868505f));
    return real_min_if_at_least(alpha, real_all(ALPHA_MAX), level, real_all(LEVEL_FAINTEST));
}
