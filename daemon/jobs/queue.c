/* The scheduler. Whoever changes something calls `dispatch` on the spot, so nothing polls. */
#include "jobs/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "proto/json.h"

/* Runners beyond two a device, for cancelled jobs whose loading has yet to notice. */
enum { SPARE_RUNNERS = 4 };

bool queue_open(const struct queue_settings *settings, struct queue **out, struct error *err)
{
    struct queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return error_set(err, ERR_MEMORY, "no memory for the job queue");
    queue->settings = *settings;
    pthread_mutex_init(&queue->mutex, NULL);
    pthread_cond_init(&queue->changed, NULL);
    TAILQ_INIT(&queue->unfinished);
    *out = queue;
    return true;
}

void queue_watch(struct queue *queue, void (*on_news)(void *context), void *context)
{
    pthread_mutex_lock(&queue->mutex);
    queue->on_news = on_news;
    queue->news_context = context;
    pthread_mutex_unlock(&queue->mutex);
}

static struct job *job_by_id(const struct queue *queue, int64_t id)
{
    int64_t index = id - queue->settings.store->first_id;
    return index >= 0 && (size_t)index < queue->job_count ? queue->jobs[index] : NULL;
}

/* The place in `holders` that has `job`. */
static struct job **find_holder(struct queue *queue, const struct job *job)
{
    for (size_t i = 0; i < queue->settings.devices->count; i++)
        if (queue->holders[i] == job)
            return &queue->holders[i];
    return NULL;
}

static bool is_in_service(const struct queue *queue, size_t device)
{
    struct error ignored;
    return device_check(queue->settings.devices->devices[device], &ignored);
}

/* Writes their indices. A device that is out of service counts only if all are: a job then takes
 * it to fail with the reason, instead of waiting for ever. */
static size_t find_free_devices(const struct queue *queue, size_t found[MAX_DEVICES])
{
    size_t device_count = queue->settings.devices->count, count = 0;
    bool any_in_service = false;
    for (size_t i = 0; i < device_count; i++)
        any_in_service |= is_in_service(queue, i);
    for (size_t i = 0; i < device_count; i++)
        if (!queue->holders[i] && (!any_in_service || is_in_service(queue, i)))
            found[count++] = i;
    return count;
}

static void finish(struct job *job, enum job_state state, const char *text)
{
    struct queue *queue = job->queue;
    struct job **holder = find_holder(queue, job);
    if (holder)
        *holder = NULL;
    TAILQ_REMOVE(&queue->unfinished, job, link);
    queue->unfinished_count--;
    job->state = state;
    job->ended_at = clock_seconds();
    job->error = state == JOB_FAILED ? strdup(text) : NULL;
    job_note(job, state == JOB_FAILED ? LOG_ERROR : LOG_INFO, text);
    job_announce(job);

    struct job *old = job_by_id(queue, job->id - QUEUE_LOGS_KEPT);
    if (old && job_state_has_ended(old->state))
        transcript_clear(&old->transcript);
}

static bool start_runner(struct job *job)
{
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, runner_run, job);
    if (cause) {
        char text[128];
        snprintf(text, sizeof text, "cannot start the job's thread: %s", strerror(cause));
        finish(job, JOB_FAILED, text);
        return false;
    }
    job->queue->runner_count++;
    job->stage = STAGE_LOADING;
    job_announce(job);
    return true;
}

static void give_device(struct job *job, size_t device)
{
    struct queue *queue = job->queue;
    queue->holders[device] = job;
    job->device = queue->settings.devices->devices[device];
    job->state = JOB_RUNNING;
    job->stage = STAGE_TRAINING;
    job->started_at = clock_seconds();
    job_announce(job);
    pthread_cond_broadcast(&queue->changed);
}

/* As many jobs load as there are free devices, or one if none is free: the next job is ready when
 * a device is, and the rest take no memory. A job that loads quickly may start before an older
 * one, but only if a device stays free for that one. */
