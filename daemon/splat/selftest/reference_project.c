/* Projection as the papers state it, a product of matrices, and its gradient by the chain rule. */
#include <complex.h>
#include <math.h>

#include "splat/selftest/reference.h"

/* The papers hold x/z within 1.3 times a centred camera's field, which is this much of the image on
 * each side. */
#define MARGIN 0.15

/* A 2x2 or 2x3 matrix is padded with zeros. */
struct matrix {
    double at[3][3];
};

static struct matrix product(struct matrix a, struct matrix b)
{
    struct matrix out = {0};
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            for (int k = 0; k < 3; k++)
                out.at[i][j] += a.at[i][k] * b.at[k][j];
    return out;
}

static struct matrix transpose(struct matrix a)
{
    struct matrix out;
    for (int i = 0; i < 9; i++)
        out.at[i / 3][i % 3] = a.at[i % 3][i / 3];
    return out;
}

/* a + factor b */
static struct matrix sum(struct matrix a, double factor, struct matrix b)
{
    for (int i = 0; i < 9; i++)
        a.at[i / 3][i % 3] += factor * b.at[i / 3][i % 3];
    return a;
}

static struct matrix scaled(double factor, struct matrix a)
{
    return sum((struct matrix){0}, factor, a);
}

static double inner(struct matrix a, struct matrix b)
{
    struct matrix both = product(a, transpose(b));
    return both.at[0][0] + both.at[1][1] + both.at[2][2];
}

static struct matrix diagonal(double x, double y, double z)
{
    return (struct matrix){{{x, 0, 0}, {0, y, 0}, {0, 0, z}}};
}

static double determinant2(struct matrix a)
{
    return a.at[0][0] * a.at[1][1] - a.at[0][1] * a.at[1][0];
}

static struct matrix inverse2(struct matrix a)
{
    struct matrix adjugate = {{{a.at[1][1], -a.at[0][1]}, {-a.at[1][0], a.at[0][0]}}};
    return scaled(1 / determinant2(a), adjugate);
}

static double squared_length(const double q[4])
{
    return q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3];
}

/* The rotation times |q|^2, which is a quadratic form in q. */
static struct matrix raw_rotation(const double q[4])
{
    struct matrix cross = {{{0, -q[3], q[2]}, {q[3], 0, -q[1]}, {-q[2], q[1], 0}}};
    double length2 = squared_length(q);
    return sum(sum(diagonal(length2, length2, length2), 2 * q[0], cross), 2, product(cross, cross));
}

static struct matrix rotation_of(const double q[4])
{
    return scaled(1 / squared_length(q), raw_rotation(q));
}

static struct matrix rotation_derivative(const double q[4], int k)
{
    double up[4] = {q[0], q[1], q[2], q[3]}, down[4] = {q[0], q[1], q[2], q[3]};
    up[k]++;
    down[k]--;
    struct matrix raw = scaled(0.5, sum(raw_rotation(up), -1, raw_rotation(down))); /* Exact. */
    return scaled(1 / squared_length(q), sum(raw, -2 * q[k], rotation_of(q)));
}

static struct matrix scales_of(const struct exact_gaussian *g, double power)
{
    const double *s = g->fields + FIELD_LOG_SCALE;
    return diagonal(exp(power * s[0]), exp(power * s[1]), exp(power * s[2]));
}

void reference_turn(const struct exact_gaussian *gaussian, bool to_own, double vector[3])
{
    struct matrix r = rotation_of(gaussian->fields + FIELD_ROTATION);
    struct matrix row = {{{vector[0], vector[1], vector[2]}}};
    row = product(row, to_own ? r : transpose(r));
    for (int i = 0; i < 3; i++)
        vector[i] = row.at[0][i];
}

void reference_apply_covariance(const struct exact_gaussian *gaussian, double power,
                                const double vector[3], double out[3])
{
    struct matrix r = rotation_of(gaussian->fields + FIELD_ROTATION);
    struct matrix m = product(product(r, scales_of(gaussian, 2 * power)), transpose(r));
    for (int i = 0; i < 3; i++)
        out[i] = m.at[i][0] * vector[0] + m.at[i][1] * vector[1] + m.at[i][2] * vector[2];
}

