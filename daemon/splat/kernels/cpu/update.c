/* Record gradients to parameter gradients, and Adam, a block at a time. The fused form keeps one
 * block's gradients on the stack, so that Adam streams through memory field by field. */
#include <math.h>

#include "splat/kernels/cpu/cpu.h"

#include "splat/kernels/harmonics.h"
#include "splat/kernels/optimiser.h"
#include "splat/kernels/statistics.h"

enum { TASK_BLOCKS = 2 };

struct updating {
    struct update_args args;
    float log_beta1, log_beta2;
};

/* One block of each array, and the vectors in it that have a gradient. */
struct block_work {
    size_t first, count;
    float *arrays[MODEL_ARRAYS];
    float *geometry_gradient, *colour_gradient;
    size_t vectors;
    size_t offsets[BLOCK_VECTORS];
    mask moves[BLOCK_VECTORS];
};

FORMULA float *field_at(float *block, int field, size_t at)
{
    return block + (size_t)field * BLOCK_GAUSSIANS + at;
}

FORMULA void field_add(float *block, int field, size_t at, real value)
{
    real_store(field_at(block, field, at), real_load(field_at(block, field, at)) + value);
}

FORMULA void geometry_load(const struct block_work *w, size_t at, real fields[GEOMETRY_FIELDS])
{
    for (int f = 0; f < GEOMETRY_FIELDS; f++)
        fields[f] = real_load(field_at(w->arrays[ARRAY_GEOMETRY], f, at));
}

/* Stores the coefficients' gradients, and returns the position's. */
FORMULA struct vec3 colour_backward(const struct block_work *w, size_t at, int degree,
                                    const struct direction *direction, const real by_rgb[3],
                                    mask moves)
{
    real basis[MAX_SH_COEFFICIENTS], by_basis[MAX_SH_COEFFICIENTS], zero = real_all(0.0f);
    sh_basis(direction->unit, degree, basis);
    for (int k = 0; k < sh_coefficients(degree); k++) {
        by_basis[k] = zero;
        for (int c = 0; c < 3; c++) {
            by_basis[k] += by_rgb[c] * real_load(field_at(w->arrays[ARRAY_COLOUR], 3 * k + c, at));
            real_store(field_at(w->colour_gradient, 3 * k + c, at),
                       real_keep(moves, by_rgb[c] * basis[k]));
        }
    }
    return degree ? sh_position_gradient(direction, degree, by_basis) : vec3_make(zero, zero, zero);
}

/* Returns the lanes with a gradient; if there are none, it may store nothing. */
FORMULA mask vector_backward(const struct update_args *a, const struct camera *camera,
                             const struct block_work *w, size_t at, int degree, mask visible)
{
    const struct record_gradient *sums = a->view.screen.gradients + w->first + at;
    real first[4], second[4], by_rgb[4], rgb[4];
    fields_load(sums->rgb, sizeof *sums, by_rgb);
    mask moves = visible & ((ints)by_rgb[3] != 0);
    if (a->statistics)
        field_add(w->arrays[ARRAY_STATISTICS], STATISTIC_VIEWS, at,
                  real_keep(visible, real_all(1.0f)));
    if (!mask_bits(moves))
        return moves;
    fields_load(&sums->h, sizeof *sums, first);
    fields_load(&sums->huv, sizeof *sums, second);
    struct moments moments = {first[0], first[1], first[2], first[3], second[0], second[1]};

    real fields[GEOMETRY_FIELDS], gradient[GEOMETRY_FIELDS];
    geometry_load(w, at, fields);
    struct shape shape = shape_of(fields);
    struct sighting sighting = sighting_of(position_of(fields), camera);
    struct footprint f = footprint_of(&shape, &sighting, fields[FIELD_OPACITY_LOGIT], camera);
    geometry_gradient(&shape, &sighting, &f, &moments, camera, gradient);
    moves &= gradient_is_sound(gradient, by_rgb);

    fields_load(a->view.screen.records[w->first + at].rgb, sizeof(struct record), rgb);
    for (int c = 0; c < 3; c++)
        by_rgb[c] = real_keep(rgb[c] > 0.0f, by_rgb[c]); /* A clamped colour gets none. */
    struct direction direction = direction_of(position_of(fields), camera);
    struct vec3 by_position = colour_backward(w, at, degree, &direction, by_rgb, moves);
    gradient[FIELD_POSITION] += by_position.x;
    gradient[FIELD_POSITION + 1] += by_position.y;
    gradient[FIELD_POSITION + 2] += by_position.z;
    for (int i = 0; i < GEOMETRY_FIELDS; i++)
        real_store(field_at(w->geometry_gradient, i, at), real_keep(moves, gradient[i]));

    if (a->statistics) {
        real gains[STATISTIC_FIELDS];
        statistics_of(&f, &moments, second[2], second[3], camera, gains);
        for (int i = STATISTIC_VIEWS + 1; i < STATISTIC_FIELDS; i++)
            field_add(w->arrays[ARRAY_STATISTICS], i, at, real_keep(moves, gains[i]));
    }
    /* A record can touch a cell and no pixel of it. Stored gradients would not show that. */
    return moves & ((gradient[FIELD_OPACITY_LOGIT] != 0.0f) | (by_rgb[0] != 0.0f) |
                    (by_rgb[1] != 0.0f) | (by_rgb[2] != 0.0f));
}

