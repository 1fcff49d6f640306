/* The queue as a whole: its threads, and finding and listing its jobs. */
#include "jobs/job.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "proto/json.h"
#include "runtime/thread.h"

static void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool queue_wait_until(struct queue *queue, pthread_cond_t *condition, double deadline)
{
    const struct timespec until = {.tv_sec = (time_t)deadline,
                                   .tv_nsec = (long)(1e9 * (deadline - floor(deadline)))};
    return pthread_cond_timedwait(condition, &queue->mutex, &until) == 0;
}

/* A night's queue must not crawl along on the CPU because a driver is broken. */
static void survey_devices(struct queue *queue)
{
    const struct device_list *list = queue->settings.devices;
    for (size_t i = 0; i < list->count; i++) {
        queue->limit_bytes[i] = device_memory(list->devices[i]).limit_bytes;
        queue->crowded_bytes[i] = SIZE_MAX;
    }
    if (list->surprising && device_type(list->devices[0]) == DEVICE_CPU &&
        !queue->settings.is_private) {
        const char *cause = list->passed_over.text, *prefix = "using the CPU: ";
        if (strncmp(cause, prefix, strlen(prefix)) == 0)
            cause += strlen(prefix);
        error_format(&queue->held, ERR_DEVICE,
                     "a usable GPU: %s; then restart gtraind, or give it --devices cpu:0", cause);
    }
}

bool queue_open(const struct queue_settings *settings, struct queue **out, struct error *err)
{
    struct queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return error_set(err, ERR_MEMORY, "no memory for the job queue");
    queue->settings = *settings;
    pthread_mutex_init(&queue->mutex, NULL);
    pthread_mutex_init(&queue->loading_mutex, NULL);
    condition_init(&queue->changed);
    condition_init(&queue->scribe_wanted);
    condition_init(&queue->housekeeper_wanted);
    TAILQ_INIT(&queue->runners);
    TAILQ_INIT(&queue->unstored);
    survey_devices(queue);

    char path[PATH_MAX];
    queue->has_scribe = path_format(path, err, "%s/jobs.db", settings->store->folder) &&
                        database_open(path, !settings->is_private, &queue->database, err) &&
                        thread_start(&queue->scribe, "store", scribe_run, queue, err);
    queue->has_housekeeper =
        queue->has_scribe && queue_recover(queue, err) &&
        thread_start(&queue->housekeeper, "housekeeper", housekeeper_run, queue, err);
    if (!queue->has_housekeeper) {
        queue_close(queue);
        return false;
    }
    *out = queue;
    return true;
}

void queue_start(struct queue *queue)
{
    queue_lock(queue);
    queue->is_started = true;
    queue_dispatch(queue);
    queue_unlock(queue);
}

void queue_stop(struct queue *queue)
{
    queue_lock(queue);
    queue->is_stopping = true;
    queue->settings.on_health = NULL;
    for (struct job *job = TAILQ_FIRST(&queue->runners); job; job = TAILQ_NEXT(job, runner_link))
        job_interrupt(job, WISH_REQUEUE);
    pthread_cond_broadcast(&queue->changed);
    housekeeper_wake(queue);
    queue_unlock(queue);
}

static void stop_threads(struct queue *queue)
{
    queue_stop(queue);
    if (queue->has_housekeeper)
        pthread_join(queue->housekeeper, NULL);
    queue_lock(queue);
    while (queue->runner_count > 0)
        pthread_cond_wait(&queue->changed, &queue->mutex);
    queue->is_closing = true;
    pthread_cond_signal(&queue->scribe_wanted);
    queue_unlock(queue);
    if (queue->has_last_runner)
        pthread_join(queue->last_runner, NULL);
    if (queue->has_scribe)
        pthread_join(queue->scribe, NULL);
}

void queue_close(struct queue *queue)
{
    if (!queue)
        return;
    stop_threads(queue);
    database_close(queue->database);
    for (size_t i = 0; i < JOB_BUCKETS; i++) {
        for (struct job *job = LIST_FIRST(&queue->buckets[i]), *next; job; job = next) {
            next = LIST_NEXT(job, bucket_link);
            job_free(job);
        }
    }
    for (struct user *user = queue->users, *next; user; user = next) {
        next = user->next;
        free(user);
    }
    pthread_cond_destroy(&queue->housekeeper_wanted);
    pthread_cond_destroy(&queue->scribe_wanted);
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->loading_mutex);
    pthread_mutex_destroy(&queue->mutex);
    free(queue);
}

