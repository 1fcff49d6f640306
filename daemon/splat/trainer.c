#include "splat/trainer.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "splat/state.h"

bool trainer_prepare(struct trainer *t, const struct job_host *host, struct error *err)
{
    struct splat_options *options = host->options;
    double started_at = clock_seconds();
    *t = (struct trainer){
        .host = host, .strategy = strategy_of(options), .batch_steps = 1, .loss = NAN};
    if (!dataset_open(&t->dataset, host, err))
        return false;
    operators_note_needs(host);
    t->asked = *options;
    struct seeding seeding;
    t->strategy->choose(&t->dataset, DEVICE_CPU, options, &seeding);
    if (options->init[0]) /* Only the user's own limit thins their model. */
        seeding.most = t->asked.max_gaussians ? (size_t)t->asked.max_gaussians : SIZE_MAX;
    if (!start_open(&t->start, &t->dataset, &seeding, host, err))
        return false;
    for (size_t i = 0; i < COUNT_OF(t->passes); i++)
        if (!(t->passes[i].order = calloc(t->dataset.train_count, sizeof *t->passes->order)))
            return error_set(err, ERR_MEMORY, "no host memory for the order of the views");
    t->run = (struct run){.dataset = &t->dataset,
                          .options = options,
                          .schedule = schedule_by_steps(options->steps),
                          .seed_count = t->start.count,
                          .gaussians = t->start.count};
    if (!operators_prepare(&t->operators, host, &t->dataset, err))
        return false;
    t->prepare_seconds = clock_seconds() - started_at - t->dataset.scene.posing_seconds;
    return true;
}

void trainer_cap_growth(struct trainer *t, size_t gaussians, size_t bytes)
{
    size_t room = MAX(demand_room(&t->demand, bytes), gaussians);
    if (room < (size_t)t->run.options->max_gaussians) {
        t->run.options->max_gaussians = (int64_t)room;
        t->memory_capped = true;
    }
}

static bool open_model(struct trainer *t, const struct model_arrays *host, struct error *err)
{
    const struct crew *crew = &t->crew;
    size_t limit = SIZE_MAX;
    for (size_t i = 0; i < crew->count; i++) {
        size_t available = device_available_bytes(crew->sites[i].device);
        limit = MIN(limit, available);
    }
    t->demand =
        demand_of(&t->dataset, t->run.options, device_type(crew->sites->device), crew->ranks);
    t->demand.lean_harmonics = host->lean_harmonics;
    t->demand.threads = device_threads(crew->sites->device);
    /* Every process must come to the same cap. */
    if (!crew_take_least(crew, &t->demand.threads, err) || !crew_take_least(crew, &limit, err) ||
        !demand_check(&t->demand, host->count, limit, err))
        return false;
    trainer_cap_growth(t, host->count, limit);
    return model_open(&t->model, crew, host, err);
}

/* Another machine's seeds may differ in their last bits. */
static bool follow_seeds(const struct trainer *t, const struct model_arrays *host,
                         struct error *err)
{
    size_t shape[] = {host->count, (size_t)host->colour_fields};
    bool ok = crew_check_same(&t->crew, shape, sizeof shape, "number of seeds", err);
    for (int i = 0; ok && i < MODEL_ARRAYS; i++)
        ok = !host->arrays[i] ||
             crew_follow(&t->crew, host->arrays[i], model_array_bytes(host, i), err);
    return ok;
}

static bool begin(struct trainer *t, double ends_at, struct error *err)
{
    struct splat_options *options = t->run.options;
    struct model_arrays host;
    if (t->asked.sh_degree < 0)
        options->sh_degree = MAX(options->sh_degree, t->start.sh_degree);
    options->max_gaussians = MAX(options->max_gaussians, (int64_t)t->start.count);
    bool ok = start_lay_out(&t->start, (int)options->sh_degree, &host, err);
    host.lean_harmonics = t->strategy->lean_harmonics;
    ok = ok && follow_seeds(t, &host, err) && open_model(t, &host, err);
    host_model_free(&host);
    t->sh_degree_in_use = MIN(t->start.sh_degree, t->model.sh_degree);
    if (options->time_limit_seconds > 0)
        t->run.schedule =
            schedule_by_time(clock_seconds(), ends_at, t->asked.steps, options->steps);
    return ok;
}

static bool time_limit_goes_on(const struct trainer *t, const struct state_facts *facts)
{
    return facts->seconds_of_schedule != 0 &&
           (facts->time_limit == 0 || (facts->time_limit == t->asked.time_limit_seconds &&
                                       facts->asked_steps == (double)t->asked.steps));
}

/* `ends_at` is the deadline of a limit that starts now. */
static struct schedule timed_schedule_after(const struct trainer *t,
                                            const struct state_facts *facts, double ends_at)
{
    bool was_timed = facts->seconds_of_schedule != 0, goes_on = time_limit_goes_on(t, facts);
    double now = clock_seconds(), progress = facts->progress;
    if (!goes_on && t->asked.steps && (!was_timed || progress >= 1))
        progress = fmin(facts->step / (double)t->asked.steps, 1);
    /* A new limit is for what is left of the schedule. */
    double deadline = goes_on ? now + facts->seconds_left : ends_at;
    double seconds = goes_on        ? facts->seconds_of_schedule
                     : progress < 1 ? (deadline - now) / (1 - progress)
                                    : 0;
    struct schedule s =
        schedule_by_time(deadline - seconds, deadline, t->asked.steps, t->run.options->steps);
    s.progress = progress;
    return s;
}

