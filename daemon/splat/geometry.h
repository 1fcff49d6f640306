/* One Gaussian's geometry, on the host. Threads: any. */
#pragma once

#include <math.h>

#include "base/common.h"

struct geometry {
    float position[3], log_scale[3], rotation[4], opacity_logit;
};

/* From an array in a device's layout. */
struct geometry geometry_at(const float *array, size_t gaussian);

bool geometry_is_finite(const struct geometry *g);
int geometry_longest_axis(const struct geometry *g);

/* Moves it by so many standard deviations along each of its own axes. */
void geometry_shift(struct geometry *g, const float sigmas[3]);

static inline float opacity_from_logit(float logit) { return 1 / (1 + expf(-logit)); }

static inline float logit_from_opacity(float opacity)
{
    opacity = CLAMP(opacity, 1e-6f, 1 - 1e-6f);
    return logf(opacity / (1 - opacity));
}