void queue_set_policy(struct queue *queue, const struct queue_policy *policy)
{
    queue_lock(queue);
    queue->settings.policy = *policy;
    queue->wants_sweep = true;
    housekeeper_wake(queue);
    queue_unlock(queue);
}

struct queue_policy queue_policy(struct queue *queue)
{
    queue_lock(queue);
    struct queue_policy policy = queue->settings.policy;
    queue_unlock(queue);
    return policy;
}

struct queue_health queue_health(struct queue *queue)
{
    queue_lock(queue);
    struct queue_health health = {
        .running = queue->counts[JOB_RUNNING],
        .queued = queue->counts[JOB_QUEUED],
        .paused = queue->counts[JOB_PAUSED],
        .held = queue->held.code != ERR_NONE ? queue->held.text : NULL,
        .needs_restart = queue->needs_restart,
    };
    double timeout = queue->settings.policy.step_timeout_seconds;
    for (struct job *job = TAILQ_FIRST(&queue->runners); job; job = TAILQ_NEXT(job, runner_link))
        health.is_stuck |= timeout > 0 && job_stalled_seconds(job) > 2 * timeout;
    queue_unlock(queue);
    return health;
}

void queue_tell_health(struct queue *queue)
{
    if (queue->settings.on_health)
        queue->settings.on_health(queue->settings.health_context);
}

void queue_watch(struct queue *queue, void (*on_news)(void *context), void *context)
{
    queue_lock(queue);
    queue->on_news = on_news;
    queue->news_context = context;
    queue_unlock(queue);
}

bool user_is_administrator(uid_t uid) { return uid == 0 || uid == geteuid(); }

bool queue_find_user(struct queue *queue, uid_t uid, struct user **out, struct error *err)
{
    struct user **link = &queue->users;
    while (*link && (*link)->uid != uid)
        link = &(*link)->next;
    if (!*link) {
        *link = calloc(1, sizeof **link);
        if (!*link)
            return error_set(err, ERR_MEMORY, "no memory for another user");
        (*link)->uid = uid;
        TAILQ_INIT(&(*link)->line);
    }
    *out = *link;
    return true;
}

bool queue_add(struct queue *queue, struct job *job, struct error *err)
{
    if (!queue_find_user(queue, job->owner, &job->user, err))
        return false;
    LIST_INSERT_HEAD(&queue->buckets[job->id % JOB_BUCKETS], job, bucket_link);
    return true;
}

static struct job *job_by_id(const struct queue *queue, int64_t id)
{
    struct job *job = LIST_FIRST(&queue->buckets[(uint64_t)id % JOB_BUCKETS]);
    while (job && job->id != id)
        job = LIST_NEXT(job, bucket_link);
    return job;
}

static bool may_see(uid_t caller, const struct job *job)
{
    return !job->is_removed && (caller == job->owner || user_is_administrator(caller));
}

struct job *queue_find_in_memory(struct queue *queue, uid_t caller, int64_t id)
{
    queue_lock(queue);
    struct job *job = job_by_id(queue, id);
    job = job && may_see(caller, job) && !job->is_new ? job : NULL;
    if (job)
        job->holds++;
    queue_unlock(queue);
    return job;
}

/* The row is current: a job leaves memory only once stored, and only this brings one back. */
static bool bring_in(struct queue *queue, int64_t id, struct job **out, struct error *err)
{
    queue_lock(queue);
    *out = job_by_id(queue, id);
    if (*out)
        (*out)->holds++;
    queue_unlock(queue);
    if (*out)
        return true;
    struct job_row row;
    bool ok = database_load(queue->database, id, &row, err) && job_from_row(queue, &row, out, err);
    job_row_close(&row);
    if (!ok)
        return false;
    queue_lock(queue);
    ok = queue_add(queue, *out, err);
    queue_unlock(queue);
    if (!ok)
        job_free(*out);
    return ok;
}

