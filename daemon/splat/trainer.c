#include "splat/trainer.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "splat/draws.h"
#include "splat/state.h"

enum { MAX_BATCH_STEPS = 16, MEMORY_WATCH_STEPS = 25 };

/* The runner wakes once a batch. Waking takes a core from the kernels, so short steps are grouped.
 */
#define BATCH_SECONDS 0.01
#define LOSS_SMOOTHING 0.1

bool trainer_prepare(struct trainer *t, const struct job_host *host, struct error *err)
{
    struct splat_options *options = host->options;
    double started_at = clock_seconds();
    *t = (struct trainer){
        .host = host, .strategy = strategy_of(options), .batch_steps = 1, .loss = NAN};
    if (!dataset_open(&t->dataset, host, err))
        return false;
    t->asked = *options;
    struct seeding seeding;
    t->strategy->choose(&t->dataset, DEVICE_CPU, options, &seeding);
    if (options->init[0]) /* Only the user's own limit thins their model. */
        seeding.most = t->asked.max_gaussians ? (size_t)t->asked.max_gaussians : SIZE_MAX;
    if (!start_open(&t->start, &t->dataset, &seeding, host, err))
        return false;
    t->view_order = calloc(t->dataset.train_count, sizeof *t->view_order);
    if (!t->view_order)
        return error_set(err, ERR_MEMORY, "no host memory for the order of the views");
    t->run = (struct run){.dataset = &t->dataset,
                          .options = options,
                          .schedule = schedule_by_steps(options->steps),
                          .seed_count = t->start.count,
                          .gaussians = t->start.count};
    t->prepare_seconds = clock_seconds() - started_at;
    return true;
}

/* Each pass visits all training views, in an order of its own. */
static void shuffle_views(struct trainer *t)
{
    int64_t count = (int64_t)t->dataset.train_count, first = t->run.schedule.step / count * count;
    struct random random = draw_for((uint64_t)t->run.options->seed, DRAW_VIEW_ORDER, first);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t other = random_below(&random, i + 1);
        t->view_order[i] = t->view_order[other];
        t->view_order[other] = i;
    }
}

/* A place in the training views. */
static size_t next_view(struct trainer *t)
{
    size_t place = (size_t)t->run.schedule.step % t->dataset.train_count;
    if (place == 0)
        shuffle_views(t);
    return t->view_order[place];
}

/* Growth stops at what fits in so many bytes. */
static void cap_growth(struct trainer *t, size_t gaussians, size_t bytes)
{
    size_t room = MAX(demand_room(&t->demand, bytes), gaussians);
    if (room < (size_t)t->run.options->max_gaussians) {
        t->run.options->max_gaussians = (int64_t)room;
        t->memory_capped = true;
    }
}

/* A step may take more than was planned, and another process may take some of a GPU. */
static void watch_memory(struct trainer *t)
{
    size_t used = account_used_bytes(t->site.account), photos = block_bytes(t->photos.memory);
    size_t planned = model_held_bytes(&t->model) + demand_step_bytes(&t->demand, t->model.count);
    size_t resident = photos - MIN(photos, PASSING_SLOTS * t->demand.photo_bytes);
    size_t ours = MIN(used - resident, planned);
    cap_growth(t, t->model.count, ours + device_available_bytes(t->site.device));
}

static void warn_of_cap(struct trainer *t)
{
    size_t cap = (size_t)t->run.options->max_gaussians;
    if (t->memory_capped && !t->warned_of_cap && t->model.count >= cap - cap / 10) {
        t->warned_of_cap = true;
        job_log(t->host, LOG_WARNING,
                "the model stops growing at %zu Gaussians, which is all that fits on %s", cap,
                device_name(t->site.device));
    }
}

static bool open_model(struct trainer *t, const struct model_arrays *host, struct error *err)
{
    size_t limit = device_available_bytes(t->site.device);
    t->demand = demand_of(&t->dataset, t->run.options, device_type(t->site.device), 1);
    if (!demand_check(&t->demand, host->count, limit, err))
        return false;
    cap_growth(t, host->count, limit);
    return model_open(&t->model, &t->site, host, err);
}

static bool begin(struct trainer *t, double opened_at, struct error *err)
{
    struct splat_options *options = t->run.options;
    struct model_arrays host;
    if (t->asked.sh_degree < 0)
        options->sh_degree = MAX(options->sh_degree, t->start.sh_degree);
    options->max_gaussians = MAX(options->max_gaussians, (int64_t)t->start.count);
    bool ok =
        start_lay_out(&t->start, (int)options->sh_degree, &host, err) && open_model(t, &host, err);
    host_model_free(&host);
    t->sh_degree_in_use = MIN(t->start.sh_degree, t->model.sh_degree);
    if (options->time_limit_seconds > 0) /* Time in the queue does not count. */
        t->run.schedule = schedule_by_time(
            clock_seconds(), opened_at - t->prepare_seconds + options->time_limit_seconds,
            t->asked.steps, options->steps);
    return ok;
}

