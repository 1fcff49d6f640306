/* Record gradients to parameter gradients, and Adam, a Gaussian a thread. In the fused form the
 * gradients never leave the registers, and a Gaussian that does not move is not read. */
#include "splat/kernels/cuda/stages.cuh"

#include "splat/kernels/harmonics.h"
#include "splat/kernels/optimiser.h"
#include "splat/kernels/statistics.h"

namespace
{

struct updating {
    update_args args;
    optics view;
    float log_beta1, log_beta2;
    const uint32_t *overflowed;
};

/* The loss's gradient for one Gaussian, but for the view direction's share of the position's. */
struct gradients {
    float geometry[GEOMETRY_FIELDS], rgb[3];
};

} // namespace

template <int COUNT> DEVICE void column_load(column from, int first, float (&values)[COUNT])
{
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        values[i] = from[first + i];
}

template <int COUNT> DEVICE void column_store(column to, int first, const float (&values)[COUNT])
{
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        to[first + i] = values[i];
}

/* Whether sparse Adam moves a Gaussian, by what a stored gradient shows too. */
template <typename Colour> DEVICE bool is_felt(float by_opacity, const Colour &by_rgb)
{
    return by_opacity != 0 || by_rgb[0] != 0 || by_rgb[1] != 0 || by_rgb[2] != 0;
}

/* Counts the update. */
DEVICE adam_pace begin_adam(const updating &u, size_t gaussian,
                            const float (&geometry)[GEOMETRY_FIELDS])
{
    const optimiser &o = u.args.optimiser;
    float updates = ++model_column(u.args.view.model, ARRAY_UPDATES, gaussian)[0];
    shape own = shape_of(geometry);
    return adam_pace_of(true, updates, longest_axis_of(&own), &o, u.log_beta1, u.log_beta2);
}

/* For the three channels of coefficient k, from 0 up. Here and below, all loads come before the
 * first store, so that they are in flight together. With lean harmonics, `lean` holds the squares
 * that lean_gain takes, and the first coefficient turns them into its results. */
DEVICE void colour_adam(const update_args &a, size_t gaussian, int k, const adam_pace &pace,
                        float (&values)[3], const float (&gradient)[3], float (&lean)[3])
{
    const optimiser &o = a.optimiser;
    if (k > 0 && a.view.model.lean_harmonics) {
        for (int c = 0; c < 3; c++)
            values[c] -= lean[c] * gradient[c];
    } else {
        column stored = model_column(a.view.model, ARRAY_COLOUR_MOMENTS, gaussian);
        float rate = k == 0 ? o.rates.colour : o.rates.sh_rest, both[3];
        column_load(stored, 3 * k, both);
        for (int c = 0; c < 3; c++)
            values[c] -= adam_step(&pace, rate, gradient[c], &both[c]);
        column_store(stored, 3 * k, both);
        for (int c = 0; a.view.model.lean_harmonics && c < 3; c++)
            lean[c] = lean_gain(&pace, o.rates.sh_rest, both[c], lean[c],
                                sh_coefficients(a.view.sh_degree));
    }
    column_store(model_column(a.view.model, ARRAY_COLOUR, gaussian), 3 * k, values);
}

DEVICE void geometry_adam(const update_args &a, size_t gaussian, const adam_pace &pace,
                          float (&values)[GEOMETRY_FIELDS],
                          const float (&gradient)[GEOMETRY_FIELDS])
{
    const optimiser &o = a.optimiser;
    column stored = model_column(a.view.model, ARRAY_GEOMETRY_MOMENTS, gaussian);
    float both[GEOMETRY_FIELDS];
    column_load(stored, 0, both);
    shape own = shape_of(values);
    vec3 step = position_step(&pace, true, &o.rates, &own, gradient, both);
    values[FIELD_POSITION] -= step.x;
    values[FIELD_POSITION + 1] -= step.y;
    values[FIELD_POSITION + 2] -= step.z;
#pragma unroll
    for (int f = FIELD_LOG_SCALE; f < GEOMETRY_FIELDS; f++)
        values[f] -= adam_step(&pace, geometry_rate(&o.rates, f),
                               gradient[f] + penalty_gradient(&o, f, values[f]), &both[f]);
    column_store(stored, 0, both);
    if (o.noise != 0) {
        vec3 offset = noise_offset(values, noise_draw((uint32_t)gaussian, o.noise_seed), o.noise);
        values[FIELD_POSITION] += offset.x;
        values[FIELD_POSITION + 1] += offset.y;
        values[FIELD_POSITION + 2] += offset.z;
    }
    column_store(model_column(a.view.model, ARRAY_GEOMETRY, gaussian), 0, values);
}

