/* Who loads, and who gets devices. Whoever changes something calls queue_dispatch on the spot.
 * Users take turns, and each user's jobs go by priority and then by age. A job takes all its
 * devices in one move, so no two can wait on each other, and the jobs behind it leave alone the
 * devices that it could use, so it cannot starve. */
#include "jobs/job.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "proto/json.h"
#include "runtime/thread.h"

enum {
    SPARE_RUNNERS = 4,   /* Beyond two a device, for jobs whose loading is no longer wanted. */
    LOOK_AHEAD = 256,    /* Jobs that one pass considers. */
    SUSPECT_CRASHES = 2, /* From here on a job runs alone, so that no other shares its blame. */
};

static const double CROWDED_POLL_SECONDS = 1;

static device_set device_bit(size_t index) { return (device_set)1 << index; }
static size_t set_size(device_set set) { return (size_t)__builtin_popcountll(set); }

static struct device *device_at(const struct queue *queue, size_t index)
{
    return queue->settings.devices->devices[index];
}

/* Those of one type whose entry in `bytes` is enough for the job. */
static device_set roomy(const struct job *job, enum device_type type, const size_t *bytes)
{
    size_t least = job->demand.least_bytes[type];
    device_set set = 0;
    for (size_t i = 0; least != SIZE_MAX && i < job->queue->settings.devices->count; i++)
        if (device_type(device_at(job->queue, i)) == type && bytes[i] >= MAX(least, 1))
            set |= device_bit(i);
    return set;
}

/* Every device that the job could use, if it were free and no other program were on it. */
static device_set suitable(const struct job *job, enum device_type type)
{
    device_set set = roomy(job, type, job->queue->limit_bytes);
    return set_size(set) >= job->demand.device_count ? set : 0;
}

static device_set usable(const struct job *job, enum device_type type)
{
    return suitable(job, type) & roomy(job, type, job->queue->crowded_bytes);
}

static bool can_ever_run(const struct job *job)
{
    return job->kind && !job_only_shows(job) &&
           (suitable(job, DEVICE_CUDA) | suitable(job, DEVICE_CPU));
}

/* GPUs come first. */
static device_set choose(const struct job *job, device_set free_devices)
{
    for (int type = DEVICE_TYPES - 1; type >= 0; type--) {
        device_set set = usable(job, type) & free_devices;
        while (set_size(set) > job->demand.device_count)
            set &= ~device_bit(63 - (size_t)__builtin_clzll(set));
        if (set_size(set) == job->demand.device_count)
            return set;
    }
    return 0;
}

static device_set find_free(const struct queue *queue)
{
    device_set set = 0;
    for (size_t i = 0; i < queue->settings.devices->count; i++)
        if (!queue->holders[i])
            set |= device_bit(i);
    return set;
}

static void grant(struct job *job, device_set devices)
{
    struct queue *queue = job->queue;
    job->devices = devices;
    for (size_t i = 0; i < MAX_DEVICES; i++)
        if (devices & device_bit(i))
            queue->holders[i] = job;
    job->user->last_turn = ++queue->turn;
    pthread_cond_broadcast(&queue->changed);
}

void job_release_devices(struct job *job)
{
    for (size_t i = 0; i < MAX_DEVICES; i++)
        if (job->devices & device_bit(i))
            job->queue->holders[i] = NULL;
    job->devices = 0;
}

void job_dismiss_runner(struct job *job)
{
    if (!job->has_runner)
        return;
    job->is_dismissed = true;
    job->is_at_work = false;
    job->stage = STAGE_WAITING;
    atomic_store(&job->cancelled, true);
    job_release_devices(job);
    job_touch(job);
    pthread_cond_broadcast(&job->queue->changed);
}

static void start_runner(struct job *job)
{
    struct queue *queue = job->queue;
    struct error err;
    atomic_store(&job->cancelled, false);
    if (!thread_start(&(pthread_t){0}, "runner", runner_run, job, &err)) {
        job_stop_as(job, JOB_PAUSED, err.text);
        return;
    }
    job->holds++;
    job->has_runner = job->is_at_work = true;
    job->stage = STAGE_LOADING;
    TAILQ_INSERT_TAIL(&queue->runners, job, runner_link);
    queue->runner_count++;
    job_touch(job);
    job_announce(job);
}