static void resume_schedule(struct trainer *t, const struct state_facts *facts)
{
    struct schedule *s = &t->run.schedule;
    const struct splat_options *options = t->run.options;
    if (options->time_limit_seconds > 0) {
        double deadline = clock_seconds() + facts->seconds_left;
        *s = schedule_by_time(deadline - facts->seconds_of_schedule, deadline, t->asked.steps,
                              options->steps);
        s->progress = facts->progress;
    }
    schedule_resume(s, (int64_t)facts->step);
}

static bool resume(struct trainer *t, const struct snapshot *checkpoint, struct error *err)
{
    struct splat_options *options = t->run.options;
    struct state state;
    const struct state_facts *facts = &state.facts;
    if (!state_read(checkpoint, &state, err) ||
        !state_check_scene(checkpoint, &t->dataset.scene, err))
        return false;
    /* What the recipe chose stands, on any device. More steps may earn a larger model. */
    int64_t saved_cap = (int64_t)facts->max_gaussians;
    bool longer = t->asked.steps > (int64_t)facts->planned_steps && !options->time_limit_seconds;
    options->max_gaussians = longer ? MAX(options->max_gaussians, saved_cap) : saved_cap;
    options->sh_degree = (int64_t)facts->sh_degree;
    t->memory_capped = facts->memory_capped != 0 && !longer;
    if (!open_model(t, &state.model, err))
        return false;
    t->model.generation = (uint32_t)facts->generation;
    t->sh_degree_in_use = (int)facts->sh_degree_in_use;
    t->loss = facts->loss;
    t->run.seed_count = (size_t)facts->seed_count;
    t->run.broken = (size_t)facts->broken;
    t->run.weighed_at = (int64_t)facts->weighed_at;
    resume_schedule(t, facts);
    shuffle_views(t);
    return true;
}

static bool open_photos(struct trainer *t, struct error *err)
{
    const struct dataset *d = &t->dataset;
    size_t spare = demand_bytes(&t->demand, (size_t)t->run.options->max_gaussians);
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
    const struct snapshot *checkpoint = devices->checkpoint;
    double opened_at = clock_seconds();
    struct seeding unused; /* The seeds were made before the device was known. */
    *options = t->asked;
    t->strategy->choose(&t->dataset, device_type(devices->devices[0]), options, &unused);
    t->run.schedule = schedule_by_steps(options->steps);
    if (!site_open(&t->site, devices, err) ||
        !(checkpoint ? resume(t, checkpoint, err) : begin(t, opened_at, err)) ||
        !pipeline_open(&t->pipeline, &t->site, err) || !open_photos(t, err) ||
        !scope_add_variable(devices->scope, &t->batches[0].arrival, err) ||
        !scope_add_variable(devices->scope, &t->batches[1].arrival, err) ||
        (options->exposure &&
         !exposures_open(&t->exposures, &t->pipeline, t->dataset.train_count, checkpoint, err)))
        return false;
    start_close(&t->start);
    t->run.gaussians = t->model.count;
    job_log(t->host, LOG_INFO, "training %zu Gaussians on %zu views, with the %s kernels on %s",
            t->model.count, t->dataset.train_count, t->site.kernels->name,
            device_name(t->site.device));
    t->batch_ended_at = clock_seconds();
    return true;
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
    plan.sh_degree = t->sh_degree_in_use = MAX(plan.sh_degree, t->sh_degree_in_use);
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
    if (schedule->step % MEMORY_WATCH_STEPS == 0)
        watch_memory(t);
    if (!schedule_is_over(schedule) && !t->strategy->refine(&t->run, &t->model, err))
        return false;
    t->run.gaussians = t->model.count;
    warn_of_cap(t);
    return true;
}

void trainer_close(struct trainer *t)
{
    exposures_close(&t->exposures);
    photo_store_close(&t->photos);
    pipeline_close(&t->pipeline);
    model_close(&t->model);
    start_close(&t->start);
    free(t->view_order);
    dataset_close(&t->dataset);
    *t = (struct trainer){0};
}

bool trainer_leads(const struct trainer *t) { return t != NULL; }
const char *trainer_kernels_name(const struct trainer *t) { return t->site.kernels->name; }

bool trainer_count_skipped(struct trainer *t, size_t *steps, struct error *err)
{
    return pipeline_count_skipped(&t->pipeline, steps, err);
}
