/* View-dependent colour: real spherical harmonics in the order and signs of the PLY format.
 * The includer defines `real`, `mask` and the real_* functions. */
#pragma once

#include "splat/kernels/projection.h"

#define SH_1 0.488602512f
#define SH_2A 1.09254843f
#define SH_2B 0.315391565f
#define SH_2C 0.546274215f
#define SH_3A 0.590043590f
#define SH_3B 2.89061144f
#define SH_3C 0.457045799f
#define SH_3D 0.373176333f
#define SH_3E 1.44530572f

/* From the camera to the Gaussian. */
struct direction {
    struct vec3 unit;
    real inverse_distance;
};

FORMULA struct direction direction_of(struct vec3 position, const struct optics *o)
{
    struct direction d;
    struct vec3 ray = vec3_add_scaled(position, o->centre, real_all(-1.0f));
    d.inverse_distance = real_rsqrt(vec3_dot(ray, ray));
    d.unit = vec3_scale(ray, d.inverse_distance);
    return d;
}

FORMULA void sh_basis(struct vec3 d, int degree, real basis[MAX_SH_COEFFICIENTS])
{
    real x = d.x, y = d.y, z = d.z, xx = x * x, yy = y * y, zz = z * z;
    basis[0] = real_all(SH_0);
    if (degree < 1)
        return;
    basis[1] = -SH_1 * y;
    basis[2] = SH_1 * z;
    basis[3] = -SH_1 * x;
    if (degree < 2)
        return;
    basis[4] = SH_2A * x * y;
    basis[5] = -SH_2A * y * z;
    basis[6] = SH_2B * (3.0f * zz - 1.0f);
    basis[7] = -SH_2A * x * z;
    basis[8] = SH_2C * (xx - yy);
    if (degree < 3)
        return;
    basis[9] = SH_3A * y * (yy - 3.0f * xx);
    basis[10] = SH_3B * x * y * z;
    basis[11] = SH_3C * y * (1.0f - 5.0f * zz);
    basis[12] = SH_3D * z * (5.0f * zz - 3.0f);
    basis[13] = SH_3C * x * (1.0f - 5.0f * zz);
    basis[14] = SH_3E * z * (xx - yy);
    basis[15] = SH_3A * x * (3.0f * yy - xx);
}

/* The position's gradient, given the gradient g of each basis function; degree is at least 1. */
FORMULA struct vec3 sh_position_gradient(const struct direction *d, int degree,
                                         const real g[MAX_SH_COEFFICIENTS])
{
    real x = d->unit.x, y = d->unit.y, z = d->unit.z;
    struct vec3 by = vec3_make(-SH_1 * g[3], -SH_1 * g[1], SH_1 * g[2]);
    if (degree >= 2) {
        by.x = by.x + SH_2A * (g[4] * y - g[7] * z + g[8] * x);
        by.y = by.y + SH_2A * (g[4] * x - g[5] * z - g[8] * y);
        by.z = by.z + 6.0f * SH_2B * g[6] * z - SH_2A * (g[5] * y + g[7] * x);
    }
    if (degree >= 3) {
        real xy = x * y, xz = x * z, yz = y * z, spread = x * x - y * y, cone = 1.0f - 5.0f * z * z;
        by.x = by.x - 3.0f * SH_3A * (2.0f * g[9] * xy + g[15] * spread) +
               SH_3B * (g[10] * yz + g[14] * xz) + SH_3C * g[13] * cone;
        by.y = by.y + 3.0f * SH_3A * (2.0f * g[15] * xy - g[9] * spread) +
               SH_3B * (g[10] * xz - g[14] * yz) + SH_3C * g[11] * cone;
        by.z = by.z + SH_3B * g[10] * xy - 10.0f * SH_3C * (g[11] * yz + g[13] * xz) -
               3.0f * SH_3D * g[12] * cone + SH_3E * g[14] * spread;
    }
    /* Moving along the ray leaves the direction as it is. */
    return vec3_scale(vec3_add_scaled(by, d->unit, -vec3_dot(by, d->unit)), d->inverse_distance);
}