struct pass {
    struct queue *queue;
    uint64_t turn;
    device_set free_devices;
    bool has_loader; /* A job further ahead has yet to finish loading. */
    bool may_start;
    bool lacks_runner;
};

static struct job *pass_next(struct pass *pass)
{
    struct user *next = NULL;
    for (struct user *user = pass->queue->users; user; user = user->next) {
        while (user->cursor && user->cursor->devices) /* About to run. */
            user->cursor = TAILQ_NEXT(user->cursor, line_link);
        if (user->cursor && (!next || user->planned_turn < next->planned_turn))
            next = user;
    }
    if (!next)
        return NULL;
    struct job *job = next->cursor;
    next->cursor = TAILQ_NEXT(job, line_link);
    next->planned_turn = ++pass->turn;
    return job;
}

static bool is_suspect(const struct job *job) { return job->crashes >= SUSPECT_CRASHES; }

/* Returns whether the job has a runner, or will have as soon as its last one has left. */
static bool pass_load(struct pass *pass, struct job *job)
{
    struct queue *queue = pass->queue;
    if (job->has_runner)
        return true;
    if (is_suspect(job) && queue->runner_count > 0)
        pass->may_start = false;
    if (pass->may_start &&
        queue->runner_count >= 2 * queue->settings.devices->count + SPARE_RUNNERS) {
        pass->lacks_runner = true;
        pass->may_start = false;
    }
    if (!pass->may_start)
        return false;
    start_runner(job);
    pass->may_start = !is_suspect(job);
    return job->has_runner;
}

/* Jobs that loaded and were then overtaken could otherwise take up every runner. */
static void evict_one(struct queue *queue)
{
    for (struct job *job = TAILQ_LAST(&queue->runners, job_list); job;
         job = TAILQ_PREV(job, job_list, runner_link)) {
        if (job->stage == STAGE_READY && !job->devices) {
            job_dismiss_runner(job);
            return;
        }
    }
}

/* As many jobs load as the free devices can take, or one if they can take none: the next job is
 * ready when a device is, and the rest take no memory. A job that loads quickly may start before
 * one that is ahead of it, but only if devices stay free for that one. */
void queue_dispatch(struct queue *queue)
{
    if (!queue->is_started || queue->is_stopping || queue->is_poisoned ||
        queue->held.code != ERR_NONE)
        return;
    struct pass pass = {
        .queue = queue, .turn = queue->turn, .free_devices = find_free(queue), .may_start = true};
    for (struct job *job = TAILQ_FIRST(&queue->runners); job; job = TAILQ_NEXT(job, runner_link))
        pass.may_start &= !is_suspect(job) || job->is_dismissed;
    for (struct user *user = queue->users; user; user = user->next) {
        user->cursor = TAILQ_FIRST(&user->line);
        user->planned_turn = user->last_turn;
    }
    struct job *job;
    for (size_t seen = 0; seen < LOOK_AHEAD && (job = pass_next(&pass));) {
        if (!can_ever_run(job))
            continue;
        seen++;
        device_set chosen = choose(job, pass.free_devices);
        if (chosen && job->stage == STAGE_READY) {
            grant(job, chosen);
        } else if ((chosen || !pass.has_loader) && pass_load(&pass, job)) {
            pass.has_loader = true;
        } else if (!job->has_runner && !pass.may_start) {
            continue; /* It claims nothing, so that loaded jobs can run and free their runners. */
        }
        pass.free_devices &=
            ~(chosen ? chosen : usable(job, DEVICE_CUDA) | usable(job, DEVICE_CPU));
        if (!chosen && !pass.free_devices)
            break;
    }
    if (pass.lacks_runner)
        evict_one(queue);
}

static device_set find_crowded(const struct queue *queue)
{
    device_set set = 0;
    for (size_t i = 0; i < queue->settings.devices->count; i++)
        if (queue->crowded_bytes[i] != SIZE_MAX)
            set |= device_bit(i);
    return set & find_free(queue);
}

