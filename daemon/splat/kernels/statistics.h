/* What one view adds to a Gaussian's statistics.
 * The includer defines `real`, `mask` and the real_* functions. */
#pragma once

#include "splat/kernels/projection.h"

/* For a Gaussian with a gradient. STATISTIC_VIEWS counts the others too, and is left alone. */
FORMULA void statistics_of(const struct footprint *f, const struct moments *m, real abs_h,
                           real weight, const struct optics *o, real out[STATISTIC_FIELDS])
{
    real by_x, by_y;
    centre_gradient(f, m, &by_x, &by_y);
    by_x = by_x * o->x.size;
    by_y = by_y * o->y.size;
    out[STATISTIC_GRADIENT] = 0.5f * real_sqrt(by_x * by_x + by_y * by_y);
    out[STATISTIC_ABSOLUTE] =
        abs_h * o->x.size * real_sqrt(f->ux * f->ux + f->uy * f->uy + f->vy * f->vy);
    out[STATISTIC_WEIGHT] = weight * o->per_pixel;
}