/* Also adds to the statistics. Returns false, and leaves *out, if the gradient is not sound. */
DEVICE bool record_backward(const updating &u, size_t gaussian, const record_gradient &sums,
                            const float (&geometry)[GEOMETRY_FIELDS], gradients *out)
{
    const update_args &a = u.args;
    const optics *view = &u.view;
    moments m = {sums.h, sums.hu, sums.hv, sums.huu, sums.huv, sums.hvv};
    shape own = shape_of(geometry);
    sighting seen = sighting_of(position_of(geometry), view);
    footprint f = footprint_of(&own, &seen, geometry[FIELD_OPACITY_LOGIT], view);
    gradients found;
    geometry_gradient(&own, &seen, &f, &m, view, found.geometry);
    if (!gradient_is_sound(found.geometry, sums.rgb))
        return false;

    record drawn = record_load(a.view.screen.records + gaussian);
    for (int c = 0; c < 3; c++)
        found.rgb[c] = real_keep(drawn.rgb[c] > 0, sums.rgb[c]); /* A clamped colour gets none. */
    *out = found;
    if (a.statistics) {
        column statistics = model_column(a.view.model, ARRAY_STATISTICS, gaussian);
        float gains[STATISTIC_FIELDS];
        statistics_of(&f, &m, sums.abs_h, sums.weight, view, gains);
#pragma unroll
        for (int i = STATISTIC_VIEWS + 1; i < STATISTIC_FIELDS; i++)
            statistics[i] += gains[i];
    }
    return true;
}

/* The fused form, or the one that stores into zeroed arrays. */
template <int DEGREE, bool FUSED>
static __global__ void __launch_bounds__(BLOCK_GAUSSIANS) update(updating u)
{
    const update_args &a = u.args;
    const model_arrays &model = a.view.model;
    size_t gaussian = thread_index();
    if (gaussian >= model.count || step_is_skipped(u.overflowed))
        return;
    record_gradient sums = {};
    if (is_visible(a.view.screen, gaussian)) {
        sums = record_gradient_load(a.view.screen.gradients + gaussian);
        if (a.statistics)
            model_column(model, ARRAY_STATISTICS, gaussian)[STATISTIC_VIEWS] += 1;
    }
    bool moves_anyway = FUSED && a.optimiser.dense_step != 0;
    if (!sums.touched && !moves_anyway)
        return;

    float geometry[GEOMETRY_FIELDS];
    column_load(model_column(model, ARRAY_GEOMETRY, gaussian), 0, geometry);
    gradients by = {};
    bool has_gradient = sums.touched && record_backward(u, gaussian, sums, geometry, &by);
    if (!has_gradient && !moves_anyway)
        return;
    if (FUSED && !moves_anyway && !is_felt(by.geometry[FIELD_OPACITY_LOGIT], by.rgb))
        return;

    adam_pace pace = FUSED ? begin_adam(u, gaussian, geometry) : adam_pace{};
    direction ray = direction_of(position_of(geometry), &u.view);
    float basis[MAX_SH_COEFFICIENTS], by_basis[MAX_SH_COEFFICIENTS], lean[3] = {};
    sh_basis(ray.unit, DEGREE, basis);
#pragma unroll
    for (int k = 0; k < sh_coefficients(DEGREE); k++) {
        float values[3], gradient[3];
        column_load(model_column(model, ARRAY_COLOUR, gaussian), 3 * k, values);
        by_basis[k] = 0;
        for (int c = 0; c < 3; c++) {
            by_basis[k] += by.rgb[c] * values[c];
            gradient[c] = real_keep(has_gradient, by.rgb[c] * basis[k]);
        }
        if (FUSED)
            colour_adam(a, gaussian, k, pace, values, gradient, lean);
        else
            column_store(column_of(a.colour_gradient, model.colour_fields, gaussian), 3 * k,
                         gradient);
    }
    if (DEGREE > 0 && has_gradient) {
        vec3 by_position = sh_position_gradient(&ray, DEGREE, by_basis);
        by.geometry[FIELD_POSITION] += by_position.x;
        by.geometry[FIELD_POSITION + 1] += by_position.y;
        by.geometry[FIELD_POSITION + 2] += by_position.z;
    }
    if (FUSED)
        geometry_adam(a, gaussian, pace, geometry, by.geometry);
    else
        column_store(column_of(a.geometry_gradient, GEOMETRY_FIELDS, gaussian), 0, by.geometry);
}