static bool resume(struct trainer *t, const struct state *state, double ends_at, struct error *err)
{
    struct splat_options *options = t->run.options;
    const struct state_facts *facts = &state->facts;
    if (!state_check_scene(state->snapshot, &t->dataset.scene, err))
        return false;
    /* What the recipe chose stands, on any device. More steps may earn a larger model. */
    int64_t saved_cap = (int64_t)facts->max_gaussians;
    bool longer = t->asked.steps > (int64_t)facts->planned_steps && !options->time_limit_seconds;
    options->max_gaussians = longer ? MAX(options->max_gaussians, saved_cap) : saved_cap;
    options->sh_degree = (int64_t)facts->sh_degree;
    if (options->time_limit_seconds > 0 && time_limit_goes_on(t, facts))
        options->steps = MAX((int64_t)facts->planned_steps, 1);
    t->memory_capped = facts->memory_capped != 0 && !longer;
    if (!open_model(t, &state->model, err))
        return false;
    t->model.generation = (uint32_t)facts->generation;
    t->sh_degree_in_use = (int)facts->sh_degree_in_use;
    t->loss = facts->loss;
    t->run.seed_count = (size_t)facts->seed_count;
    t->run.broken = (size_t)facts->broken;
    t->run.weighed_at = (int64_t)facts->weighed_at;
    if (options->time_limit_seconds > 0)
        t->run.schedule = timed_schedule_after(t, facts, ends_at);
    schedule_resume(&t->run.schedule, (int64_t)facts->step);
    return true;
}

static bool open_photos(struct trainer *t, struct error *err)
{
    const struct dataset *d = &t->dataset;
    size_t spare = demand_bytes(&t->demand, (size_t)t->run.options->max_gaussians);
    for (size_t i = 0; i < t->crew.count; i++)
        if (!photo_store_open(&t->photos[i], &t->crew.sites[i], d, spare, err))
            return false;
    if (t->photos->resident && t->photos->resident_count < d->train_count)
        job_log(t->host, LOG_INFO, "%zu of %zu photographs fit on %s; the others are streamed",
                t->photos->resident_count, d->train_count, device_name(t->crew.sites->device));
    return true;
}

/* A time limit's choices depend on the machine, so every process takes the first one's. */
static bool choose(struct trainer *t, struct error *err)
{
    struct splat_options *options = t->run.options;
    const struct scene *scene = &t->dataset.scene;
    struct seeding unused; /* The seeds were made before the device was known. */
    *options = t->asked;
    t->strategy->choose(&t->dataset, device_type(t->crew.sites->device), options, &unused);
    bool ok =
        crew_check_same(&t->crew, scene->fingerprint, sizeof scene->fingerprint, "scene", err) &&
        crew_follow(&t->crew, options, sizeof *options, err);
    t->run.schedule = schedule_by_steps(options->steps);
    return ok;
}

/* `saved` is NULL for a new job. */
static bool open_parts(struct trainer *t, const struct job_devices *devices,
                       const struct state *saved, struct error *err)
{
    const struct splat_options *options = t->run.options;
    const struct snapshot *checkpoint = saved ? saved->snapshot : NULL;
    /* Posing and time in the queue do not count towards a limit. */
    double ends_at = clock_seconds() - t->prepare_seconds + options->time_limit_seconds;
    return crew_open(&t->crew, devices, t->asked.parallel, err) && choose(t, err) &&
           (saved ? resume(t, saved, ends_at, err) : begin(t, ends_at, err)) &&
           crew_follow(&t->crew, &t->run.schedule, sizeof t->run.schedule, err) &&
           stepper_open(&t->stepper, &t->model, options->double_buffer, checkpoint, err) &&
           open_photos(t, err) &&
           scope_add_variable(devices->scope, &t->batches[0].loss.arrival, err) &&
           scope_add_variable(devices->scope, &t->batches[1].loss.arrival, err) &&
           (!options->exposure ||
            exposures_open(&t->exposures, &t->stepper, t->dataset.train_count, checkpoint, err)) &&
           operators_open(&t->operators, devices, &t->crew, &t->run.schedule, err);
}

bool trainer_open(struct trainer *t, const struct job_devices *devices, struct error *err)
{
    struct state saved = {0};
    bool ok = (!devices->checkpoint || state_open(devices->checkpoint, &saved, err)) &&
              open_parts(t, devices, devices->checkpoint ? &saved : NULL, err);
    state_close(&saved);
    if (!ok)
        return false;
    start_close(&t->start);
    t->first_step = t->run.schedule.step;
    t->run.gaussians = t->model.count;
    job_log(t->host, LOG_INFO, "training %zu Gaussians on %zu views, with the %s kernels on %s%s",
            t->model.count, t->dataset.train_count, trainer_kernels_name(t),
            crew_name(&t->crew).text,
            t->crew.sharded      ? ", sharded"
            : t->crew.replicated ? ", replicated"
                                 : "");
    t->batch_ended_at = clock_seconds();
    return true;
}

void trainer_close(struct trainer *t)
{
    operators_close(&t->operators);
    exposures_close(&t->exposures);
    for (size_t i = 0; i < t->crew.count; i++)
        photo_store_close(&t->photos[i]);
    stepper_close(&t->stepper);
    model_close(&t->model);
    crew_close(&t->crew);
    start_close(&t->start);
    for (size_t i = 0; i < COUNT_OF(t->passes); i++)
        free(t->passes[i].order);
    dataset_close(&t->dataset);
    *t = (struct trainer){0};
}

bool trainer_leads(const struct trainer *t) { return t->crew.first_rank == 0; }
const char *trainer_kernels_name(const struct trainer *t) { return t->crew.sites->kernels->name; }

bool trainer_count_skipped(struct trainer *t, size_t *steps, struct error *err)
{
    *steps = 0;
    for (size_t i = 0, own; i < t->crew.count; i++, *steps += own)
        if (!pipeline_count_skipped(&t->stepper.pipelines[i], &own, err))
            return false;
    return true;
}
