/* Judges `update` in its three forms, on the device's own record gradients. */
#include "splat/selftest/trial.h"

#include "splat/kernels/moments.h"

/* The reciprocal root may be off by 0.2%, and 1 - beta^n loses three digits at n = 1. */
#define STEP_RELATIVE 2.5e-3
#define TURN_RELATIVE (16 * FLOAT_ULP) /* Of a vector that a float rotation has turned. */
#define BROKEN_SUMS_EVERY 5

static const struct record_gradient *sums_of(const struct trial *t, size_t gaussian)
{
    return (const struct record_gradient *)t->record_gradients.host + gaussian;
}

/* From sums over u and v to sums over dx and dy, with each first moved by up to `jiggle`. */
static struct exact_sums exact_sums_of(const struct record_gradient *g, struct frame f,
                                       double jiggle, struct random *r)
{
    double moments[] = {g->h, g->hu, g->hv, g->huu, g->huv, g->hvv};
    for (size_t k = 0; k < COUNT_OF(moments); k++)
        moments[k] *= 1 + random_between(r, -jiggle, jiggle);
    double from_u[2] = {1 / f.ux, 0}, from_v[2] = {-f.uy / (f.ux * f.vy), 1 / f.vy};
    struct exact_sums s = {.h = moments[0], .rgb = {g->rgb[0], g->rgb[1], g->rgb[2]}};
    for (int j = 0; j < 2; j++) {
        s.hd[j] = from_u[j] * moments[1] + from_v[j] * moments[2];
        for (int k = 0; k < 2; k++)
            s.hdd[j][k] = from_u[j] * from_u[k] * moments[3] + from_v[j] * from_v[k] * moments[5] +
                          (from_u[j] * from_v[k] + from_v[j] * from_u[k]) * moments[4];
    }
    return s;
}

struct answer {
    struct exact_gaussian gradient;
    double centre_gradient; /* Its length, in units of half the image. */
};

static struct answer answer_for(struct trial *t, size_t i, bool jiggled)
{
    const struct camera *camera = &t->view.camera;
    struct exact_gaussian g = jiggled ? trial_jiggle(t, i) : t->learners[i].value;
    struct exact_splat s = reference_project(&g, camera, t->view.sh_degree);
    struct exact_sums sums =
        exact_sums_of(sums_of(t, i), frame_of(&s), jiggled ? JIGGLE : 0, &t->rig->random);
    return (struct answer){
        reference_project_backward(&g, camera, t->view.sh_degree, &sums),
        hypot((s.conic[0][0] * sums.hd[0] + s.conic[0][1] * sums.hd[1]) * camera->width / 2,
              (s.conic[1][0] * sums.hd[0] + s.conic[1][1] * sums.hd[1]) * camera->height / 2)};
}

/* Position, scale, rotation, opacity, and each channel of the colour. */
enum { GROUPS = 7 };

static int group_of(int field)
{
    if (field >= EXACT_COLOUR)
        return 4 + (field - EXACT_COLOUR) % 3;
    return (field >= FIELD_LOG_SCALE) + (field >= FIELD_ROTATION) + (field >= FIELD_OPACITY_LOGIT);
}

/* A group's fields are mixed by rotations, so each may have the error of the worst. */
static struct answer doubt_of(struct trial *t, size_t i, const struct answer *want)
{
    const struct record_gradient *g = sums_of(t, i);
    struct answer doubt = {.centre_gradient = JIGGLE * want->centre_gradient};
    double worst[GROUPS] = {0};
    for (int n = 0; n < JIGGLES; n++) {
        struct answer moved = answer_for(t, i, true);
        doubt.centre_gradient += fabs(moved.centre_gradient - want->centre_gradient);
        for (int f = 0; f < EXACT_FIELDS; f++) {
            double exact = want->gradient.fields[f];
            double change = fabs(moved.gradient.fields[f] - exact) + JIGGLE * fabs(exact);
            worst[group_of(f)] = fmax(worst[group_of(f)], change);
        }
    }
    worst[group_of(FIELD_OPACITY_LOGIT)] += 4 * FLOAT_ULP * fabsf(g->h); /* 1 - opacity cancels. */
    if (t->view.camera.covered_dilation != t->view.camera.dilation) { /* So do two determinants. */
        worst[group_of(FIELD_LOG_SCALE)] += JIGGLE * fabsf(g->h);
        worst[group_of(FIELD_ROTATION)] += JIGGLE * fabsf(g->h);
    }
    for (int f = 0; f < EXACT_COLOUR + 3 * sh_coefficients(t->view.sh_degree); f++)
        doubt.gradient.fields[f] = worst[group_of(f)] + FLOAT_TINY;
    return doubt;
}

