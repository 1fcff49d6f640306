/* Adam, and the penalties and noise of the MCMC strategy, for one Gaussian.
 * The includer defines `real`, `mask`, `ints`, `uints` and the real_* functions. */
#pragma once

#include "splat/kernels/kernels.h"
#include "splat/kernels/projection.h"

#define ADAM_EPSILON_SQUARED 1e-30f

/* What a step does to all fields of a Gaussian. With all zero, it does nothing. */
struct adam_pace {
    real mean_gain, variance_gain; /* 1 - beta */
    real correction;               /* For the bias of both moments, and for settling. */
    real lean_correction;          /* Likewise, without the mean's. */
    uints dither;
};

/* `updates` counts this one. */
FORMULA struct adam_pace adam_pace_of(mask moves, real updates, real longest_axis,
                                      const struct optimiser *o, float log_beta1, float log_beta2)
{
    struct adam_pace pace;
    real zero = real_all(0.0f);
    real size = real_min(real_max(longest_axis * o->settling, real_all(1.0f)), real_all(1e8f));
    real age = o->dense_step ? real_all((float)o->dense_step) : updates;
    real mean_bias = 1.0f - real_exp(age * log_beta1);
    real variance_bias = 1.0f - real_exp(age * log_beta2), divisor = mean_bias * (size * size);
    real correction = variance_bias * real_rsqrt(variance_bias * (divisor * divisor));
    /* A moment often changes by less than its last bit. Added before the lower half is cut off,
     * multiples of the golden ratio round it up just as often as it deserves. */
    pace.dither = (uints)ints_truncate(updates) * 0x9e3779b9u >> 16;
    pace.mean_gain = real_select(moves, real_all(1.0f - o->beta1), zero);
    pace.variance_gain = real_select(moves, real_all(1.0f - o->beta2), zero);
    pace.correction = real_select(moves, correction, zero);
    pace.lean_correction = pace.correction * mean_bias;
    return pace;
}

FORMULA real variance_in(real moments) { return real_from_bits(real_bits(moments) << 16); }

/* Returns the step to subtract. */
FORMULA real adam_step(const struct adam_pace *pace, real rate, real gradient, real *moments)
{
    const uint32_t upper = 0xffff0000u;
    real mean = real_from_bits(real_bits(*moments) & upper);
    real variance = variance_in(*moments);
    mean = mean + pace->mean_gain * (gradient - mean);
    variance = variance + pace->variance_gain * (gradient * gradient - variance);
    *moments = real_from_bits(((real_bits(mean) + pace->dither) & upper) |
                              (real_bits(variance) + pace->dither) >> 16);
    return rate * pace->correction * (mean * real_rough_rsqrt(variance + ADAM_EPSILON_SQUARED));
}

FORMULA struct vec3 adam_step3(const struct adam_pace *pace, struct vec3 rates,
                               struct vec3 gradient, real moments[3])
{
    return vec3_make(adam_step(pace, rates.x, gradient.x, &moments[0]),
                     adam_step(pace, rates.y, gradient.y, &moments[1]),
                     adam_step(pace, rates.z, gradient.z, &moments[2]));
}

/* As adam_step, for the position; it takes the gradient's and the moments' first three fields. A
 * flat Gaussian can slide far along its surface, but hardly leave it, and the world's axes would
 * mix the two. The shape of one that stays may be NaN. */
FORMULA struct vec3 position_step(const struct adam_pace *pace, mask moves,
                                  const struct learning_rates *rates, const struct shape *shape,
                                  const real *gradient, real *moments)
{
    struct vec3 by = position_of(gradient);
    real rate = real_all(rates->position);
    if (rates->position_per_scale == 0)
        return adam_step3(pace, vec3_make(rate, rate, rate), by, moments);
    struct vec3 own_rates = vec3_add_scaled(vec3_make(rate, rate, rate), shape->scale,
                                            real_all(rates->position_per_scale));
    by = vec3_keep(moves, own_from_world(shape, by));
    return vec3_keep(moves, world_from_own(shape, adam_step3(pace, own_rates, by, moments)));
}

/* With lean harmonics, a higher coefficient moves by its gradient times this: it has no momentum,
 * and borrows the variance in the `moments` of its channel's first coefficient, after that one's
 * step. The sum of the squares of the channel's higher gradients bounds the step. It may be zero
 * for the gradient of one view, which never meets that bound. */
FORMULA real lean_gain(const struct adam_pace *pace, float rate, real moments, real squares,
                       int coefficients)
{
    real least =
        pace->variance_gain * squares * (0.5f / (float)(coefficients > 1 ? coefficients - 1 : 1));
    real variance = real_max(variance_in(moments), least);
    return rate * pace->lean_correction * real_rough_rsqrt(variance + ADAM_EPSILON_SQUARED);
}

/* For the fields after the position. */
FORMULA float geometry_rate(const struct learning_rates *rates, int field)
{
    if (field == FIELD_OPACITY_LOGIT)
        return rates->opacity_logit;
    return field < FIELD_ROTATION ? rates->log_scale : rates->rotation;
}

/* One value that is not finite, or whose square is not, would spoil the moments for good. */
FORMULA mask gradient_is_sound(const real by_geometry[GEOMETRY_FIELDS], const real by_rgb[3])
{
    real squares[3]; /* Three short chains. */
    for (int c = 0; c < 3; c++)
        squares[c] = by_rgb[c] * by_rgb[c];
    for (int i = 0; i < GEOMETRY_FIELDS; i++)
        squares[i % 3] = real_fma(by_geometry[i], by_geometry[i], squares[i % 3]);
    return squares[0] + squares[1] + squares[2] < 1e30f;
}

FORMULA real penalty_gradient(const struct optimiser *o, int field, real value)
{
    if (field == FIELD_OPACITY_LOGIT && o->opacity_penalty != 0) {
        real opacity = sigmoid(value);
        return o->opacity_penalty * opacity * (1.0f - opacity);
    }
    if (field >= FIELD_LOG_SCALE && field < FIELD_ROTATION && o->scale_penalty != 0)
        return o->scale_penalty * real_exp(value);
    return real_all(-0.0f); /* Unlike 0, it adds nothing even to -0, so the sum is compiled out. */
}

FORMULA uints noise_hash(uints x)
{
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return x ^ x >> 16;
}

/* Unit variance, and nearly normal: the sum of a hash's four bytes. */
FORMULA real noise_normal(uints key)
{
    uints bits = noise_hash(key), pairs = (bits & 0xff00ffu) + (bits >> 8 & 0xff00ffu);
    return (real_from_ints((ints)((pairs & 0xffffu) + (pairs >> 16))) - 510.0f) * (1 / 147.8f);
}

FORMULA struct vec3 noise_draw(uints gaussian, uint32_t seed)
{
    uints key = noise_hash(gaussian) + seed;
    return vec3_make(noise_normal(key), noise_normal(key + 1), noise_normal(key + 2));
}

/* Moves a nearly transparent Gaussian by its covariance times `normal`. */
FORMULA struct vec3 noise_offset(const real geometry[GEOMETRY_FIELDS], struct vec3 normal,
                                 float noise)
{
    struct shape shape = shape_of(geometry);
    real gate = sigmoid(100.0f * (0.005f - sigmoid(geometry[FIELD_OPACITY_LOGIT])));
    return vec3_scale(shape_offset(&shape, shape_extents(&shape, normal)), gate * noise);
}
