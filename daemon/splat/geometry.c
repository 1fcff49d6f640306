#include "splat/geometry.h"

#include <assert.h>
#include <string.h>

#include "splat/kernels/layout.h"

static_assert(sizeof(struct geometry) == GEOMETRY_FIELDS * sizeof(float), "one float a field");

struct geometry geometry_at(const float *array, size_t gaussian)
{
    float fields[GEOMETRY_FIELDS];
    for (size_t f = 0; f < GEOMETRY_FIELDS; f++)
        fields[f] = array[field_index(GEOMETRY_FIELDS, f, gaussian)];
    struct geometry g;
    memcpy(&g, fields, sizeof g);
    return g;
}

bool geometry_is_finite(const struct geometry *g)
{
    float length = 0, sum = g->opacity_logit;
    for (int j = 0; j < 4; j++)
        length += g->rotation[j] * g->rotation[j];
    for (int j = 0; j < 3; j++)
        sum += g->position[j] + g->log_scale[j];
    return isfinite(sum + length) && length > 0;
}

int geometry_longest_axis(const struct geometry *g)
{
    int axis = g->log_scale[1] > g->log_scale[0];
    return g->log_scale[2] > g->log_scale[axis] ? 2 : axis;
}

void geometry_shift(struct geometry *g, const float sigmas[3])
{
    /* v + 2 (w a x v + a x (a x v)) / |q|^2, for the quaternion q = (w, a). */
    const float *a = g->rotation + 1;
    float w = g->rotation[0], twice = 2 / (w * w + a[0] * a[0] + a[1] * a[1] + a[2] * a[2]);
    float v[3], turned[3];
    for (int j = 0; j < 3; j++)
        v[j] = sigmas[j] * expf(g->log_scale[j]);
    for (int j = 0; j < 3; j++)
        turned[j] = a[(j + 1) % 3] * v[(j + 2) % 3] - a[(j + 2) % 3] * v[(j + 1) % 3];
    for (int j = 0; j < 3; j++)
        g->position[j] += v[j] + twice * (w * turned[j] + a[(j + 1) % 3] * turned[(j + 2) % 3] -
                                          a[(j + 2) % 3] * turned[(j + 1) % 3]);
}