bool queue_find(struct queue *queue, uid_t caller, int64_t id, struct job **out, struct error *err)
{
    struct job *job;
    pthread_mutex_lock(&queue->loading_mutex);
    bool ok = bring_in(queue, id, &job, err);
    pthread_mutex_unlock(&queue->loading_mutex);
    if (!ok)
        return false;
    *out = queue_find_in_memory(queue, caller, id);
    job_release(job);
    return *out || error_set(err, ERR_NOT_FOUND, "there is no job %" PRId64, id);
}

struct listing {
    struct queue *queue;
    cJSON *jobs;
    uid_t caller;
    const char *tag;
    bool has_begun;
};

/* Locked. */
static bool list_running_before(const struct listing *listing, int64_t end_id)
{
    for (int64_t last_id = 0;;) {
        const struct job *next = NULL;
        for (size_t i = 0; i < MAX_DEVICES; i++) {
            const struct job *job = listing->queue->holders[i];
            if (job && job->id > last_id && job->id < (next ? next->id : end_id) &&
                may_see(listing->caller, job) &&
                (!listing->tag || (job->tag && strcmp(job->tag, listing->tag) == 0)))
                next = job;
        }
        if (!next || !json_append(listing->jobs, job_to_json(next)))
            return !next;
        last_id = next->id;
    }
}

static bool on_listed(void *context, int64_t id, const char *description)
{
    struct listing *listing = context;
    queue_lock(listing->queue);
    const struct job *job = job_by_id(listing->queue, id);
    bool ok = (listing->has_begun || list_running_before(listing, id)) &&
              ((job && job->is_removed) ||
               json_append(listing->jobs, job ? job_to_json(job) : cJSON_CreateRaw(description)));
    listing->has_begun = true;
    queue_unlock(listing->queue);
    return ok;
}

bool queue_list(struct queue *queue, uid_t caller, const char *tag, size_t count, cJSON **out,
                struct error *err)
{
    const struct query query = {.question = ASK_LISTED,
                                .owner = user_is_administrator(caller) ? ANY_OWNER : caller,
                                .text = tag,
                                .number = (double)MIN(count, QUEUE_MAX_LISTED)};
    struct listing listing = {queue, cJSON_CreateArray(), caller, tag, false};
    bool ok = database_each(queue->database, &query, on_listed, &listing, err);
    *out = json_finish(listing.jobs, ok);
    return ok;
}

static cJSON *describe_device(struct queue *queue, size_t index, uid_t caller)
{
    struct device *device = queue->settings.devices->devices[index];
    queue_lock(queue);
    const struct job *holder = queue->holders[index];
    double holder_id = holder && may_see(caller, holder) ? (double)holder->id : NAN;
    queue_unlock(queue);
    struct device_memory memory = device_memory(device);
    struct error failure;
    bool in_service = queue->held.code == ERR_NONE
                          ? device_check(device, &failure)
                          : error_set(&failure, ERR_DEVICE, "jobs wait for %s", queue->held.text);
    cJSON *json = cJSON_CreateObject();
    return json_finish(json,
                       json_put_text(json, "name", device_name(device)) &&
                           json_put_text(json, "model", device_model(device)) &&
                           json_put_number(json, "threads", device_threads(device)) &&
                           json_put_number(json, "used_bytes", (double)memory.used_bytes) &&
                           json_put_number(json, "cached_bytes", (double)memory.cached_bytes) &&
                           json_put_number(json, "peak_bytes", (double)memory.peak_bytes) &&
                           json_put_number(json, "limit_bytes", (double)memory.limit_bytes) &&
                           json_put_text(json, "error", in_service ? NULL : failure.text) &&
                           cJSON_AddBoolToObject(json, "busy", holder != NULL) &&
                           json_put_number(json, "job", holder_id));
}

const struct job_kind *const *queue_kinds(const struct queue *queue)
{
    return queue->settings.kinds;
}

cJSON *queue_devices(struct queue *queue, uid_t caller)
{
    cJSON *list = cJSON_CreateArray();
    bool complete = true;
    for (size_t i = 0; complete && i < queue->settings.devices->count; i++)
        complete = json_append(list, describe_device(queue, i, caller));
    return json_finish(list, complete);
}
