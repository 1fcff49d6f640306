#include "splat/trainer.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "splat/draws.h"

enum { MAX_BATCH_STEPS = 16 };

/* The runner wakes once a batch. Waking takes a core from the kernels, so short steps are grouped.
 */
#define BATCH_SECONDS 0.01
#define LOSS_SMOOTHING 0.1

bool trainer_prepare(struct trainer *t, const struct job_host *host, struct error *err)
{
    const struct strategy *const strategies[] = {[STRATEGY_DEFAULT] = &strategy_default,
                                                 [STRATEGY_CLASSIC] = &strategy_classic,
                                                 [STRATEGY_MCMC] = &strategy_mcmc};
    struct splat_options *options = host->options;
    double started_at = clock_seconds();
    *t = (struct trainer){
        .host = host, .strategy = strategies[options->strategy], .batch_steps = 1, .loss = NAN};
    if (!dataset_open(&t->dataset, host, err))
        return false;
    t->asked = *options;
    struct seeding seeding;
    t->strategy->choose(&t->dataset, DEVICE_CPU, options, &seeding);
    if (!seeds_open(&t->seeds, &t->dataset, &seeding, host, err))
        return false;
    t->view_order = calloc(t->dataset.train_count, sizeof *t->view_order);
    if (!t->view_order)
        return error_set(err, ERR_MEMORY, "no host memory for the order of the views");
    t->run = (struct run){.dataset = &t->dataset,
                          .options = options,
                          .schedule = schedule_by_steps(options->steps),
                          .seed_count = t->seeds.count,
                          .gaussians = t->seeds.count};
    t->prepare_seconds = clock_seconds() - started_at;
    return true;
}

static bool open_photos(struct trainer *t, struct error *err)
{
    const struct dataset *d = &t->dataset;
    size_t most = MAX((size_t)t->run.options->max_gaussians, t->model.count);
    size_t spare =
        model_peak_bytes(&t->model, most) + pipeline_rough_bytes(most, (size_t)d->pixels);
    if (!photo_store_open(&t->photos, &t->site, d, spare, err))
        return false;
    if (t->photos.resident && t->photos.resident_count < d->train_count)
        job_log(t->host, LOG_INFO, "%zu of %zu photographs fit on %s; the others are streamed",
                t->photos.resident_count, d->train_count, device_name(t->site.device));
    return true;
}

bool trainer_open(struct trainer *t, const struct job_devices *devices, struct error *err)
{
    struct splat_options *options = t->run.options;
    double opened_at = clock_seconds();
    struct seeding unused; /* The seeds were made before the device was known. */
    *options = t->asked;
    t->strategy->choose(&t->dataset, device_type(devices->devices[0]), options, &unused);
    t->run.schedule = schedule_by_steps(options->steps);
    if (!site_open(&t->site, devices, err) ||
        !model_open(&t->model, &t->site, &t->seeds, (int)options->sh_degree, err) ||
        !pipeline_open(&t->pipeline, &t->site, err) || !open_photos(t, err) ||
        !scope_add_variable(devices->scope, &t->batches[0].arrival, err) ||
        !scope_add_variable(devices->scope, &t->batches[1].arrival, err) ||
        (options->exposure &&
         !exposures_open(&t->exposures, &t->pipeline, t->dataset.train_count, err)))
        return false;
    seeds_close(&t->seeds);
    job_log(t->host, LOG_INFO, "training %zu Gaussians on %zu views, with the %s kernels on %s",
            t->model.count, t->dataset.train_count, t->site.kernels->name,
            device_name(t->site.device));

    t->batch_ended_at = clock_seconds();
    if (options->time_limit_seconds > 0) /* Time in the queue does not count. */
        t->run.schedule = schedule_by_time(
            t->batch_ended_at, opened_at - t->prepare_seconds + options->time_limit_seconds,
            t->asked.steps, options->steps);
    return true;
}

/* A place in the training views. Each pass visits them all, in an order of its own. */
static size_t next_view(struct trainer *t)
{
    size_t count = t->dataset.train_count, step = (size_t)t->run.schedule.step;
    if (step % count == 0) {
        struct random random =
            draw_for((uint64_t)t->run.options->seed, DRAW_VIEW_ORDER, (int64_t)step);
        for (uint32_t i = 0; i < count; i++) {
            uint32_t other = random_below(&random, i + 1);
            t->view_order[i] = t->view_order[other];
            t->view_order[other] = i;
        }
    }
    return t->view_order[step % count];
}

