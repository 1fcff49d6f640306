/* What the two halves of `update` share. Memory limits the stage, so requests for the state of a
 * vector `ahead` are spread evenly through the arithmetic: the moments and the record gradients
 * through the gradients, and the values through Adam. */
#pragma once

#include "splat/kernels/cpu/cpu.h"

#include "splat/kernels/optics.h"

struct updating {
    struct update_args args;
    struct optics optics;
    float log_beta1, log_beta2;
    const struct team *team;
    size_t tasks;
};

/* LANES Gaussians, and their first field in each array. */
struct vector {
    size_t first;
    float *arrays[MODEL_ARRAYS];
};

/* A coefficient's gradient is its channel's times its basis function. */
struct gradients {
    real geometry[GEOMETRY_FIELDS], rgb[3], basis[MAX_SH_COEFFICIENTS];
};

/* Also adds to the statistics. Returns false, and leaves *by, if no lane has a gradient. */
bool find_gradients(const struct updating *u, const struct vector *v, const struct vector *ahead,
                    struct gradients *by) VARIANT_SYMBOL(find_gradients);

FORMULA void field_add(float *vector, int field, real value)
{
    field_store(vector, field, field_load(vector, field) + value);
}

FORMULA void geometry_load(const struct vector *v, real fields[GEOMETRY_FIELDS])
{
    for (int f = 0; f < GEOMETRY_FIELDS; f++)
        fields[f] = field_load(v->arrays[ARRAY_GEOMETRY], f);
}

FORMULA unsigned visible_lanes(const struct screen *screen, size_t first)
{
    return lanes_of(group_visibility(screen, first / GROUP_GAUSSIANS), first % GROUP_GAUSSIANS);
}

FORMULA void geometry_moments_prefetch(const struct vector *v)
{
    for (int f = 0; f < GEOMETRY_FIELDS; f++)
        field_prefetch(v->arrays[ARRAY_GEOMETRY_MOMENTS], f);
}

/* One of three parts of the record gradients, the statistics and the colour's moments. A burst
 * would stall. */
FORMULA void inputs_prefetch(const struct update_args *a, const struct vector *v, int degree,
                             int part)
{
    const size_t part_bytes = LANES * sizeof(struct record_gradient) / 3;
    __asm__ volatile("" ::: "memory"); /* Keeps it in its place. */
    bytes_prefetch((const char *)(a->view.screen.gradients + v->first) + part * part_bytes,
                   part_bytes, false);
    for (int f = part; a->statistics && f < STATISTIC_FIELDS; f += 3)
        field_prefetch(v->arrays[ARRAY_STATISTICS], f);
    field_prefetch(v->arrays[ARRAY_COLOUR_MOMENTS], part);
    for (int k = 1; !a->view.model.lean_harmonics && k < sh_coefficients(degree); k++)
        field_prefetch(v->arrays[ARRAY_COLOUR_MOMENTS], 3 * k + part);
}