const char *job_explain_wait(const struct job *job, struct error *scratch)
{
    const struct queue *queue = job->queue;
    size_t count = job->demand.device_count;
    if (job->state != JOB_QUEUED || job->stage == STAGE_LOADING)
        return NULL;
    if (queue->held.code != ERR_NONE)
        return queue->held.text;
    if (!job->kind)
        return "a daemon that has its kind";
    device_set crowded = 0;
    for (int type = 0; type < DEVICE_TYPES; type++)
        crowded |= suitable(job, type) & ~usable(job, type) & find_crowded(queue);
    if (!can_ever_run(job))
        error_format(scratch, ERR_NONE, "%zu devices of one type, which this daemon lacks", count);
    else if (job->stage == STAGE_WAITING)
        return "its turn";
    else if (crowded)
        error_format(scratch, ERR_NONE, "memory on %s, which another program has filled",
                     device_name(device_at(queue, (size_t)__builtin_ctzll(crowded))));
    else if (count > 1)
        error_format(scratch, ERR_NONE, "%zu free devices", count);
    else
        return "a free device";
    return scratch->text;
}

/* Asks the devices, which may take a while, so the mutex is let go meanwhile. Returns whether
 * each has room for the job. */
static bool measure(struct job *job, device_set devices)
{
    struct queue *queue = job->queue;
    bool all_roomy = true;
    for (size_t i = 0; i < MAX_DEVICES; i++) {
        if (!(devices & device_bit(i)))
            continue;
        struct device *device = device_at(queue, i);
        queue_unlock(queue);
        size_t bytes =
            device_type(device) == DEVICE_CPU ? SIZE_MAX : device_available_bytes(device);
        queue_lock(queue);
        bool has_room = bytes >= MAX(job->demand.least_bytes[device_type(device)], 1);
        if (!queue->holders[i] || queue->holders[i] == job)
            queue->crowded_bytes[i] = has_room ? SIZE_MAX : bytes;
        all_roomy &= has_room;
    }
    return all_roomy;
}

static void begin_running(struct job *job)
{
    const char *names[MAX_DEVICES];
    int count = 0;
    for (size_t i = 0; i < MAX_DEVICES; i++)
        if (job->devices & device_bit(i))
            names[count++] = device_name(device_at(job->queue, i));
    job_replace_text(&job->texts.devices, json_print(cJSON_CreateStringArray(names, count)));
    job->started_at = job->stepped_at = clock_seconds();
    job->is_at_work = true;
    job_set_state(job, JOB_RUNNING, NULL);
    housekeeper_wake(job->queue);
}

static void note_wait(struct job *job, struct error *told)
{
    struct error scratch;
    const char *reason = job_explain_wait(job, &scratch);
    if (!reason || strcmp(reason, told->text) == 0)
        return;
    error_format(told, ERR_NONE, "%s", reason);
    job->is_at_work = false;
    job_note(job, LOG_INFO, "waiting for %s", reason);
    job_announce(job);
}

bool job_await_devices(struct job *job, struct error *err)
{
    struct queue *queue = job->queue;
    struct error told = {0};
    double poll_at = 0;
    queue_lock(queue);
    if (!job->is_dismissed)
        job->stage = STAGE_READY;
    queue_dispatch(queue);
    while (!job->is_dismissed && job->state != JOB_RUNNING) {
        if (job->devices) {
            if (measure(job, job->devices) && !job->is_dismissed) {
                begin_running(job);
            } else {
                job_release_devices(job);
                poll_at = clock_seconds() + CROWDED_POLL_SECONDS;
            }
            queue_dispatch(queue);
            continue;
        }
        note_wait(job, &told);
        if (!find_crowded(queue)) {
            pthread_cond_wait(&queue->changed, &queue->mutex);
        } else if (!queue_wait_until(queue, &queue->changed, poll_at)) {
            measure(job, find_crowded(queue));
            poll_at = clock_seconds() + CROWDED_POLL_SECONDS;
            queue_dispatch(queue);
        }
    }
    bool ok = !job->is_dismissed;
    queue_unlock(queue);
    return ok || error_set(err, ERR_CANCELLED, "cancelled");
}
