/* The trainer's steps: which views come next, pushing them, and counting them. */
#include "splat/trainer.h"

#include "base/clock.h"
#include "splat/draws.h"

enum { MAX_BATCH_STEPS = 16, MEMORY_WATCH_STEPS = 25 };

/* The runner wakes once a batch. Waking takes a core from the kernels, so short steps are grouped.
 */
#define BATCH_SECONDS 0.01
#define LOSS_SMOOTHING 0.1

/* A place in the training views, for a step of this pass or the next. */
static size_t view_at(struct trainer *t, int64_t step)
{
    int64_t count = (int64_t)t->dataset.train_count, first = step / count * count;
    struct pass *pass = &t->passes[step / count % 2];
    if (pass->end != first + count) {
        struct random random = draw_for((uint64_t)t->run.options->seed, DRAW_VIEW_ORDER, first);
        for (uint32_t i = 0; i < count; i++) {
            uint32_t other = random_below(&random, i + 1);
            pass->order[i] = pass->order[other];
            pass->order[other] = i;
        }
        pass->end = first + count;
    }
    return pass->order[step - first];
}

/* A step may take more than was planned, and another process may take some of a GPU. */
static bool watch_memory(struct trainer *t, struct error *err)
{
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < t->crew.count; i++) {
        const struct site *site = &t->crew.sites[i];
        size_t used = account_used_bytes(site->account), photos = block_bytes(t->photos[i].memory);
        size_t planned =
            model_held_bytes(&t->model, i) + demand_step_bytes(&t->demand, t->model.count);
        size_t resident = photos - MIN(photos, PASSING_SLOTS * t->demand.photo_bytes);
        size_t reach = MIN(used - resident, planned) + device_available_bytes(site->device);
        least = MIN(least, reach);
    }
    if (!crew_take_least(&t->crew, &least, err))
        return false;
    trainer_cap_growth(t, t->model.count, least);
    return true;
}

static void warn_of_cap(struct trainer *t)
{
    size_t cap = (size_t)t->run.options->max_gaussians;
    if (t->memory_capped && !t->warned_of_cap && t->model.count >= cap - cap / 10) {
        t->warned_of_cap = true;
        job_log(t->host, LOG_WARNING,
                "the model stops growing at %zu Gaussians, which is all that fits on %s", cap,
                crew_name(&t->crew).text);
    }
}

static struct shot shot_of(const struct trainer *t, size_t view, int64_t step,
                           const struct step_plan *plan)
{
    const struct splat_options *options = t->run.options;
    struct random random = draw_for((uint64_t)options->seed, DRAW_BACKGROUND, step);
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
    if (!stepper_fetch_loss(&t->stepper, &closed->loss, err) ||
        !scope_wait_variable(t->crew.scope, earlier->loss.arrival, err))
        return false;
    closed->steps = t->steps_in_batch;
    t->steps_in_batch = 0;
    t->next_batch = !t->next_batch;
    if (earlier->steps == 0)
        return true;

    /* One measure for every recipe and phase, so that the curve is continuous. */
    double loss = loss_reading_mean(&earlier->loss), now = clock_seconds();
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

/* Has a later step's photograph decoded meanwhile, if this process is likely to need it. */
static void expect_photo(struct trainer *t, int64_t step)
{
    const struct crew *crew = &t->crew;
    int64_t later =
        step + (int64_t)PHOTOS_AHEAD * (crew->replicated ? cluster_size(crew->cluster) : 1);
    size_t rank = (size_t)later % t->dataset.train_count % crew->ranks;
    const struct site *site = crew->replicated ? crew_site_of(crew, (unsigned)rank) : crew->sites;
    if (site && later < t->run.schedule.steps)
        photo_store_expect(&t->photos[site->place], t->dataset.train[view_at(t, later)]);
}

/* The task of one rank, for the step that `run` has come to. */
static bool plan_task(struct trainer *t, const struct run *run, unsigned rank, struct task *task,
                      struct error *err)
{
    struct step_plan plan;
    t->strategy->plan_step(run, &plan);
    plan.sh_degree = t->sh_degree_in_use = MAX(plan.sh_degree, t->sh_degree_in_use);
    size_t place = view_at(t, run->schedule.step), view = t->dataset.train[place];
    *task = (struct task){shot_of(t, view, run->schedule.step, &plan), plan.lesson};
    task->lesson.view_number = (uint32_t)place + 1;
    task->lesson.occasion =
        (struct occasion){&t->operators, run->schedule.step, (float)run->schedule.progress,
                          (uint32_t)view, (uint32_t)t->model.count};
    const struct site *site = crew_site_of(&t->crew, rank);
    if (site && run->options->exposure)
        exposures_plan(&t->exposures, site->place, place, &run->schedule, &task->lesson);
    return !site || photo_store_fetch(&t->photos[site->place], view, &task->shot, err);
}

/* Replicas' views never straddle two passes, since statistics and exposures go by whole passes. */
static bool plan_tasks(struct trainer *t, struct task *tasks, unsigned *views, struct error *err)
{
    struct run ahead = t->run;
    *views = 1;
    for (unsigned rank = 0; rank < t->crew.ranks; rank++) {
        if (t->crew.replicated && rank > 0) {
            schedule_advance(&ahead.schedule, t->step_ends_at);
            if (schedule_is_over(&ahead.schedule) ||
                (size_t)ahead.schedule.step % t->dataset.train_count == 0)
                break;
            ++*views;
        }
        if (!plan_task(t, &ahead, rank, &tasks[rank], err))
            return false;
    }
    return true;
}

/* Every process goes by the first one's clock. */
static bool read_clock(struct trainer *t, struct error *err)
{
    t->step_ends_at = clock_seconds() - t->run.schedule.held_seconds + closing_seconds(t);
    return !schedule_is_timed(&t->run.schedule) ||
           crew_follow(&t->crew, &t->step_ends_at, sizeof t->step_ends_at, err);
}

bool trainer_push(struct trainer *t, unsigned *views, struct error *err)
{
    struct task tasks[MAX_RANKS];
    /* How many views replicas take depends on the clock, so they read it first. */
    if ((t->run.options->exposure && !exposures_begin_step(&t->exposures, &t->run.schedule, err)) ||
        (t->crew.replicated && !read_clock(t, err)) || !plan_tasks(t, tasks, views, err) ||
        !stepper_train(&t->stepper, tasks, *views, err))
        return false;
    for (unsigned i = 0; i < *views; i++)
        expect_photo(t, t->run.schedule.step + i);
    t->steps_in_batch += (int)*views;
    return (t->steps_in_batch < t->batch_steps || end_batch(t, err)) &&
           (t->crew.replicated || read_clock(t, err));
}

bool trainer_advance(struct trainer *t, struct error *err)
{
    struct schedule *schedule = &t->run.schedule;
    schedule_advance(schedule, t->step_ends_at);
    if ((schedule->step % MEMORY_WATCH_STEPS == 0 && !watch_memory(t, err)) ||
        !(schedule_is_over(schedule) ? model_settle(&t->model, err)
                                     : t->strategy->refine(&t->run, &t->model, err)))
        return false;
    t->run.gaussians = t->model.count;
    warn_of_cap(t);
    return true;
}

bool trainer_step(struct trainer *t, struct error *err)
{
    unsigned views = 0;
    bool ok = trainer_push(t, &views, err);
    while (ok && views--)
        ok = trainer_advance(t, err);
    return ok;
}