static struct shot shot_of(const struct trainer *t, size_t view, const struct step_plan *plan)
{
    const struct splat_options *options = t->run.options;
    struct random random = draw_for((uint64_t)options->seed, DRAW_BACKGROUND, t->run.schedule.step);
    float background[3];
    for (int c = 0; c < 3; c++)
        background[c] =
            options->background.random ? (float)random_unit(&random) : options->background.rgb[c];

    const struct photo *photo = &t->dataset.scene.views[view].photo;
    struct sampling sampling = plan->sampling;
    if (MIN(photo->width, photo->height) < 2 * sampling.stride) /* A tiny one among large ones. */
        sampling = EVERY_PIXEL;
    return (struct shot){.camera = dataset_camera(&t->dataset, view, sampling),
                         .target = dataset_target(&t->dataset, view, sampling, background),
                         .sh_degree = plan->sh_degree,
                         .min_transmittance = plan->min_transmittance,
                         .min_alpha = plan->min_alpha};
}

/* Closes a batch and waits for the one before, so that the device always has work queued. */
static bool end_batch(struct trainer *t, struct error *err)
{
    struct batch *closed = &t->batches[t->next_batch], *earlier = &t->batches[!t->next_batch];
    if (!pipeline_fetch_terms(&t->pipeline, &closed->terms, closed->arrival, err) ||
        !scope_wait_variable(t->site.scope, earlier->arrival, err))
        return false;
    closed->steps = t->steps_in_batch;
    t->steps_in_batch = 0;
    t->next_batch = !t->next_batch;
    if (earlier->steps == 0)
        return true;

    /* One measure for every recipe and phase, so that the curve is continuous. */
    double loss = earlier->terms.absolute, now = clock_seconds();
    t->loss = isnan(t->loss) ? loss : t->loss + LOSS_SMOOTHING * (loss - t->loss);
    /* One pause, such as a rebuild, must not pass for the pace. */
    double pace = (now - t->batch_ended_at) / earlier->steps;
    t->step_seconds += 0.25 * (fmin(pace, 2 * t->step_seconds + 1e-3) - t->step_seconds);
    t->batch_ended_at = now;
    double steps = BATCH_SECONDS / (t->step_seconds + 1e-9);
    t->batch_steps = (int)CLAMP(steps, 1, MAX_BATCH_STEPS);
    return true;
}

/* The time that a timed run must leave: for the steps in flight, scoring and writing. */
static double closing_seconds(const struct trainer *t)
{
    const double write_bytes_per_second = 4e8, preview_seconds = 0.04;
    double in_flight = t->batches[!t->next_batch].steps + t->steps_in_batch;
    double renders = (double)MAX(t->dataset.held_out_count, 4);
    double bytes = (double)t->model.count * (14 + 3 * sh_coefficients(t->model.sh_degree)) * 4;
    return (in_flight + renders) * t->step_seconds + bytes / write_bytes_per_second +
           preview_seconds;
}

bool trainer_step(struct trainer *t, struct error *err)
{
    struct schedule *schedule = &t->run.schedule;
    struct step_plan plan;
    t->strategy->plan_step(&t->run, &plan);
    size_t place = next_view(t);
    struct shot shot = shot_of(t, t->dataset.train[place], &plan);
    if (t->run.options->exposure &&
        !exposures_plan(&t->exposures, place, schedule, &plan.lesson, err))
        return false;
    plan.lesson.view_number = (uint32_t)place + 1;
    if (!photo_store_fetch(&t->photos, t->dataset.train[place], &shot, err) ||
        !pipeline_train(&t->pipeline, &t->model, &shot, &plan.lesson, err) ||
        (++t->steps_in_batch >= t->batch_steps && !end_batch(t, err)))
        return false;

    schedule_advance(schedule, clock_seconds() + closing_seconds(t));
    if (!schedule_is_over(schedule) && !t->strategy->refine(&t->run, &t->model, err))
        return false;
    t->run.gaussians = t->model.count;
    return true;
}

void trainer_close(struct trainer *t)
{
    exposures_close(&t->exposures);
    photo_store_close(&t->photos);
    pipeline_close(&t->pipeline);
    model_close(&t->model);
    seeds_close(&t->seeds);
    free(t->view_order);
    dataset_close(&t->dataset);
    *t = (struct trainer){0};
}
