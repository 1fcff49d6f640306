/* Adam and the noise that follows it, a Gaussian a lane. */
#include "splat/kernels/cpu/update.h"

#include "splat/kernels/optimiser.h"

/* The array after `values` holds its moments. */
FORMULA void adam_field(const struct vector *v, const struct vector *ahead, enum model_array values,
                        int field, const struct adam_pace *pace, real rate, real gradient)
{
    state_field_prefetch(ahead, values, field);
    real moments = field_load(v->arrays[values + 1], field);
    real step = adam_step(pace, rate, gradient, &moments);
    field_store(v->arrays[values + 1], field, moments);
    field_store(v->arrays[values], field, field_load(v->arrays[values], field) - step);
}

/* `stored` is the vector's colour gradient, unless *by has it. */
FORMULA void lean_harmonics_step(const struct update_args *a, const struct vector *v,
                                 const struct vector *ahead, const struct adam_pace *pace,
                                 const struct gradients *by, const float *stored)
{
    int end = sh_coefficients(a->view.sh_degree);
    real gains[3];
    for (int c = 0; c < 3; c++) {
        real squares = real_all(0.0f), moments = field_load(v->arrays[ARRAY_COLOUR_MOMENTS], c);
        for (int k = 1; stored && k < end; k++)
            squares += field_load(stored, 3 * k + c) * field_load(stored, 3 * k + c);
        gains[c] = -lean_gain(pace, a->optimiser.rates.sh_rest, moments, squares, end);
    }
    for (int k = 1; k < end; k++) {
        for (int c = 0; c < 3; c++) {
            state_field_prefetch(ahead, ARRAY_COLOUR, 3 * k + c);
            if (stored)
                field_prefetch(stored_colour(a, ahead), 3 * k + c);
            field_add(v->arrays[ARRAY_COLOUR], 3 * k + c,
                      gains[c] *
                          (stored ? field_load(stored, 3 * k + c) : by->rgb[c] * by->basis[k]));
        }
    }
}

FORMULA void position_adam(const struct vector *v, const struct vector *ahead,
                           const struct adam_pace *pace, mask moves,
                           const struct learning_rates *rates, const real fields[GEOMETRY_FIELDS],
                           const struct gradients *by)
{
    real moments[3];
    for (int f = 0; f < 3; f++) {
        state_field_prefetch(ahead, ARRAY_GEOMETRY, FIELD_POSITION + f);
        moments[f] = field_load(v->arrays[ARRAY_GEOMETRY_MOMENTS], FIELD_POSITION + f);
    }
    struct vec3 step = position_step(pace, moves, rates, &by->shape, by->geometry, moments);
    const real steps[3] = {step.x, step.y, step.z};
    for (int f = 0; f < 3; f++) {
        field_store(v->arrays[ARRAY_GEOMETRY_MOMENTS], FIELD_POSITION + f, moments[f]);
        field_store(v->arrays[ARRAY_GEOMETRY], FIELD_POSITION + f,
                    fields[FIELD_POSITION + f] - steps[f]);
    }
}

FORMULA void vector_adam(const struct updating *u, struct vector v, struct vector ahead,
                         const struct gradients *by, mask moves, bool from_stored)
{
    const struct optimiser o = u->args.optimiser;
    real fields[GEOMETRY_FIELDS];
    geometry_load(&v, fields);
    field_add(v.arrays[ARRAY_UPDATES], 0, real_keep(moves, real_all(1.0f)));
    state_field_prefetch(&ahead, ARRAY_UPDATES, 0);
    real longest = longest_axis_of(&by->shape);
    struct adam_pace pace = adam_pace_of(moves, field_load(v.arrays[ARRAY_UPDATES], 0), longest, &o,
                                         u->log_beta1, u->log_beta2);
    position_adam(&v, &ahead, &pace, moves, &o.rates, fields, by);
#pragma GCC unroll 8
    for (int f = FIELD_LOG_SCALE; f < GEOMETRY_FIELDS; f++)
        adam_field(&v, &ahead, ARRAY_GEOMETRY, f, &pace, real_all(geometry_rate(&o.rates, f)),
                   by->geometry[f] + penalty_gradient(&o, f, fields[f]));
    const float *stored = from_stored ? stored_colour(&u->args, &v) : NULL;
    real rate = real_all(o.rates.colour);
    for (int k = 0, end = adam_coefficients(&u->args); k < end; k++) {
        for (int c = 0; c < 3; c++) {
            if (from_stored) {
                state_field_prefetch(&ahead, ARRAY_COLOUR_MOMENTS, 3 * k + c);
                field_prefetch(stored_colour(&u->args, &ahead), 3 * k + c);
            }
            adam_field(&v, &ahead, ARRAY_COLOUR, 3 * k + c, &pace, rate,
                       from_stored ? field_load(stored, 3 * k + c) : by->rgb[c] * by->basis[k]);
        }
        rate = real_all(o.rates.sh_rest);
    }
    if (u->args.view.model.lean_harmonics)
        lean_harmonics_step(&u->args, &v, &ahead, &pace, by, stored);
}

static void vector_noise(const struct optimiser *o, const struct vector *v, mask moves)
{
    real fields[GEOMETRY_FIELDS];
    geometry_load(v, fields);
    struct vec3 normal = noise_draw((uints)lane_indices() + (uint32_t)v->first, o->noise_seed);
    struct vec3 offset = noise_offset(fields, normal, o->noise);
    field_add(v->arrays[ARRAY_GEOMETRY], FIELD_POSITION, real_keep(moves, offset.x));
    field_add(v->arrays[ARRAY_GEOMETRY], FIELD_POSITION + 1, real_keep(moves, offset.y));
    field_add(v->arrays[ARRAY_GEOMETRY], FIELD_POSITION + 2, real_keep(moves, offset.z));
}

void take_adam_step(const struct updating *u, const struct vector *v, const struct vector *ahead,
                    const struct gradients *by, mask moves)
{
    if (u->args.form == UPDATE_APPLY)
        vector_adam(u, *v, *ahead, by, moves, true);
    else
        vector_adam(u, *v, *ahead, by, moves, false);
    if (u->args.optimiser.noise != 0)
        vector_noise(&u->args.optimiser, v, moves);
}
