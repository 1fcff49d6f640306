/* COLMAP's camera models, as one set of terms. Terms that a model lacks are zero. */
#pragma once

#include "base/common.h"

enum { LENS_MAX_PARAMETERS = 16 };

/* clang-format off */
enum lens_term {
    LENS_F, LENS_FX, LENS_FY, LENS_CX, LENS_CY,           /* In pixels. F is for both axes. */
    LENS_K1, LENS_K2, LENS_K3, LENS_K4, LENS_K5, LENS_K6, /* Radial. */
    LENS_D1, LENS_D2, LENS_D3,                            /* Radial, in the denominator. */
    LENS_P1, LENS_P2,                                     /* Tangential. */
    LENS_X1, LENS_X2, LENS_Y1, LENS_Y2,                   /* Thin prism. */
    LENS_A, LENS_B,                                       /* Of the other forms. */
    LENS_TERMS,
};
/* clang-format on */

enum lens_form {
    LENS_POLYNOMIAL,
    LENS_RADIAL_FIRST, /* The other terms act on the result of the radial ones. */
    LENS_FIELD_OF_VIEW,
    LENS_DIVISION,
    LENS_UNIFIED,
    LENS_PANORAMA, /* It is recognised, but has no projection here. */
};

struct lens_model {
    const char *name;
    size_t parameter_count;
    uint8_t terms[LENS_MAX_PARAMETERS]; /* What each parameter is. */
    bool is_fisheye;
    enum lens_form form;
};

struct lens {
    const struct lens_model *model;
    double terms[LENS_TERMS];
};

const struct lens_model *lens_model_by_id(uint64_t id);        /* NULL if unknown. */
const struct lens_model *lens_model_by_name(const char *name); /* NULL if unknown. */

struct lens lens_from_parameters(const struct lens_model *model, const double *parameters);

/* From (X/Z, Y/Z) to where the lens puts that ray, before the focal length. NaN if nowhere. */
void lens_distort(const struct lens *lens, double u, double v, double out[2]);