static void dispatch(struct queue *queue)
{
    size_t device_count = queue->settings.devices->count, ahead = 0, given = 0;
    size_t free_devices[MAX_DEVICES], free_count = find_free_devices(queue, free_devices);
    for (struct job *job = TAILQ_FIRST(&queue->unfinished), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (job->stage == STAGE_WAITING) {
            if (ahead >= MAX(free_count, 1) ||
                queue->runner_count >= 2 * device_count + SPARE_RUNNERS)
                return;
            ahead += start_runner(job);
        } else if (job->stage == STAGE_READY && free_count > ahead) {
            give_device(job, free_devices[given++]);
            free_count--;
        } else {
            ahead += !job->device;
        }
    }
}

static bool make_room(struct queue *queue, struct error *err)
{
    if (queue->unfinished_count >= QUEUE_MAX_UNFINISHED)
        return error_set(err, ERR_DENIED, "the queue is full, at %d jobs; wait, or cancel some",
                         QUEUE_MAX_UNFINISHED);
    if (queue->job_count < queue->job_capacity)
        return true;
    size_t capacity = MAX(2 * queue->job_capacity, 64);
    struct job **jobs = realloc(queue->jobs, capacity * sizeof(struct job *));
    if (!jobs)
        return error_set(err, ERR_MEMORY, "no memory for another job");
    queue->jobs = jobs;
    queue->job_capacity = capacity;
    return true;
}

bool queue_submit(struct queue *queue, const struct submission *submission, struct job **out,
                  struct error *err)
{
    struct job *job;
    if (!job_new(queue, submission, &job, err))
        return false;
    pthread_mutex_lock(&queue->mutex);
    bool ok = make_room(queue, err);
    if (ok) {
        job->id = queue->settings.store->first_id + (int64_t)queue->job_count;
        queue->jobs[queue->job_count++] = job;
        TAILQ_INSERT_TAIL(&queue->unfinished, job, link);
        queue->unfinished_count++;
        logger_print(queue->settings.logger, LOG_INFO, "job %" PRId64 ": user %u submitted %s",
                     job->id, (unsigned)job->owner, job->input);
        dispatch(queue);
        *out = job;
    }
    pthread_mutex_unlock(&queue->mutex);
    if (!ok)
        job_free(job);
    return ok;
}

bool queue_find(struct queue *queue, int64_t id, struct job **out, struct error *err)
{
    const struct store *store = queue->settings.store;
    pthread_mutex_lock(&queue->mutex);
    *out = job_by_id(queue, id);
    pthread_mutex_unlock(&queue->mutex);
    if (id >= 1 && id < store->first_id)
        return error_set(err, ERR_NOT_FOUND,
                         "there is no job %" PRId64 " since the daemon restarted; any results "
                         "that it left are in %s/jobs/%" PRId64,
                         id, store->folder, id);
    return *out || error_set(err, ERR_NOT_FOUND, "there is no job %" PRId64, id);
}

static void cancel(struct job *job)
{
    if (job_state_has_ended(job->state))
        return;
    atomic_store(&job->cancelled, true);
    if (job->scope)
        scope_cancel(job->scope);
    if (!job->device)
        finish(job, JOB_CANCELLED, "cancelled");
    pthread_cond_broadcast(&job->queue->changed);
}

void job_cancel(struct job *job)
{
    pthread_mutex_lock(&job->queue->mutex);
    cancel(job);
    dispatch(job->queue);
    pthread_mutex_unlock(&job->queue->mutex);
}

void queue_cancel_attached(struct queue *queue, const void *attachment)
{
    pthread_mutex_lock(&queue->mutex);
    for (struct job *job = TAILQ_FIRST(&queue->unfinished), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (job->attachment == attachment && !atomic_load(&job->cancelled)) {
            job_note(job, LOG_INFO, "the client that it was attached to has gone");
            cancel(job);
        }
    }
    dispatch(queue);
    pthread_mutex_unlock(&queue->mutex);
}

void queue_close(struct queue *queue)
{
    if (!queue)
        return;
    pthread_mutex_lock(&queue->mutex);
    for (size_t i = 0; i < queue->job_count; i++)
        cancel(queue->jobs[i]);
    while (queue->runner_count > 0)
        pthread_cond_wait(&queue->changed, &queue->mutex);
    pthread_mutex_unlock(&queue->mutex);
    if (queue->has_last_runner)
        pthread_join(queue->last_runner, NULL);
    for (size_t i = 0; i < queue->job_count; i++)
        job_free(queue->jobs[i]);
    free(queue->jobs);
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->mutex);
    free(queue);
}

