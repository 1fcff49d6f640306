/* What the parts of `update` share. Memory limits the stage, so requests for the state of a
 * vector `ahead` are spread evenly through the arithmetic: the moments through the gradients, and
 * the values through Adam. */
#pragma once

#include "splat/kernels/cpu/slots.h"

#include "splat/kernels/projection.h"

struct updating {
    struct update_args args;
    struct optics optics;
    struct slots slots; /* Zeros, if the screen has the record gradients. */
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
    struct shape shape; /* Adam needs it too. */
};

/* What a task carries from one vector to the next. */
struct collector {
    struct group_sums sums; /* Added up here, record gradients never leave the cache. */
    size_t group;           /* Theirs; it starts as SIZE_MAX. */
    size_t visible, touched;
};

/* Also adds to the statistics. Returns false, and leaves *by, if no lane has a gradient. */
bool find_gradients(const struct updating *u, struct collector *collector, const struct vector *v,
                    const struct vector *ahead, struct gradients *by)
    VARIANT_SYMBOL(find_gradients);

/* For the lanes in `moves`. With stored gradients, *by lacks the basis. */
void take_adam_step(const struct updating *u, const struct vector *v, const struct vector *ahead,
                    const struct gradients *by, mask moves) VARIANT_SYMBOL(take_adam_step);

/* The coefficients that have moments. */
FORMULA int adam_coefficients(const struct update_args *a)
{
    return a->view.model.lean_harmonics ? 1 : sh_coefficients(a->view.sh_degree);
}

FORMULA float *stored_geometry(const struct update_args *a, const struct vector *v)
{
    return a->geometry_gradient + field_index(GEOMETRY_FIELDS, 0, v->first);
}

FORMULA float *stored_colour(const struct update_args *a, const struct vector *v)
{
    return a->colour_gradient + field_index((size_t)a->view.model.colour_fields, 0, v->first);
}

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

FORMULA void state_field_prefetch(const struct vector *v, enum model_array array, int field)
{
    __builtin_prefetch(v->arrays[array] + (size_t)field * BUNDLE_GAUSSIANS, 1);
}

enum { STATE_PARTS = 3 };

/* A part of the moments and the statistics. A burst would stall. */
FORMULA void state_prefetch(const struct update_args *a, const struct vector *v, int degree,
                            int part)
{
    __asm__ volatile("" ::: "memory"); /* Keeps it in its place. */
    for (int f = part; f < GEOMETRY_FIELDS; f += STATE_PARTS)
        state_field_prefetch(v, ARRAY_GEOMETRY_MOMENTS, f);
    for (int f = part; a->statistics && f < STATISTIC_FIELDS; f += STATE_PARTS)
        state_field_prefetch(v, ARRAY_STATISTICS, f);
    state_field_prefetch(v, ARRAY_COLOUR_MOMENTS, part);
    for (int k = 1; !a->view.model.lean_harmonics && k < sh_coefficients(degree); k++)
        state_field_prefetch(v, ARRAY_COLOUR_MOMENTS, 3 * k + part);
}
