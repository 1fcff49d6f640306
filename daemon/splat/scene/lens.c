#include "splat/scene/lens.h"

#include <math.h>
#include <strings.h>

#define ONE_FOCAL LENS_F, LENS_CX, LENS_CY
#define TWO_FOCALS LENS_FX, LENS_FY, LENS_CX, LENS_CY
#define OPENCV TWO_FOCALS, LENS_K1, LENS_K2, LENS_P1, LENS_P2

/* In the order of COLMAP's ids. */
static const struct lens_model models[] = {
    {"SIMPLE_PINHOLE", 3, .terms = {ONE_FOCAL}},
    {"PINHOLE", 4, .terms = {TWO_FOCALS}},
    {"SIMPLE_RADIAL", 4, .terms = {ONE_FOCAL, LENS_K1}},
    {"RADIAL", 5, .terms = {ONE_FOCAL, LENS_K1, LENS_K2}},
    {"OPENCV", 8, .terms = {OPENCV}},
    {"OPENCV_FISHEYE", 8, {TWO_FOCALS, LENS_K1, LENS_K2, LENS_K3, LENS_K4}, .is_fisheye = true},
    {"FULL_OPENCV", 12, .terms = {OPENCV, LENS_K3, LENS_D1, LENS_D2, LENS_D3}},
    {"FOV", 5, {TWO_FOCALS, LENS_A}, .form = LENS_FIELD_OF_VIEW},
    {"SIMPLE_RADIAL_FISHEYE", 4, {ONE_FOCAL, LENS_K1}, .is_fisheye = true},
    {"RADIAL_FISHEYE", 5, {ONE_FOCAL, LENS_K1, LENS_K2}, .is_fisheye = true},
    {"THIN_PRISM_FISHEYE", 12, {OPENCV, LENS_K3, LENS_K4, LENS_X1, LENS_Y1}, .is_fisheye = true},
    {"RAD_TAN_THIN_PRISM_FISHEYE",
     16,
     {TWO_FOCALS, LENS_K1, LENS_K2, LENS_K3, LENS_K4, LENS_K5, LENS_K6, LENS_P2, LENS_P1, LENS_X1,
      LENS_X2, LENS_Y1, LENS_Y2},
     .is_fisheye = true,
     .form = LENS_RADIAL_FIRST},
    {"SIMPLE_DIVISION", 4, {ONE_FOCAL, LENS_A}, .form = LENS_DIVISION},
    {"DIVISION", 5, {TWO_FOCALS, LENS_A}, .form = LENS_DIVISION},
    {"SIMPLE_FISHEYE", 3, {ONE_FOCAL}, .is_fisheye = true},
    {"FISHEYE", 4, {TWO_FOCALS}, .is_fisheye = true},
    {"EUCM", 6, {TWO_FOCALS, LENS_A, LENS_B}, .form = LENS_UNIFIED},
    {"EQUIRECTANGULAR", 2, {LENS_FX, LENS_FY}, .form = LENS_PANORAMA},
};

const struct lens_model *lens_model_by_id(uint64_t id)
{
    return id < COUNT_OF(models) ? &models[id] : NULL;
}

const struct lens_model *lens_model_by_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(models); i++)
        if (strcasecmp(name, models[i].name) == 0)
            return &models[i];
    return NULL;
}

struct lens lens_from_parameters(const struct lens_model *model, const double *parameters)
{
    struct lens lens = {.model = model};
    for (size_t i = 0; i < model->parameter_count; i++)
        lens.terms[model->terms[i]] = parameters[i];
    if (model->terms[0] == LENS_F)
        lens.terms[LENS_FX] = lens.terms[LENS_FY] = lens.terms[LENS_F];
    return lens;
}

/* 1 + terms[0] x + terms[1] x^2 + ... */
static double series(const double *terms, int count, double x)
{
    double sum = 0;
    while (count-- > 0)
        sum = (sum + terms[count]) * x;
    return 1 + sum;
}

static double atan_over(double x) { return fabs(x) < 1e-8 ? 1 : atan(x) / x; }

static double radial_factor(const struct lens *lens, double r2)
{
    const double *t = lens->terms, a = t[LENS_A];
    switch (lens->model->form) {
    case LENS_FIELD_OF_VIEW:
        return fabs(a) < 1e-8 ? 1 : atan_over(2 * sqrt(r2) * tan(a / 2)) * 2 * tan(a / 2) / a;
    case LENS_DIVISION:
        return 2 / (1 + sqrt(1 - 4 * a * r2));
    case LENS_UNIFIED:
        return 1 / (a * sqrt(t[LENS_B] * r2 + 1) + 1 - a);
    default:
        return series(t + LENS_K1, 6, r2) / series(t + LENS_D1, 3, r2);
    }
}

void lens_distort(const struct lens *lens, double u, double v, double out[2])
{
    const double *t = lens->terms;
    if (lens->model->is_fisheye) {
        double to_angle = atan_over(sqrt(u * u + v * v));
        u *= to_angle;
        v *= to_angle;
    }
    double factor = radial_factor(lens, u * u + v * v);
    out[0] = factor * u;
    out[1] = factor * v;
    if (lens->model->form == LENS_RADIAL_FIRST) {
        u = out[0];
        v = out[1];
    }
    double r2 = u * u + v * v;
    out[0] += 2 * t[LENS_P1] * u * v + t[LENS_P2] * (r2 + 2 * u * u) +
              r2 * (t[LENS_X1] + r2 * t[LENS_X2]);
    out[1] += 2 * t[LENS_P2] * u * v + t[LENS_P1] * (r2 + 2 * v * v) +
              r2 * (t[LENS_Y1] + r2 * t[LENS_Y2]);
}
