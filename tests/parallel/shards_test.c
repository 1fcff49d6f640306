/* A sharded model against the same model on one device: gradients, renders and rebuilds. */
#include <math.h>

#include "splat/state.h"
#include "tests/parallel/venture.h"

#define ASKED "\"steps\": 60, \"sh_degree\": 2, \"max_gaussians\": 900, \"exposure\": true"

/* It has moments for every field, whose room the gradients take. */
#define ASKED_OF_MCMC                                                                              \
    ASKED ", \"strategy\": \"mcmc\", \"densify_from_iter\": 5, \"densification_interval\": 3"

/* Sums in another order, and positions that are rounded from another origin. */
#define TOLERANCE 1e-4

struct view_case {
    struct sampling sampling;
    bool exposure, narrow_window;
};

/* With a stride of 5 there are three bands, so one of four spans is empty. */
static const struct view_case cases[] = {{{1, 1, 0, 0}, false, false},
                                         {{2, 1, 1, 1}, true, false},
                                         {{5, 1, 3, 2}, false, false},
                                         {{1, 1, 0, 0}, false, true}};

static struct task task_of(struct venture *v, size_t place, const struct view_case *c)
{
    struct trainer *t = v->trainer;
    struct model_arrays part = model_arrays(&t->model, place);
    struct task task = {
        .shot = {.camera = dataset_camera(&t->dataset, 1, c->sampling),
                 .target = dataset_target(&t->dataset, 1, c->sampling, (float[]){0.2f, 0.5f, 0.9f}),
                 .sh_degree = 2,
                 /* A GPU skips the fringes beyond an edge by its tiles, which move with a span. */
                 .min_alpha = SIMULATED ? 0 : 0.02f},
        .lesson = {0.3f, 1.5f, 0.6f, c->narrow_window, .statistics = true,
                   .stored = {part.arrays[ARRAY_GEOMETRY_MOMENTS],
                              part.arrays[ARRAY_COLOUR_MOMENTS], part.arrays[ARRAY_STATISTICS],
                              t->model.parts[place].variable}}};
    if (c->exposure)
        exposures_plan(&t->exposures, place, 1, &t->run.schedule, &task.lesson);
    return task;
}

/* Takes one step that stores its gradients where Adam's moments are, and saves the result. */
static bool take_gradients(struct test *t, struct device_settings devices,
                           const struct snapshot *from, const struct view_case *c,
                           struct snapshot *out, struct loss_terms *terms)
{
    struct venture v;
    struct task tasks[4];
    bool ok = venture_open(t, &v, devices, ASKED_OF_MCMC, from);
    for (int field = 0; ok && field < STATISTIC_FIELDS; field++)
        ok = model_clamp(&v.trainer->model, ARRAY_STATISTICS, field, 0, 0, &v.err);
    for (size_t i = 0; ok && i < v.station.devices.count; i++) {
        tasks[i] = task_of(&v, i, c);
        ok = photo_store_fetch(&v.trainer->photos[i], 1, &tasks[i].shot, &v.err);
    }
    ok = ok && stepper_train(&v.trainer->stepper, tasks, 1, &v.err) &&
         stepper_score(&v.trainer->stepper, &tasks->shot, terms, &v.err) &&
         splat_job_kind.save(v.trainer, out, &v.err);
    return venture_close(t, &v, ok);
}

/* The worst field's error, as a share of its length over the model. */
static double worst_error(const struct model_arrays *got, const struct model_arrays *wanted,
                          int array)
{
    size_t fields = array_fields(wanted, array);
    double worst = 0;
    for (size_t field = 0; field < fields; field++) {
        double error = 0, length = 0;
        for (size_t i = 0; i < wanted->count; i++) {
            size_t at = field_index(fields, field, i);
            error += pow(got->arrays[array][at] - wanted->arrays[array][at], 2);
            length += pow(wanted->arrays[array][at], 2);
        }
        double share = sqrt(error / length); /* NaN for a field with no gradient at all. */
        worst = share <= worst || isnan(worst) ? worst : share;
    }
    return worst;
}

static void expect_close(struct test *t, const struct snapshot *got, const struct snapshot *wanted,
                         size_t devices)
{
    const int arrays[] = {ARRAY_GEOMETRY_MOMENTS, ARRAY_COLOUR_MOMENTS, ARRAY_STATISTICS};
    struct state a, b;
    struct error err;
    REQUIRE(t, state_open(got, &a, &err) && state_open(wanted, &b, &err));
    REQUIRE(t, b.model.count > (size_t)4 * BLOCK_GAUSSIANS);
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        double error = worst_error(&a.model, &b.model, arrays[i]);
        CHECK_THAT(t, error <= TOLERANCE, "array %d is off by %g on %zu devices", arrays[i], error,
                   devices);
    }
    const struct exposure *ours = snapshot_find(got, "exposures")->data;
    const struct exposure *theirs = snapshot_find(wanted, "exposures")->data;
    CHECK(t, ours[1].updates == theirs[1].updates &&
                 fabsf(ours[1].mean[0][3] - theirs[1].mean[0][3]) <= 1e-6f);
}

