/* Vectors and matrices of three, in double precision. */
#pragma once

#include <math.h>
#include <stdbool.h>

static inline double dot3(const double a[3], const double b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static inline void cross3(const double a[3], const double b[3], double out[3])
{
    for (int i = 0; i < 3; i++)
        out[i] = a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3];
}

static inline void scale3(double v[3], double factor)
{
    for (int i = 0; i < 3; i++)
        v[i] *= factor;
}

/* False, with no change, if it has no direction. */
static inline bool normalise3(double v[3])
{
    double length = sqrt(dot3(v, v));
    if (!isnormal(length))
        return false;
    scale3(v, 1 / length);
    return true;
}

static inline void apply3(const double matrix[3][3], const double v[3], double out[3])
{
    for (int i = 0; i < 3; i++)
        out[i] = dot3(matrix[i], v);
}