FORMULA void block_backward(const struct update_args *a, struct block_work *w, int degree)
{
    const struct camera camera = a->view.camera; /* A copy, which no store can alias. */
    struct block_visibility visible = a->view.screen.visible[w->first / BLOCK_GAUSSIANS];
    for (size_t at = 0; at < w->count; at += LANES) {
        unsigned bits = (unsigned)(visible.words[at / 64] >> at % 64) & ((1u << LANES) - 1);
        if (!bits)
            continue;
        mask moves = vector_backward(a, &camera, w, at, degree, mask_from_bits(bits));
        w->offsets[w->vectors] = at;
        w->moves[w->vectors] = moves;
        w->vectors += mask_bits(moves) != 0;
    }
}

/* Lists the vectors whose stored gradient is not zero. */
static void find_stored_gradients(struct block_work *w)
{
    for (size_t at = 0; at < w->count; at += LANES) {
        mask moves = real_load(field_at(w->geometry_gradient, FIELD_OPACITY_LOGIT, at)) != 0.0f;
        for (int c = 0; c < 3; c++)
            moves |= real_load(field_at(w->colour_gradient, c, at)) != 0.0f;
        w->offsets[w->vectors] = at;
        w->moves[w->vectors] = moves;
        w->vectors += mask_bits(moves) != 0;
    }
}

static void list_every_vector(struct block_work *w)
{
    w->vectors = DIV_UP(w->count, LANES);
    for (size_t i = 0; i < w->vectors; i++) {
        w->offsets[i] = i * LANES;
        w->moves[i] = lane_indices() < (int32_t)(w->count - i * LANES);
    }
}

/* Three arrays' worth of one field. */
struct adam_field {
    float *values, *means, *variances;
    const float *gradients;
};

FORMULA struct adam_field adam_field_of(const struct block_work *w, enum model_array array,
                                        float *gradients, int field)
{
    return (struct adam_field){
        field_at(w->arrays[array], field, 0), field_at(w->arrays[array + 1], field, 0),
        field_at(w->arrays[array + 2], field, 0), field_at(gradients, field, 0)};
}

FORMULA void adam_vector(struct adam_field f, size_t at, const struct adam_pace *pace, real rate,
                         real penalty)
{
    real mean = real_load(f.means + at), variance = real_load(f.variances + at);
    real step = adam_step(pace, real_load(f.gradients + at) + penalty, &mean, &variance);
    real_store(f.means + at, mean);
    real_store(f.variances + at, variance);
    real_store(f.values + at, real_load(f.values + at) - rate * step);
}

static void block_adam(const struct updating *u, const struct block_work *w)
{
    const struct optimiser o = u->args.optimiser;
    struct adam_pace paces[BLOCK_VECTORS];
    real position_rates[BLOCK_VECTORS];
    size_t vectors = w->vectors;
    for (size_t i = 0; i < vectors; i++) {
        size_t at = w->offsets[i];
        field_add(w->arrays[ARRAY_UPDATES], 0, at, real_keep(w->moves[i], real_all(1.0f)));
        real updates =
            o.dense_step ? real_all((float)o.dense_step) : real_load(w->arrays[ARRAY_UPDATES] + at);
        real fields[GEOMETRY_FIELDS];
        geometry_load(w, at, fields);
        real longest = longest_axis_of(fields);
        paces[i] = adam_pace_of(w->moves[i], updates, longest, &o, u->log_beta1, u->log_beta2);
        position_rates[i] = o.rates.position + o.rates.position_per_scale * longest;
    }
    for (int f = 0; f < GEOMETRY_FIELDS; f++) {
        struct adam_field field = adam_field_of(w, ARRAY_GEOMETRY, w->geometry_gradient, f);
        real rate = real_all(geometry_rate(&o.rates, f));
        for (size_t i = 0; i < vectors; i++)
            adam_vector(field, w->offsets[i], &paces[i],
                        f < FIELD_LOG_SCALE ? position_rates[i] : rate,
                        penalty_gradient(&o, f, real_load(field.values + w->offsets[i])));
    }
    int colour_fields = 3 * sh_coefficients(u->args.view.sh_degree);
    for (int f = 0; f < colour_fields; f++) {
        struct adam_field field = adam_field_of(w, ARRAY_COLOUR, w->colour_gradient, f);
        real rate = real_all(f < 3 ? o.rates.colour : o.rates.sh_rest);
        for (size_t i = 0; i < vectors; i++)
            adam_vector(field, w->offsets[i], &paces[i], rate, real_all(-0.0f));
    }
}