bool queue_await_device(struct job *job, struct error *err)
{
    struct queue *queue = job->queue;
    pthread_mutex_lock(&queue->mutex);
    job->stage = STAGE_READY;
    dispatch(queue);
    if (!job->device && !atomic_load(&job->cancelled)) {
        job_note(job, LOG_INFO, "waiting for a free device");
        job_announce(job);
    }
    while (!job->device && !atomic_load(&job->cancelled))
        pthread_cond_wait(&queue->changed, &queue->mutex);
    pthread_mutex_unlock(&queue->mutex);
    return !atomic_load(&job->cancelled) || error_set(err, ERR_CANCELLED, "cancelled");
}

void queue_end_job(struct job *job, const struct error *failure)
{
    struct queue *queue = job->queue;
    pthread_mutex_lock(&queue->mutex);
    if (!job_state_has_ended(job->state)) {
        if (!failure)
            finish(job, JOB_DONE, "done");
        else if (atomic_load(&job->cancelled))
            finish(job, JOB_CANCELLED, "cancelled");
        else
            finish(job, JOB_FAILED, failure->text);
    }
    dispatch(queue);
    /* A device keeps its cache only for a job that has taken it over. */
    struct device *idle = job->device;
    for (size_t i = 0; i < queue->settings.devices->count; i++)
        if (queue->holders[i] && queue->holders[i]->device == idle)
            idle = NULL;
    pthread_mutex_unlock(&queue->mutex);
    if (idle)
        device_trim(idle);
}

void queue_leave(struct queue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    pthread_t previous = queue->last_runner;
    bool has_previous = queue->has_last_runner;
    queue->last_runner = pthread_self();
    queue->has_last_runner = true;
    queue->runner_count--;
    dispatch(queue);
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->mutex);
    if (has_previous)
        pthread_join(previous, NULL);
}

cJSON *queue_list(struct queue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    size_t end = queue->job_count;
    pthread_mutex_unlock(&queue->mutex);
    cJSON *list = cJSON_CreateArray();
    bool complete = true;
    for (size_t i = end - MIN(end, QUEUE_MAX_LISTED); complete && i < end; i++) {
        pthread_mutex_lock(&queue->mutex);
        struct job *job = queue->jobs[i];
        pthread_mutex_unlock(&queue->mutex);
        complete = json_append(list, job_describe(job));
    }
    return json_finish(list, complete);
}

static cJSON *describe_device(struct device *device, const struct job *holder)
{
    struct device_memory memory = device_memory(device);
    struct error failure;
    bool in_service = device_check(device, &failure);
    cJSON *json = cJSON_CreateObject();
    bool complete =
        cJSON_AddStringToObject(json, "name", device_name(device)) &&
        cJSON_AddStringToObject(json, "model", device_model(device)) &&
        cJSON_AddNumberToObject(json, "threads", device_threads(device)) &&
        cJSON_AddNumberToObject(json, "used_bytes", (double)memory.used_bytes) &&
        cJSON_AddNumberToObject(json, "cached_bytes", (double)memory.cached_bytes) &&
        cJSON_AddNumberToObject(json, "peak_bytes", (double)memory.peak_bytes) &&
        cJSON_AddNumberToObject(json, "limit_bytes", (double)memory.limit_bytes) &&
        json_put(json, "error",
                 in_service ? cJSON_CreateNull() : cJSON_CreateString(failure.text)) &&
        json_put(json, "job", holder ? cJSON_CreateNumber((double)holder->id) : cJSON_CreateNull());
    return json_finish(json, complete);
}

cJSON *queue_devices(struct queue *queue)
{
    const struct device_list *devices = queue->settings.devices;
    struct job *holders[MAX_DEVICES];
    pthread_mutex_lock(&queue->mutex);
    memcpy(holders, queue->holders, sizeof holders);
    pthread_mutex_unlock(&queue->mutex);
    cJSON *list = cJSON_CreateArray();
    bool complete = true;
    for (size_t i = 0; complete && i < devices->count; i++)
        complete = json_append(list, describe_device(devices->devices[i], holders[i]));
    return json_finish(list, complete);
}
