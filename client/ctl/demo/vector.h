/* Small vector arithmetic. The compiler's vector type gives the operators. */
#pragma once

#include <math.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "base/common.h"

/* A point, direction or colour whose fourth lane is unused, or four of one quantity. */
typedef float vec __attribute__((vector_size(16)));

typedef int lanes __attribute__((vector_size(16))); /* Also what comparing two gives. */

#define TURN 6.2831853f

static inline vec v3(float x, float y, float z) { return (vec){x, y, z, 0}; }
static inline vec vec_all(float x) { return (vec){x, x, x, x}; }

static inline float dot(vec a, vec b)
{
    vec product = a * b;
    return product[0] + product[1] + product[2];
}

static inline vec cross(vec a, vec b)
{
    return v3(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]);
}

static inline float norm(vec a) { return sqrtf(dot(a, a)); }
static inline vec unit(vec a) { return a * (1 / sqrtf(dot(a, a) + 1e-30f)); }
static inline vec mix(vec a, vec b, float t) { return a + (b - a) * t; }

#ifdef __SSE__ /* GCC makes scalar code of the plain form. */
static inline vec vec_min(vec a, vec b) { return _mm_min_ps(a, b); }
static inline vec vec_max(vec a, vec b) { return _mm_max_ps(a, b); }
#else
static inline vec vec_min(vec a, vec b)
{
    return (vec){MIN(a[0], b[0]), MIN(a[1], b[1]), MIN(a[2], b[2]), MIN(a[3], b[3])};
}

static inline vec vec_max(vec a, vec b)
{
    return (vec){MAX(a[0], b[0]), MAX(a[1], b[1]), MAX(a[2], b[2]), MAX(a[3], b[3])};
}
#endif

/* Some unit vector at right angles to `a`. */
static inline vec across(vec a)
{
    return unit(cross(a, fabsf(a[2]) < 0.9f * norm(a) ? v3(0, 0, 1) : v3(1, 0, 0)));
}

/* The horizontal unit vector that lies `turns` from x towards z. Up is y. */
static inline vec heading(float turns) { return v3(cosf(TURN * turns), 0, sinf(TURN * turns)); }

/* Rises smoothly from 0 at `from` to 1 at `to`, which may be the lower one. */
static inline float ramp(float from, float to, float x)
{
    float t = (x - from) / (to - from);
    t = CLAMP(t, 0.0f, 1.0f);
    return t * t * (3 - 2 * t);
}

static inline int floor_int(float x) { return (int)x - (x < (float)(int)x); }
static inline float fraction(float x) { return x - (float)floor_int(x); }

/* 0xRRGGBB as linear light, with a gamma of 2. */
static inline vec rgb(uint32_t hex)
{
    vec c = v3((float)(hex >> 16), (float)(hex >> 8 & 0xff), (float)(hex & 0xff)) * (1 / 255.0f);
    return c * c;
}
