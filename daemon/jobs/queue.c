/* The queue as a whole: its threads, its policy and its health. */
#include "jobs/job.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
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
    const struct timespec until = clock_timespec(deadline);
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

const struct job_kind *const *queue_kinds(const struct queue *queue)
{
    return queue->settings.kinds;
}
