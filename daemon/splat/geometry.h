/* One Gaussian's geometry, on the host. Threads: any. */
#pragma once

#include <math.h>

#include "base/common.h"
#include "splat/kernels/layout.h"

struct geometry {
    float position[3], log_scale[3], rotation[4], opacity_logit;
};

_Static_assert(sizeof(struct geometry) == GEOMETRY_FIELDS * sizeof(float), "one float a field");

/* From an array in a device's layout. These three are inline, since growth calls them for every
 * Gaussian while the devices wait. */
static inline struct geometry geometry_at(const float *array, size_t gaussian)
{
    const float *fields = array + field_index(GEOMETRY_FIELDS, 0, gaussian);
    struct geometry g = {.opacity_logit = fields[(size_t)FIELD_OPACITY_LOGIT * BUNDLE_GAUSSIANS]};
    for (size_t j = 0; j < 3; j++) {
        g.position[j] = fields[(FIELD_POSITION + j) * BUNDLE_GAUSSIANS];
        g.log_scale[j] = fields[(FIELD_LOG_SCALE + j) * BUNDLE_GAUSSIANS];
    }
    for (size_t j = 0; j < 4; j++)
        g.rotation[j] = fields[(FIELD_ROTATION + j) * BUNDLE_GAUSSIANS];
    return g;
}

static inline bool geometry_is_finite(const struct geometry *g)
{
    float length = 0, sum = g->opacity_logit;
    for (int j = 0; j < 4; j++)
        length += g->rotation[j] * g->rotation[j];
    for (int j = 0; j < 3; j++)
        sum += g->position[j] + g->log_scale[j];
    return isfinite(sum + length) && length > 0;
}

static inline int geometry_longest_axis(const struct geometry *g)
{
    int axis = g->log_scale[1] > g->log_scale[0];
    return g->log_scale[2] > MAX(g->log_scale[0], g->log_scale[1]) ? 2 : axis;
}

/* Moves it by so many standard deviations along each of its own axes. */
void geometry_shift(struct geometry *g, const float sigmas[3]);

static inline float opacity_from_logit(float logit) { return 1 / (1 + expf(-logit)); }

static inline float logit_from_opacity(float opacity)
{
    opacity = CLAMP(opacity, 1e-6f, 1 - 1e-6f);
    return logf(opacity / (1 - opacity));
}