TEST(the_sharded_gradient_and_score_equal_those_of_one_device)
{
    struct snapshot trained = {0};
    bool ok = venture_write_scene(t, 44, 60, 4) &&
              venture_advance(t, ONE_CPU, ASKED_OF_MCMC, 41, &trained);
    for (size_t i = 0; ok && i < COUNT_OF(cases); i++) {
        struct snapshot wanted = {0};
        struct loss_terms whole, terms;
        ok = take_gradients(t, station_devices(1), &trained, &cases[i], &wanted, &whole);
        for (size_t devices = 2; ok && devices <= 4; devices++) {
            struct snapshot got = {0};
            if (SIMULATED && devices != i % 3 + 2)
                continue;
            if ((ok = take_gradients(t, station_devices(devices), &trained, &cases[i], &got,
                                     &terms)))
                expect_close(t, &got, &wanted, devices);
            CHECK(t, ok && fabs(terms.squared / whole.squared - 1) < 1e-3 &&
                         fabs(terms.ssim - whole.ssim) < 1e-3);
            snapshot_close(&got);
        }
        snapshot_close(&wanted);
    }
    snapshot_close(&trained);
}

TEST(a_sharded_step_gives_the_same_bytes_on_any_number_of_threads)
{
    struct snapshot few = {0}, many = {0};
    if (SIMULATED)
        SKIP(t, "it is about CPU devices");
    struct device_settings threaded = station_devices(3);
    threaded.cpu_threads = 7;
    CHECK(t, venture_write_scene(t, 44, 60, 4) &&
                 venture_advance(t, station_devices(3), ASKED, 30, &few) &&
                 venture_advance(t, threaded, ASKED, 30, &many) &&
                 snapshots_are_equal(&few, &many));
    snapshot_close(&few);
    snapshot_close(&many);
}

/* The same seed gives the same changes, whatever the devices. */
static bool change_at_random(struct venture *v, struct random random, size_t count)
{
    enum { MOST = 1200 };
    struct model *model = &v->trainer->model;
    uint32_t sources[MOST];
    struct geometry_edit edits[MOST];
    struct model_change change = {sources, count, edits, 0};
    for (uint32_t i = 0; i < count; i++) {
        sources[i] = random_below(&random, (uint32_t)model->count) |
                     (random_below(&random, 3) ? 0 : SOURCE_FRESH);
        if (random_below(&random, 4) == 0)
            edits[change.edit_count++] = (struct geometry_edit){i, {(float)i, 1, 2}};
    }
    if (!model_rebuild(model, &change, &v->err) ||
        !model_clamp(model, ARRAY_COLOUR, 1, -0.1f, 0.1f, &v->err))
        return false;
    for (size_t i = 1; i < v->station.devices.count; i++)
        if (model->crew->sharded && model->parts[0].count - model->parts[i].count > BLOCK_GAUSSIANS)
            return error_set(&v->err, ERR_DEVICE, "the shards are uneven");
    return true;
}

TEST(rebuilding_shards_or_replicas_gives_the_model_that_one_device_gets)
{
    const size_t counts[] = {1200, 1024, 129, 700, 3, 513, 0};
    struct snapshot trained = {0}, wanted[COUNT_OF(counts)] = {0};
    bool ok = venture_write_scene(t, 24, 18, 4) && venture_advance(t, ONE_CPU, ASKED, 9, &trained);
    for (size_t trial = 1; ok && trial <= 5; trial += SIMULATED ? 2 : 1) {
        struct venture v;
        ok = trial < 5 ? venture_open(t, &v, station_devices(trial), ASKED, &trained)
                       : venture_open(t, &v, station_devices(2),
                                      ASKED ", \"parallel\": \"replicate\"", &trained);
        for (size_t i = 0; ok && i < COUNT_OF(counts); i++) {
            struct snapshot got = {0};
            ok = change_at_random(&v, random_at(t->random.state, i, 0), counts[i]) &&
                 splat_job_kind.save(v.trainer, trial == 1 ? &wanted[i] : &got, &v.err);
            CHECK_THAT(t, !ok || trial == 1 || snapshots_are_equal(&got, &wanted[i]),
                       "trial %zu, %zu Gaussians", trial, counts[i]);
            snapshot_close(&got);
        }
        venture_close(t, &v,
                      ok && venture_train(&v, v.progress.step + 2)); /* With nothing to draw. */
    }
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        snapshot_close(&wanted[i]);
    snapshot_close(&trained);
}
