/* Adam for one entry of a photograph's colour map. */
#pragma once

#include <math.h>

#include "splat/kernels/kernels.h"

/* `updates` counts this one. */
FORMULA void exposure_adam(struct exposure *x, int row, int column, float gradient, float rate,
                           float updates)
{
    const float beta1 = 0.9f, beta2 = 0.999f;
    float *mean = &x->mean[row][column], *variance = &x->variance[row][column];
    rate = rate * sqrtf(1 - powf(beta2, updates)) / (1 - powf(beta1, updates));
    *mean += (1 - beta1) * (gradient - *mean);
    *variance += (1 - beta2) * (gradient * gradient - *variance);
    x->change[row][column] -= rate * *mean / (sqrtf(*variance) + 1e-12f);
}