static bool has_usable_sums(const struct trial *t, size_t i)
{
    const struct record_gradient *g = sums_of(t, i);
    return trial_is_visible(t, i) && g->touched && fabsf(g->h + g->huv + g->rgb[1]) < 1e20f;
}

/* One such value would spoil Adam's moments for good, so its Gaussian must get no gradient. */
static void break_some_sums(struct trial *t)
{
    struct record_gradient *all = t->record_gradients.host;
    for (size_t i = 1, n = 0; i < t->recipe.count; i += BROKEN_SUMS_EVERY, n++) {
        float *places[] = {&all[i].h, &all[i].huv, &all[i].rgb[1]};
        const float values[] = {NAN, INFINITY, -1e30f, NAN};
        *places[n % COUNT_OF(places)] = values[n % COUNT_OF(values)];
    }
}

/* What one pass of `update` should add to the statistics. */
struct tally {
    double want[STATISTIC_FIELDS], doubt[STATISTIC_FIELDS];
};

static struct tally tally_of(const struct trial *t, size_t i, const struct answer *want,
                             const struct answer *doubt)
{
    struct tally tally = {.want[STATISTIC_VIEWS] = trial_is_visible(t, i)};
    if (!has_usable_sums(t, i))
        return tally;
    tally.want[STATISTIC_GRADIENT] = want->centre_gradient;
    const struct record *r = (const struct record *)t->records.host + i;
    double conic_trace = ((double)r->ux * r->ux + (double)r->uy * r->uy + (double)r->vy * r->vy) /
                         (LEVEL_PER_LOG / 2);
    tally.want[STATISTIC_ABSOLUTE] = sums_of(t, i)->abs_h * t->recipe.width * sqrt(conic_trace);
    tally.want[STATISTIC_WEIGHT] = sums_of(t, i)->weight / (t->recipe.width * t->recipe.height);
    for (int s = 0; s < STATISTIC_FIELDS; s++)
        tally.doubt[s] = 4 * FLOAT_ULP * tally.want[s] + FLOAT_TINY;
    tally.doubt[STATISTIC_GRADIENT] += doubt->centre_gradient + sqrt(FLOAT_TINY);
    /* The record is itself rounded, and a needle's conic loses digits. */
    tally.doubt[STATISTIC_ABSOLUTE] += 1e-3 * tally.want[STATISTIC_ABSOLUTE];
    return tally;
}

static void judge_statistics(struct trial *t, const struct tally *tallies, double passes)
{
    const float *got = t->arrays[ARRAY_STATISTICS].host;
    for (size_t i = 0; i < padded_count(t->recipe.count); i++)
        for (size_t s = 0; s < STATISTIC_FIELDS; s++)
            rig_compare(t->rig, LABEL("statistic %zu of Gaussian %zu", s, i),
                        got[field_index(STATISTIC_FIELDS, s, i)], passes * tallies[i].want[s],
                        passes ? passes * tallies[i].doubt[s] : 0);
}

static bool is_finite(const struct exact_gaussian *g)
{
    double sum = 0;
    for (int f = 0; f < EXACT_FIELDS; f++)
        sum += g->fields[f];
    return isfinite(sum);
}

static double position_size(const struct exact_gaussian *g)
{
    return fabs(g->fields[0]) + fabs(g->fields[1]) + fabs(g->fields[2]);
}

/* The fused form finds its gradient anew, and any form may turn it to the Gaussian's own axes. So
 * Adam also runs on both ends of its range: `side` is -1, 0 or 1. */
static struct exact_gaussian gradient_at_side(const struct trial *t, size_t i, bool own_axes,
                                              const struct exact_gaussian *doubt, int side)
{
    struct exact_gaussian gradient = trial_gradient(t, i);
    for (int f = own_axes ? FIELD_LOG_SCALE : 0; doubt && f < EXACT_FIELDS; f++)
        if (gradient.fields[f] != 0)
            gradient.fields[f] += side * doubt->fields[f];
    double size = position_size(&gradient);
    if (own_axes && size != 0) {
        double shift = side * (TURN_RELATIVE * size + (doubt ? position_size(doubt) : 0));
        double shifts[3] = {shift, shift, shift};
        reference_turn(&t->learners[i].value, false, shifts);
        for (int f = 0; f < 3; f++)
            gradient.fields[f] += shifts[f];
    }
    return gradient;
}

