/* What one view adds to a Gaussian's statistics.
 * The includer defines `real`, `mask` and the real_* functions. */
#pragma once

#include "splat/kernels/projection.h"

/* For a Gaussian with a gradient. STATISTIC_VIEWS counts the others too, and is left alone. */
FORMULA void statistics_of(const struct footprint *f, const struct moments *m, real abs_h,
                           real weight, const struct camera *c, real out[STATISTIC_FIELDS])
{
    float width = (float)c->width, height = (float)c->height;
    real by_x, by_y;
    centre_gradient(f, m, &by_x, &by_y);
    by_x = by_x * (0.5f * width);
    by_y = by_y * (0.5f * height);
    out[STATISTIC_GRADIENT] = real_sqrt(by_x * by_x + by_y * by_y);
    out[STATISTIC_ABSOLUTE] =
        abs_h * width * real_sqrt(f->ux * f->ux + f->uy * f->uy + f->vy * f->vy);
    out[STATISTIC_WEIGHT] = weight / (width * height);
}
