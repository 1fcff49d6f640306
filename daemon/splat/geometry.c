#include "splat/geometry.h"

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
