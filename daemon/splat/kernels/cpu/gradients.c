/* Record gradients to parameter gradients, a Gaussian a lane. */
#include "splat/kernels/cpu/update.h"

#include "splat/kernels/harmonics.h"
#include "splat/kernels/optimiser.h"
#include "splat/kernels/statistics.h"

/* The quads of a vector's record gradients, a field a vector. */
struct vector_sums {
    real first[4], second[4], by_rgb[4];
};

FORMULA void sums_load(const struct record_gradient *first, size_t stride_bytes,
                       struct vector_sums *to)
{
    fields_load(first->rgb, stride_bytes, to->by_rgb);
    fields_load(&first->h, stride_bytes, to->first);
    fields_load(&first->huv, stride_bytes, to->second);
}

/* For a vector with a visible lane. */
FORMULA void find_sums(const struct updating *u, struct collector *c, size_t first, size_t ahead,
                       struct vector_sums *to)
{
    const struct record_gradient *gradients = u->args.view.screen.gradients;
    if (!u->slots.groups) {
        sums_load(gradients + first, sizeof *gradients, to);
        bytes_prefetch(gradients + ahead, LANES * sizeof *gradients, false);
        return;
    }
    size_t group = first / GROUP_GAUSSIANS, member = first % GROUP_GAUSSIANS;
    if (c->group != group) {
        __builtin_prefetch(&u->slots.groups[group + 1].pairs);
        group_collect(u->slots, group, &c->sums);
        c->group = group;
    }
    sums_load(&c->sums.members[member].gradient, sizeof *c->sums.members, to);
}

/* Sets the colour's part of *by, and returns the position's gradient. */
FORMULA struct vec3 colour_backward(const struct vector *v, int degree,
                                    const struct direction *direction, const real by_rgb[3],
                                    mask moves, struct gradients *by)
{
    real basis[MAX_SH_COEFFICIENTS], by_basis[MAX_SH_COEFFICIENTS], zero = real_all(0.0f);
    sh_basis(direction->unit, degree, basis);
    for (int k = 0; k < sh_coefficients(degree); k++) {
        by_basis[k] = zero;
        by->basis[k] = real_keep(moves, basis[k]);
    }
    for (int c = 0; c < 3; c++) {
        const float *colour = v->arrays[ARRAY_COLOUR];
        /* A clamped colour gets none. It is found anew: a shard has lost the record. */
        real own = real_keep(moves & (channel_of(colour, c, basis, degree) > 0.0f), by_rgb[c]);
        for (int k = 0; k < sh_coefficients(degree); k++)
            by_basis[k] += own * field_load(colour, 3 * k + c);
        by->rgb[c] = own;
    }
    return degree ? sh_position_gradient(direction, degree, by_basis) : vec3_make(zero, zero, zero);
}

FORMULA void vector_backward(const struct updating *u, const struct vector *v,
                             const struct vector *ahead, const struct vector_sums *sums, mask moves,
                             int degree, struct gradients *by)
{
    const struct update_args *a = &u->args;
    const struct optics *optics = &u->optics;
    const real *first = sums->first, *second = sums->second, *by_rgb = sums->by_rgb;
    struct moments moments = {first[0], first[1], first[2], first[3], second[0], second[1]};

    real fields[GEOMETRY_FIELDS], gradient[GEOMETRY_FIELDS];
    geometry_load(v, fields);
    struct shape shape = by->shape = shape_of(fields);
    state_prefetch(a, ahead, degree, 0);
    struct sighting sighting = sighting_of(position_of(fields), optics);
    struct footprint f = footprint_of(&shape, &sighting, fields[FIELD_OPACITY_LOGIT], optics);
    state_prefetch(a, ahead, degree, 1);
    geometry_gradient(&shape, &sighting, &f, &moments, optics, gradient);
    state_prefetch(a, ahead, degree, 2);
    moves &= gradient_is_sound(gradient, by_rgb);

    struct direction direction = direction_of(position_of(fields), optics);
    struct vec3 by_position = colour_backward(v, degree, &direction, by_rgb, moves, by);
    gradient[FIELD_POSITION] += by_position.x;
    gradient[FIELD_POSITION + 1] += by_position.y;
    gradient[FIELD_POSITION + 2] += by_position.z;
    for (int i = 0; i < GEOMETRY_FIELDS; i++)
        by->geometry[i] = real_keep(moves, gradient[i]);

    if (a->statistics) {
        real gains[STATISTIC_FIELDS];
        statistics_of(&f, &moments, second[2], second[3], optics, gains);
        for (int i = STATISTIC_VIEWS + 1; i < STATISTIC_FIELDS; i++)
            field_add(v->arrays[ARRAY_STATISTICS], i, real_keep(moves, gains[i]));
    }
}

bool find_gradients(const struct updating *u, struct collector *collector, const struct vector *v,
                    const struct vector *ahead, struct gradients *by)
{
    const struct update_args *a = &u->args;
    unsigned lanes = visible_lanes(&a->view.screen, v->first);
    if (!lanes)
        return false;
    struct vector_sums sums;
    find_sums(u, collector, v->first, ahead->first, &sums);
    mask visible = mask_from_bits(lanes), moves = visible & ((ints)sums.by_rgb[3] != 0);
    collector->visible += (size_t)__builtin_popcount(lanes);
    collector->touched += (size_t)__builtin_popcount(mask_bits(moves));
    if (a->statistics)
        field_add(v->arrays[ARRAY_STATISTICS], STATISTIC_VIEWS, real_keep(visible, real_all(1.0f)));
    if (!mask_bits(moves))
        return false;
    if (a->view.sh_degree == 0) /* Constant degrees unroll. */
        vector_backward(u, v, ahead, &sums, moves, 0, by);
    else if (a->view.sh_degree == 1)
        vector_backward(u, v, ahead, &sums, moves, 1, by);
    else if (a->view.sh_degree == 2)
        vector_backward(u, v, ahead, &sums, moves, 2, by);
    else
        vector_backward(u, v, ahead, &sums, moves, 3, by);
    return true;
}
