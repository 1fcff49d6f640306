/* The pixels on which a record must be drawn, for exact culling. */
#pragma once

#include "splat/kernels/cuda/stages.cuh"

#include "splat/kernels/alpha.h"

constexpr int TILE_SIDE = 16;

/* At the height dy from its centre, it spans shear dy +- sqrt(waist - narrowing dy^2). */
struct ellipse {
    float x, y; /* With pixel centres on whole numbers. */
    float shear, waist, narrowing;
    float rightmost_dy;
};

DEVICE ellipse ellipse_of(const record &r, float faintest_level)
{
    /* A little wider than alpha's own cut, so that rounding never culls a pixel that it keeps. */
    float radius_squared = kept_radius_squared(r.peak, faintest_level) + 1e-4f;
    float per_u = 1.0f / r.ux, shear = -r.uy * per_u, waist = radius_squared * per_u * per_u;
    float height_squared = radius_squared / (r.vy * r.vy);
    return {r.x - 0.5f,
            r.y - 0.5f,
            shear,
            waist,
            r.vy * r.vy * per_u * per_u,
            shear * height_squared * rsqrtf(waist + shear * shear * height_squared)};
}

/* Pixel columns, inclusive. Empty if first > last. */
struct span {
    int first, last;
};

/* The columns of `within` that the ellipse meets in so many rows from `top`. */
DEVICE span ellipse_span(const ellipse &e, int top, int rows, span within)
{
    float low = (float)top - e.y, high = low + (float)(rows - 1);
    float left_dy = fminf(fmaxf(-e.rightmost_dy, low), high);
    float right_dy = fminf(fmaxf(e.rightmost_dy, low), high);
    float left_squared = e.waist - e.narrowing * left_dy * left_dy;
    float right_squared = e.waist - e.narrowing * right_dy * right_dy;
    float left = e.x + e.shear * left_dy - sqrtf(fmaxf(left_squared, 0.0f));
    float right = e.x + e.shear * right_dy + sqrtf(fmaxf(right_squared, 0.0f));
    left = ceilf(fmaxf(left, (float)within.first));
    right = floorf(fminf(right, (float)within.last));
    if (!(fmaxf(left_squared, right_squared) >= 0.0f && left <= right))
        return {0, -1};
    return {(int)left, (int)right};
}