/* `moves` is false past the count, and for a form that leaves the model. */
static void judge_learner(struct trial *t, const struct update_args *args, size_t i, bool moves,
                          const struct exact_gaussian *gradient_doubt)
{
    static const char *const labels[][3] = {
        [UPDATE_FUSED] = {"fused: field %zu of Gaussian %zu", "fused: mean %zu of Gaussian %zu",
                          "fused: variance %zu of Gaussian %zu"},
        [UPDATE_STORE] = {"store: field %zu of Gaussian %zu", "store: mean %zu of Gaussian %zu",
                          "store: variance %zu of Gaussian %zu"},
        [UPDATE_APPLY] = {"apply: field %zu of Gaussian %zu", "apply: mean %zu of Gaussian %zu",
                          "apply: variance %zu of Gaussian %zu"}};
    struct exact_learner before = t->learners[i], got = trial_learner(t, i);
    if (!is_finite(&before.value))
        return;
    bool own_axes = args->optimiser.rates.position_per_scale != 0;
    struct exact_learner want[3] = {before, before, before};
    for (int side = 0; moves && side < 3; side++) {
        struct exact_gaussian gradient = gradient_at_side(t, i, own_axes, gradient_doubt, side - 1);
        reference_update(&want[side], &gradient, &args->optimiser, t->view.sh_degree);
    }
    rig_compare(t->rig, LABEL("form %zu: updates of Gaussian %zu", args->form, i), got.updates,
                want[1].updates, 0);
    struct exact_gaussian penalty = reference_penalty_gradient(&before.value, &args->optimiser);
    struct exact_gaussian gradient = trial_gradient(t, i);
    double turn_doubt = 0;
    if (own_axes && want[1].updates != before.updates) {
        struct exact_gaussian *turned[] = {&before.value,  &got.value,     &want[0].value,
                                           &want[1].value, &want[2].value, &gradient};
        for (size_t k = 0; k < COUNT_OF(turned); k++)
            reference_turn(&t->learners[i].value, true, turned[k]->fields + FIELD_POSITION);
        turn_doubt = 2 * FLOAT_ULP * position_size(&got.value);
        for (int f = 0; f < 3; f++)
            turn_doubt += TURN_RELATIVE * fabs(got.value.fields[f] - before.value.fields[f]);
    }
    for (size_t f = 0; f < EXACT_COLOUR + (size_t)t->view.model.colour_fields; f++) {
        double value = want[1].value.fields[f], mean = want[1].mean.fields[f];
        double variance = want[1].variance.fields[f], step = fabs(value - before.value.fields[f]);
        /* A mean can cancel, and so can the 1 - opacity in its penalty. */
        double input = fabs(gradient.fields[f]) + 8 * fabs(penalty.fields[f]) +
                       (f == FIELD_OPACITY_LOGIT) * args->optimiser.opacity_penalty;
        double mean_doubt = 4 * FLOAT_ULP * (fabs(before.mean.fields[f]) + input) + FLOAT_TINY;
        double variance_doubt = 4 * FLOAT_ULP * (variance + input * input) + FLOAT_TINY;
        /* Epsilon may stand inside the root or outside it, and before the correction or after. */
        double share = STEP_RELATIVE + mean_doubt / (fabs(mean) + FLOAT_TINY) +
                       2 * EXACT_EPSILON / (sqrt(variance) + EXACT_EPSILON);
        if (before.lean_harmonics && f >= EXACT_COLOUR + 3) { /* From a stored variance. */
            double borrowed = want[1].variance.fields[EXACT_COLOUR + (f - EXACT_COLOUR) % 3];
            share = STEP_RELATIVE + MOMENT_PRECISION +
                    2 * EXACT_EPSILON / (sqrt(borrowed) + EXACT_EPSILON);
        }
        double changed = want[1].updates != before.updates;
        rig_compare(t->rig, LABEL(labels[args->form][0], f, i), got.value.fields[f], value,
                    changed * (step * share + (f < FIELD_LOG_SCALE) * turn_doubt +
                               FLOAT_ULP * fabs(value) +
                               fabs(want[2].value.fields[f] - want[0].value.fields[f])));
        rig_compare(t->rig, LABEL(labels[args->form][1], f, i), got.mean.fields[f], mean,
                    changed * (mean_doubt + MOMENT_PRECISION * fabs(got.mean.fields[f]) +
                               fabs(want[2].mean.fields[f] - mean)));
        rig_compare(t->rig, LABEL(labels[args->form][2], f, i), got.variance.fields[f], variance,
                    changed * (variance_doubt + MOMENT_PRECISION * got.variance.fields[f] +
                               fabs(want[2].variance.fields[f] - variance) +
                               fabs(want[0].variance.fields[f] - variance)));
    }
}