static void block_noise(const struct optimiser *o, const struct block_work *w)
{
    for (size_t i = 0; i < w->vectors; i++) {
        size_t at = w->offsets[i];
        real fields[GEOMETRY_FIELDS];
        geometry_load(w, at, fields);
        uints gaussians = (uints)lane_indices() + (uint32_t)(w->first + at);
        struct vec3 normal = noise_draw(gaussians, o->noise_seed);
        struct vec3 offset = noise_offset(fields, normal, o->noise);
        field_add(w->arrays[ARRAY_GEOMETRY], FIELD_POSITION, at, real_keep(w->moves[i], offset.x));
        field_add(w->arrays[ARRAY_GEOMETRY], FIELD_POSITION + 1, at,
                  real_keep(w->moves[i], offset.y));
        field_add(w->arrays[ARRAY_GEOMETRY], FIELD_POSITION + 2, at,
                  real_keep(w->moves[i], offset.z));
    }
}

static void update_block(const struct updating *u, size_t block)
{
    _Alignas(real) float geometry_gradient[GEOMETRY_FIELDS * BLOCK_GAUSSIANS];
    _Alignas(real) float colour_gradient[MAX_COLOUR_FIELDS * BLOCK_GAUSSIANS];
    const struct update_args *a = &u->args;
    const struct model_arrays *model = &a->view.model;
    bool fused = a->form == UPDATE_FUSED, dense = a->optimiser.dense_step != 0;
    int degree = a->view.sh_degree;

    struct block_work w;
    w.first = block * BLOCK_GAUSSIANS;
    w.count = MIN(model->count - w.first, BLOCK_GAUSSIANS);
    w.vectors = 0;
    for (int i = 0; i < MODEL_ARRAYS; i++)
        w.arrays[i] = model->arrays[i] + w.first * array_fields(i, model->colour_fields);
    w.geometry_gradient =
        fused ? geometry_gradient : a->geometry_gradient + w.first * GEOMETRY_FIELDS;
    w.colour_gradient =
        fused ? colour_gradient : a->colour_gradient + w.first * model->colour_fields;

    if (a->form == UPDATE_STORE || (fused && dense)) {
        size_t fields = fused ? 3 * sh_coefficients(degree) : model->colour_fields;
        memset(w.geometry_gradient, 0, sizeof geometry_gradient);
        memset(w.colour_gradient, 0, fields * BLOCK_GAUSSIANS * sizeof(float));
    }
    if (a->form == UPDATE_APPLY)
        find_stored_gradients(&w);
    else if (degree == 0) /* Constant degrees unroll. */
        block_backward(a, &w, 0);
    else if (degree == 1)
        block_backward(a, &w, 1);
    else if (degree == 2)
        block_backward(a, &w, 2);
    else
        block_backward(a, &w, 3);
    if (dense)
        list_every_vector(&w);
    if (a->form == UPDATE_STORE || w.vectors == 0)
        return;
    block_adam(u, &w);
    if (a->optimiser.noise != 0)
        block_noise(&a->optimiser, &w);
}

static void update_task(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct updating *u = context;
    size_t end = MIN((task + 1) * TASK_BLOCKS, block_count(u->args.view.model.count));
    for (size_t block = task * TASK_BLOCKS; block < end; block++)
        update_block(u, block);
}

bool cpu_update(struct stream *stream, const void *args, struct error *err)
{
    (void)err;
    struct updating u = {.args = *(const struct update_args *)args};
    const struct optimiser *o = &u.args.optimiser;
    u.log_beta1 = logf(o->beta1);
    u.log_beta2 = logf(o->beta2);
    size_t tasks = DIV_UP(block_count(u.args.view.model.count), TASK_BLOCKS);
    team_run(stream_team(stream), tasks, update_task, &u);
    struct workspace *w = u.args.workspace;
    if (w && u.args.form != UPDATE_APPLY) {
        size_t coefficients = (size_t)sh_coefficients(u.args.view.sh_degree);
        w->done.visible_coefficients += w->last_visible * coefficients;
        w->done.touched_coefficients += w->last_touched * coefficients;
    }
    return true;
}