/* The m-th derivative of Legendre's polynomial l. */
static double legendre(int l, int m, double z)
{
    static const double powers[4][4] = {{1}, {0, 1}, {-0.5, 0, 1.5}, {0, -1.5, 0, 2.5}};
    double value = 0;
    for (int n = l; n >= m; n--) {
        double coefficient = powers[l][n];
        for (int i = 0; i < m; i++)
            coefficient *= n - i;
        value = value * z + coefficient;
    }
    return value;
}

struct harmonic {
    double value, gradient[3];
};

/* The real harmonic with the Condon-Shortley phase, as a polynomial in the direction. */
static struct harmonic harmonic_at(int index, const double d[3])
{
    int l = (int)sqrt(index), order = index - l * l - l, m = order < 0 ? -order : order;
    double norm = (2 * l + 1) / (4 * M_PI) * (m ? 2 : 1);
    for (int i = l - m + 1; i <= l + m; i++)
        norm /= i;
    double complex turn = sqrt(norm) * (m % 2 ? -1 : 1) * (order < 0 ? -I : 1), slope = 0;
    for (int i = 0; i < m; i++) {
        slope = m * turn;
        turn *= d[0] + I * d[1];
    }
    double height = legendre(l, m, d[2]);
    return (struct harmonic){
        height * creal(turn),
        {height * creal(slope), height * creal(I * slope), legendre(l, m + 1, d[2]) * creal(turn)}};
}

/* Every intermediate value of the forward pass. */
struct projection {
    double point[3], focal[2], held[2];
    struct matrix view, jacobian, scales, axes, screen_axes;
    struct matrix covered, conic;
    double direction[3], distance, own_opacity;
    struct harmonic harmonics[MAX_SH_COEFFICIENTS];
    struct exact_splat splat;
};

static void project_geometry(const struct exact_gaussian *g, const struct camera *c,
                             struct projection *p)
{
    for (int i = 0; i < 3; i++) {
        p->point[i] = c->translation[i];
        for (int k = 0; k < 3; k++) {
            p->view.at[i][k] = c->rotation[i][k];
            p->point[i] += c->rotation[i][k] * g->fields[FIELD_POSITION + k];
        }
    }
    double z = p->splat.depth = p->point[2];
    for (int i = 0; i < 2; i++) {
        double principal = i ? c->cy : c->cx, side = i ? c->height : c->width;
        double focal = p->focal[i] = i ? c->fy : c->fx;
        p->splat.centre[i] = focal * p->point[i] / z + principal;
        p->held[i] = CLAMP(p->point[i] / z, (-MARGIN * side - principal) / focal,
                           ((1 + MARGIN) * side - principal) / focal);
        p->jacobian.at[i][i] = focal / z;
        p->jacobian.at[i][2] = -focal * p->held[i] / z;
    }
    p->scales = scales_of(g, 1);
    p->axes = product(rotation_of(g->fields + FIELD_ROTATION), p->scales);
    p->screen_axes = product(product(p->jacobian, p->view), p->axes);
    struct matrix covariance = product(p->screen_axes, transpose(p->screen_axes));
    struct matrix dilated = sum(covariance, c->dilation, diagonal(1, 1, 0));
    p->covered = sum(covariance, c->covered_dilation, diagonal(1, 1, 0));
    p->conic = inverse2(dilated);
    for (int i = 0; i < 4; i++)
        p->splat.conic[i / 2][i % 2] = p->conic.at[i / 2][i % 2];
    p->own_opacity = 1 / (1 + exp(-g->fields[FIELD_OPACITY_LOGIT]));
    p->splat.opacity = p->own_opacity * sqrt(determinant2(p->covered) / determinant2(dilated));
}

static void project(const struct exact_gaussian *g, const struct camera *c, int sh_degree,
                    struct projection *p)
{
    *p = (struct projection){0};
    project_geometry(g, c, p);
    for (int i = 0; i < 3; i++) {
        p->direction[i] = g->fields[FIELD_POSITION + i] - c->centre[i];
        p->distance = hypot(p->distance, p->direction[i]);
    }
    for (int i = 0; i < 3; i++)
        p->direction[i] /= p->distance;
    for (int k = 0; k < sh_coefficients(sh_degree); k++)
        p->harmonics[k] = harmonic_at(k, p->direction);

