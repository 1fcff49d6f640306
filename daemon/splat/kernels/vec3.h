/* Vectors in space. The includer defines `real`, `mask` and the real_* functions. */
#pragma once

#include "splat/kernels/layout.h"

struct vec3 {
    real x, y, z;
};

FORMULA struct vec3 vec3_make(real x, real y, real z)
{
    struct vec3 v = {x, y, z};
    return v;
}

FORMULA struct vec3 vec3_all(const float v[3])
{
    return vec3_make(real_all(v[0]), real_all(v[1]), real_all(v[2]));
}

FORMULA real vec3_dot(struct vec3 a, struct vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

FORMULA struct vec3 vec3_cross(struct vec3 a, struct vec3 b)
{
    return vec3_make(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

FORMULA struct vec3 vec3_scale(struct vec3 a, real s)
{
    return vec3_make(a.x * s, a.y * s, a.z * s);
}

FORMULA struct vec3 vec3_multiply(struct vec3 a, struct vec3 b)
{
    return vec3_make(a.x * b.x, a.y * b.y, a.z * b.z);
}

FORMULA struct vec3 vec3_add(struct vec3 a, struct vec3 b)
{
    return vec3_make(a.x + b.x, a.y + b.y, a.z + b.z);
}

FORMULA struct vec3 vec3_keep(mask keep, struct vec3 a)
{
    return vec3_make(real_keep(keep, a.x), real_keep(keep, a.y), real_keep(keep, a.z));
}

/* a + b s */
FORMULA struct vec3 vec3_add_scaled(struct vec3 a, struct vec3 b, real s)
{
    return vec3_make(a.x + b.x * s, a.y + b.y * s, a.z + b.z * s);
}