static void run_form(struct trial *t, enum update_form form, bool statistics,
                     const struct exact_gaussian *gradient_doubts)
{
    struct update_args args = trial_update_args(t, form);
    args.statistics = statistics;
    rig_upload(t->rig, t->record_gradients);
    RIG_RUN(t->rig, update, &args);
    trial_download_model(t);
    for (size_t i = 0; i < padded_count(t->recipe.count); i++)
        judge_learner(t, &args, i, i < t->recipe.count && form != UPDATE_STORE,
                      gradient_doubts ? &gradient_doubts[i] : NULL);
}

static void judge_gradients(struct trial *t, struct exact_gaussian *doubts, struct tally *tallies)
{
    for (size_t i = 0; i < padded_count(t->recipe.count); i++) {
        struct answer want = {0}, doubt = {0};
        if (has_usable_sums(t, i)) {
            want = answer_for(t, i, false);
            doubt = doubt_of(t, i, &want);
        }
        doubts[i] = doubt.gradient;
        tallies[i] = tally_of(t, i, &want, &doubt);
        struct exact_gaussian got = trial_gradient(t, i);
        for (size_t f = 0; f < EXACT_FIELDS; f++)
            rig_compare(t->rig, LABEL("gradient %zu of Gaussian %zu", f, i), got.fields[f],
                        want.gradient.fields[f], doubt.gradient.fields[f]);
    }
}

void trial_update(struct trial *t)
{
    struct rig *rig = t->rig;
    struct exact_gaussian *doubts = rig_host(rig, padded_count(t->recipe.count), sizeof *doubts);
    struct tally *tallies = rig_host(rig, padded_count(t->recipe.count), sizeof *tallies);
    if (rig->stopped)
        return;
    if (t->recipe.broken_every)
        break_some_sums(t);
    bool statistics = t->blend.statistics;
    run_form(t, UPDATE_STORE, statistics, NULL);
    rig_download(rig, t->geometry_gradient);
    rig_download(rig, t->colour_gradient);
    judge_gradients(t, doubts, tallies);
    if (rig->verdict.worst > 1)
        return;
    judge_statistics(t, tallies, statistics);
    run_form(t, UPDATE_FUSED, statistics, doubts);
    judge_statistics(t, tallies, 2 * statistics);
    trial_upload_model(t);
    run_form(t, UPDATE_APPLY, statistics, NULL);
    judge_statistics(t, tallies, 0);
}

static void draw_stored_gradients(struct trial *t, double least_log, double most_log)
{
    struct mirror gradients[] = {t->geometry_gradient, t->colour_gradient};
    for (size_t g = 0; g < COUNT_OF(gradients); g++) {
        for (size_t i = 0; i < gradients[g].bytes / sizeof(float); i++)
            ((float *)gradients[g].host)[i] =
                (float)exp(random_between(&t->rig->random, least_log, most_log));
        rig_upload(t->rig, gradients[g]);
    }
}

/* A regulariser or a sum over views may pull far harder on a higher band than on the first. */
void check_foreign_gradients(struct rig *rig, const struct recipe *recipe)
{
    struct trial t;
    trial_open(&t, rig, recipe);
    if (rig->stopped)
        return;
    draw_stored_gradients(&t, -14, 0);
    run_form(&t, UPDATE_APPLY, false, NULL);
}

/* With beta2 at 0.999, a step changes a variance by less than its last bit. */
void check_slow_moments(struct rig *rig, const struct recipe *recipe)
{
    enum { STEPS = 300 };
    struct trial t;
    trial_open(&t, rig, recipe);
    if (rig->stopped)
        return;
    struct update_args args = trial_update_args(&t, UPDATE_APPLY);
    args.optimiser.beta2 = 0.999f;
    args.optimiser.opacity_penalty = args.optimiser.scale_penalty = 0;
    args.optimiser.rates.position_per_scale = 0;
    draw_stored_gradients(&t, -14, -8);
    for (int step = 0; step < STEPS; step++)
        RIG_RUN(rig, update, &args);
    trial_download_model(&t);
    for (size_t i = 0; i < recipe->count; i++) {
        struct exact_learner want = t.learners[i], got = trial_learner(&t, i);
        struct exact_gaussian gradient = trial_gradient(&t, i);
        for (int step = 0; step < STEPS; step++)
            reference_update(&want, &gradient, &args.optimiser, t.view.sh_degree);
        for (size_t f = 0; f < EXACT_COLOUR + (size_t)t.view.model.colour_fields; f++)
            rig_compare(rig, LABEL("variance %zu of Gaussian %zu", f, i), got.variance.fields[f],
                        want.variance.fields[f], 5 * MOMENT_PRECISION * want.variance.fields[f]);
    }
}
