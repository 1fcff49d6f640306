/* What becomes of a job when its runner leaves. */
#include "jobs/job.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

/* Whichever code met it: a loader, a kind, or a program that either ran. */
static bool tells_of_full_disk(const char *cause)
{
    return strstr(cause, strerror(ENOSPC)) || strstr(cause, strerror(EDQUOT));
}

static void stop_as_wished(struct job *job)
{
    if (job->wish > WISH_REQUEUE)
        job_stop_as(job, job->wish == WISH_PAUSE ? JOB_PAUSED : JOB_CANCELLED, NULL);
    else
        job_set_state(job, JOB_QUEUED, NULL);
    if (job->state != JOB_CANCELLED)
        job->progress.step = job->checkpoint_step;
}

static void settle(struct job *job, const struct outcome *outcome)
{
    const char *cause = outcome->error.text;
    if (outcome->is_done) {
        if (job->attachment) { /* Its client is about to fetch it, so no other may take it up. */
            free(job->key);
            job->key = NULL;
        }
        job->awaits_fetch = true;
        job->retries_in_sync = false;
        job_stop_as(job, JOB_DONE, NULL);
    } else if (outcome->poisoned && !outcome->was_sync) {
        job->retries_in_sync = true;
        job_note(job, LOG_WARNING, "%s", cause);
        job_note(job, LOG_WARNING, "the daemon restarts, and tries the job again in sync mode");
        stop_as_wished(job);
    } else if (job->wish == WISH_CANCEL || outcome->starts_over ||
               (job->wish != WISH_NONE && outcome->error.code == ERR_CANCELLED)) {
        stop_as_wished(job);
    } else if (outcome->cannot_write || tells_of_full_disk(cause)) {
        job_stop_as(job, JOB_PAUSED, cause);
        job->progress.step = job->checkpoint_step;
    } else {
        job->retries_in_sync = false;
        job_stop_as(job, JOB_FAILED, cause);
    }
}

/* A device keeps its cache only for a job that has taken it over. */
static void trim_idle(struct queue *queue, device_set devices)
{
    for (size_t i = 0; i < MAX_DEVICES; i++) {
        if (!(devices >> i & 1) || queue->holders[i])
            continue;
        queue_unlock(queue);
        device_trim(queue->settings.devices->devices[i]);
        queue_lock(queue);
    }
}

void job_end_run(struct job *job, const struct outcome *outcome)
{
    struct queue *queue = job->queue;
    queue_lock(queue);
    device_set devices = job->devices;
    if (job->state == JOB_RUNNING)
        job->earlier_seconds += clock_seconds() - job->started_at;
    job_release_devices(job);
    job->is_at_work = false;
    if (!job->is_dismissed)
        settle(job, outcome);
    job->has_runner = job->is_dismissed = job->wants_checkpoint = false;
    job->wish = WISH_NONE;
    job->activity[0] = '\0';
    TAILQ_REMOVE(&queue->runners, job, runner_link);
    job->user->wants_tidying = true;
    housekeeper_wake(queue);
    pthread_cond_broadcast(&queue->changed);
    if (outcome->poisoned) {
        struct error ignored;
        queue->is_poisoned = true;
        bool stored = job_await_stored(job, &ignored); /* So that those who wait on it hear. */
        (void)stored;
        queue->needs_restart = true;
        queue_tell_health(queue);
    }
    queue->runner_count--;
    queue_dispatch(queue);
    job_drop(job);

    /* Each runner joins the one that left before it, and queue_close the last. */
    pthread_t previous = queue->last_runner;
    bool has_previous = queue->has_last_runner;
    queue->last_runner = pthread_self();
    queue->has_last_runner = true;
    pthread_cond_broadcast(&queue->changed);
    trim_idle(queue, devices);
    queue_unlock(queue);
    if (has_previous)
        pthread_join(previous, NULL);
}
