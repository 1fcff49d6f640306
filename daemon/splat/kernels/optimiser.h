/* Adam, and the penalties and noise of the MCMC strategy, for one Gaussian.
 * The includer defines `real`, `mask` and the real_* functions. */
#pragma once

#include "splat/kernels/projection.h"

#define ADAM_EPSILON_SQUARED 1e-30f

/* What a step does to all fields of a Gaussian. With all three zero, it does nothing. */
struct adam_pace {
    real mean_gain, variance_gain; /* 1 - beta */
    real correction;               /* Of the bias of both moments. */
};

/* `updates` counts this one. */
FORMULA struct adam_pace adam_pace_of(mask moves, real updates, float beta1, float beta2,
                                      float log_beta1, float log_beta2)
{
    struct adam_pace pace;
    real zero = real_all(0.0f);
    real correction =
        real_sqrt(1.0f - real_exp(updates * log_beta2)) / (1.0f - real_exp(updates * log_beta1));
    pace.mean_gain = real_select(moves, real_all(1.0f - beta1), zero);
    pace.variance_gain = real_select(moves, real_all(1.0f - beta2), zero);
    pace.correction = real_select(moves, correction, zero);
    return pace;
}

/* Returns the step to subtract, before the learning rate. */
FORMULA real adam_step(const struct adam_pace *pace, real gradient, real *mean, real *variance)
{
    *mean = *mean + pace->mean_gain * (gradient - *mean);
    *variance = *variance + pace->variance_gain * (gradient * gradient - *variance);
    return *mean * pace->correction * real_rough_rsqrt(*variance + ADAM_EPSILON_SQUARED);
}

/* Moves a nearly transparent Gaussian by its covariance times `normal`. */
FORMULA struct vec3 noise_offset(const real geometry[GEOMETRY_FIELDS], struct vec3 normal,
                                 float noise)
{
    struct shape shape = shape_of(geometry);
    real gate = sigmoid(100.0f * (0.005f - sigmoid(geometry[FIELD_OPACITY_LOGIT])));
    return vec3_scale(shape_offset(&shape, shape_extents(&shape, normal)), gate * noise);
}
