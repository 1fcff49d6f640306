/* Roundings that several formats have in common. */
#pragma once

#include <math.h>

#include "base/common.h"
#include "splat/kernels/layout.h"

static inline uint8_t nearest_byte(float value)
{
    return (uint8_t)(CLAMP(value, 0.0f, 255.0f) + 0.5f);
}

static inline uint8_t alpha_byte(float logit) { return nearest_byte(255 / (1 + expf(-logit))); }

/* Finite at both ends, and `alpha_byte` gives the byte back. */
static inline float logit_of_byte(uint8_t byte)
{
    float level = CLAMP((float)byte, 0.25f, 254.75f);
    return logf(level / (255 - level));
}

/* The coefficient of degree 0 that shows a colour, given from 0 to 1. */
static inline float coefficient_of_colour(float colour) { return (colour - 0.5f) / SH_0; }

static inline void rotation_normalise(const float rotation[4], float unit[4])
{
    double squared = 0;
    for (int i = 0; i < 4; i++)
        squared += (double)rotation[i] * rotation[i];
    for (int i = 0; i < 4; i++)
        unit[i] = squared > 0 ? (float)(rotation[i] / sqrt(squared)) : (float)(i == 0);
}

/* Gives the index of a unit quaternion's largest component, and the others in order, from -1 to 1,
 * for the sign that makes the largest positive. */
static inline int rotation_split(const float unit[4], float others[3])
{
    int largest = 0;
    for (int i = 1; i < 4; i++)
        if (fabsf(unit[i]) > fabsf(unit[largest]))
            largest = i;
    for (int i = 0; i < 3; i++)
        others[i] = copysignf((float)M_SQRT2, unit[largest]) * unit[i + (i >= largest)];
    return largest;
}

static inline void rotation_join(int largest, const float others[3], float unit[4])
{
    float left = 1;
    for (int i = 0; i < 3; i++) {
        float value = others[i] * (float)M_SQRT1_2;
        unit[i + (i >= largest)] = value;
        left -= value * value;
    }
    unit[largest] = sqrtf(fmaxf(left, 0));
}