static __global__ void __launch_bounds__(BLOCK_GAUSSIANS) apply_gradients(updating u)
{
    const update_args &a = u.args;
    const model_arrays &model = a.view.model;
    size_t gaussian = thread_index();
    if (gaussian >= model.count)
        return;
    column by_geometry = column_of(a.geometry_gradient, GEOMETRY_FIELDS, gaussian);
    column by_colour = column_of(a.colour_gradient, model.colour_fields, gaussian);
    if (!a.optimiser.dense_step && !is_felt(by_geometry[FIELD_OPACITY_LOGIT], by_colour))
        return;

    float geometry[GEOMETRY_FIELDS], by[GEOMETRY_FIELDS];
    column_load(model_column(model, ARRAY_GEOMETRY, gaussian), 0, geometry);
    adam_pace pace = begin_adam(u, gaussian, geometry);
    int end = sh_coefficients(a.view.sh_degree);
    float lean[3] = {};
    for (int k = 1; model.lean_harmonics && k < end; k++)
        for (int c = 0; c < 3; c++)
            lean[c] += by_colour[3 * k + c] * by_colour[3 * k + c];
    for (int k = 0; k < end; k++) {
        float values[3], gradient[3];
        column_load(model_column(model, ARRAY_COLOUR, gaussian), 3 * k, values);
        column_load(by_colour, 3 * k, gradient);
        colour_adam(a, gaussian, k, pace, values, gradient, lean);
    }
    column_load(by_geometry, 0, by);
    geometry_adam(a, gaussian, pace, geometry, by);
}

bool cuda_update(struct stream *stream, const void *args, struct error *err)
{
    const update_args &a = *static_cast<const update_args *>(args);
    updating u = {a, optics_of(&a.view.camera), logf(a.optimiser.beta1), logf(a.optimiser.beta2),
                  a.workspace ? a.workspace->lists.overflowed : nullptr};
    void (*const fused[])(updating) = {update<0, true>, update<1, true>, update<2, true>,
                                       update<3, true>};
    void (*const stored[])(updating) = {update<0, false>, update<1, false>, update<2, false>,
                                        update<3, false>};
    dim3 grid = grid_over(a.view.model.count, BLOCK_GAUSSIANS);
    if (a.form == UPDATE_FUSED)
        return launch(stream, "update", fused[a.view.sh_degree], grid, BLOCK_GAUSSIANS, u, err);
    if (a.form == UPDATE_APPLY)
        return launch(stream, "apply_gradients", apply_gradients, grid, BLOCK_GAUSSIANS, u, err);

    size_t field_bytes = (size_t)grid.x * BLOCK_GAUSSIANS * sizeof(float);
    return stream_zero(stream, a.geometry_gradient, GEOMETRY_FIELDS * field_bytes, err) &&
           stream_zero(stream, a.colour_gradient, a.view.model.colour_fields * field_bytes, err) &&
           launch(stream, "store_gradients", stored[a.view.sh_degree], grid, BLOCK_GAUSSIANS, u,
                  err);
}