    struct exact_splat *s = &p->splat;
    s->exists = s->depth > c->near && isfinite(s->centre[0] + s->centre[1] + s->opacity);
    for (int channel = 0; channel < 3; channel++) {
        double value = 0.5;
        for (int k = 0; k < sh_coefficients(sh_degree); k++)
            value += p->harmonics[k].value * g->fields[EXACT_COLOUR + 3 * k + channel];
        s->exists = s->exists && isfinite(value);
        s->rgb[channel] = fmax(value, 0);
    }
}

struct exact_splat reference_project(const struct exact_gaussian *gaussian,
                                     const struct camera *camera, int sh_degree)
{
    struct projection p;
    project(gaussian, camera, sh_degree, &p);
    return p.splat;
}

static void add_colour_gradient(const struct exact_gaussian *g, const struct projection *p,
                                int sh_degree, const double by_rgb[3], struct exact_gaussian *out)
{
    double by_direction[3] = {0};
    for (int channel = 0; channel < 3; channel++) {
        for (int k = 0; p->splat.rgb[channel] > 0 && k < sh_coefficients(sh_degree); k++) {
            int field = EXACT_COLOUR + 3 * k + channel;
            out->fields[field] = by_rgb[channel] * p->harmonics[k].value;
            for (int i = 0; i < 3; i++)
                by_direction[i] += by_rgb[channel] * g->fields[field] * p->harmonics[k].gradient[i];
        }
    }
    for (int i = 0; i < 3; i++)
        for (int k = 0; k < 3; k++)
            out->fields[FIELD_POSITION + i] +=
                ((i == k) - p->direction[i] * p->direction[k]) / p->distance * by_direction[k];
}

static void add_position_gradient(const struct projection *p, const struct exact_sums *sums,
                                  struct matrix by_jacobian, struct exact_gaussian *out)
{
    double z = p->point[2], by_point[3] = {0, 0, -inner(by_jacobian, p->jacobian) / z};
    for (int i = 0; i < 2; i++) {
        double by_centre = p->conic.at[i][0] * sums->hd[0] + p->conic.at[i][1] * sums->hd[1];
        double slope = p->point[i] / z, by_slope = by_centre * p->focal[i];
        if (p->held[i] == slope)
            by_slope -= by_jacobian.at[i][2] * p->focal[i] / z;
        by_point[i] = by_slope / z;
        by_point[2] -= by_slope * slope / z;
    }
    for (int i = 0; i < 3; i++)
        for (int k = 0; k < 3; k++)
            out->fields[FIELD_POSITION + k] += p->view.at[i][k] * by_point[i];
}

struct exact_gaussian reference_project_backward(const struct exact_gaussian *gaussian,
                                                 const struct camera *camera, int sh_degree,
                                                 const struct exact_sums *sums)
{
    struct exact_gaussian out = {0};
    struct projection p;
    project(gaussian, camera, sh_degree, &p);
    if (!p.splat.exists)
        return out;

    struct matrix hdd = {{{sums->hdd[0][0], sums->hdd[0][1]}, {sums->hdd[1][0], sums->hdd[1][1]}}};
    struct matrix by_covariance = sum(scaled(0.5, product(product(p.conic, hdd), p.conic)),
                                      0.5 * sums->h, sum(inverse2(p.covered), -1, p.conic));
    struct matrix by_screen_axes = scaled(2, product(by_covariance, p.screen_axes));
    struct matrix by_axes = product(transpose(product(p.jacobian, p.view)), by_screen_axes);
    struct matrix by_log_scales = product(transpose(p.axes), by_axes);
    for (int k = 0; k < 3; k++)
        out.fields[FIELD_LOG_SCALE + k] = by_log_scales.at[k][k];
    for (int k = 0; k < 4; k++)
        out.fields[FIELD_ROTATION + k] = inner(
            product(by_axes, p.scales), rotation_derivative(gaussian->fields + FIELD_ROTATION, k));
    out.fields[FIELD_OPACITY_LOGIT] = sums->h * (1 - p.own_opacity);
    add_position_gradient(&p, sums, product(by_screen_axes, transpose(product(p.view, p.axes))),
                          &out);
    add_colour_gradient(gaussian, &p, sh_degree, sums->rgb, &out);
    return out;
}
