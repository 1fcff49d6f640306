#include "splat/export/turn.h"

#include <float.h>

#include "runtime/spread.h"
#include "splat/kernels/cpu/simd.h"
#include "splat/kernels/harmonics.h"
#include "splat/scene/space.h"

enum { AZIMUTHS = 7 };

struct turn {
    const struct cloud *cloud;
    double matrix[3][3];
    const double *quaternion;
    float harmonics[MAX_SH_COEFFICIENTS][MAX_SH_COEFFICIENTS]; /* New from old; a block a band. */
};

static void fill_matrix(const double q[4], double matrix[3][3])
{
    for (int column = 0; column < 3; column++) {
        double axis[3] = {0}, once[3], twice[3];
        axis[column] = 1;
        cross3(q + 1, axis, once);
        cross3(q + 1, once, twice);
        for (int i = 0; i < 3; i++)
            matrix[i][column] = axis[i] + 2 * (q[0] * once[i] + twice[i]);
    }
}

static void basis_at(const double d[3], real basis[MAX_SH_COEFFICIENTS])
{
    sh_basis(vec3_all((float[]){(float)d[0], (float)d[1], (float)d[2]}), MAX_SH_DEGREE, basis);
}

/* The basis is orthonormal, so entry (i, j) is the integral of basis i at the turned direction
 * times basis j. That is a polynomial of degree 6, for which four Gauss-Legendre heights by seven
 * azimuths are exact. */
static void fill_harmonics(struct turn *t)
{
    for (int ring = 0; ring < 4; ring++) {
        double outer = ring % 2 ? 1 : -1;
        double z = (ring < 2 ? 1 : -1) * sqrt((3 + outer * 2 * sqrt(1.2)) / 7);
        double weight = (18 - outer * sqrt(30)) / 36 * 2 * M_PI / AZIMUTHS;
        for (int step = 0; step < AZIMUTHS; step++) {
            double angle = 2 * M_PI * step / AZIMUTHS, r = sqrt(1 - z * z);
            double direction[3] = {r * cos(angle), r * sin(angle), z}, turned[3];
            real before[MAX_SH_COEFFICIENTS], after[MAX_SH_COEFFICIENTS];
            apply3(t->matrix, direction, turned);
            basis_at(direction, before);
            basis_at(turned, after);
            for (int i = 0; i < MAX_SH_COEFFICIENTS; i++)
                for (int j = 0; j < MAX_SH_COEFFICIENTS; j++)
                    t->harmonics[i][j] += (float)(weight * after[i][0] * before[j][0]);
        }
    }
}

static float finite_float(double value) { return (float)CLAMP(value, -FLT_MAX, FLT_MAX); }

static void turn_row(const struct turn *t, int sh_degree, float *row)
{
    float *p = row + ROW_POSITION, *q = row + ROW_ROTATION;
    const double *by = t->quaternion, w = q[0], axis[3] = {q[1], q[2], q[3]};
    double position[3], across[3];
    apply3(t->matrix, (double[]){p[0], p[1], p[2]}, position);
    cross3(by + 1, axis, across);
    q[0] = finite_float(by[0] * w - dot3(by + 1, axis));
    for (int j = 0; j < 3; j++) {
        p[j] = finite_float(position[j]);
        q[1 + j] = finite_float(by[0] * axis[j] + w * by[1 + j] + across[j]);
    }
    for (int band = 1; band <= sh_degree; band++) {
        int first = band * band, width = 2 * band + 1;
        float *values = row + ROW_COLOUR + 3 * first;
        double turned[3 * (2 * MAX_SH_DEGREE + 1)] = {0};
        for (int i = 0; i < width; i++)
            for (int j = 0; j < width; j++)
                for (int channel = 0; channel < 3; channel++)
                    turned[3 * i + channel] +=
                        (double)t->harmonics[first + i][first + j] * values[3 * j + channel];
        for (int i = 0; i < 3 * width; i++)
            values[i] = finite_float(turned[i]);
    }
}

static void turn_range(void *context, size_t first, size_t end)
{
    const struct turn *t = context;
    for (size_t i = first; i < end; i++)
        turn_row(t, t->cloud->sh_degree, cloud_row(t->cloud, i));
}

void cloud_turn(struct cloud *cloud, const double quaternion[4], double matrix[3][3])
{
    struct turn t = {.cloud = cloud, .quaternion = quaternion};
    fill_matrix(quaternion, t.matrix);
    fill_harmonics(&t);
    spread(cloud->count, turn_range, &t);
    memcpy(matrix, t.matrix, sizeof t.matrix);
}
