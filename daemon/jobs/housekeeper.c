/* The thread that removes old jobs, uploads and cache entries, and reports steps that never end.
 * With no job running, it wakes once an hour. */
#include "jobs/job.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "jobs/cache.h"
#include "jobs/uploads.h"

static const double SWEEP_SECONDS = 3600, PRIVATE_FIRST_SWEEP_SECONDS = 60;
static const double KEEP_UNLISTED_SECONDS = 86400;

void housekeeper_wake(struct queue *queue)
{
    queue->has_chores = true;
    pthread_cond_signal(&queue->housekeeper_wanted);
}

double job_stalled_seconds(const struct job *job)
{
    bool is_training = job->state == JOB_RUNNING && job->stage == STAGE_TRAINING;
    return is_training ? clock_seconds() - job->stepped_at : 0;
}

/* Locked. Returns the seconds until it should look again. */
static double report_stalls(struct queue *queue)
{
    double timeout = queue->settings.policy.step_timeout_seconds, next = INFINITY;
    for (struct job *job = TAILQ_FIRST(&queue->runners); job; job = TAILQ_NEXT(job, runner_link)) {
        if (timeout == 0 || job->state != JOB_RUNNING)
            continue;
        double stalled = job_stalled_seconds(job);
        if (stalled >= timeout && !job->is_reported_stalled) {
            job->is_reported_stalled = true;
            job_note(job, LOG_WARNING,
                     "no step has ended for %.0f s, since step %" PRId64 "; its device may be hung",
                     stalled, job->progress.step);
        }
        next = fmin(next, stalled < timeout ? timeout - stalled : timeout);
    }
    return next;
}

static bool is_stopping(struct queue *queue)
{
    queue_lock(queue);
    bool stopping = queue->is_stopping;
    queue_unlock(queue);
    return stopping;
}

static void remove_expired(struct queue *queue, enum question question, double keep_seconds)
{
    const struct query query = {.question = question, .number = time_now() - keep_seconds};
    struct id_list list = {0};
    struct error err;
    if (!database_each(queue->database, &query, id_list_add, &list, &err))
        list.count = 0;
    for (size_t i = 0; i < list.count && !is_stopping(queue); i++) {
        struct job *job;
        if (!queue_find(queue, geteuid(), list.ids[i], &job, &err))
            continue;
        queue_lock(queue); /* It may have been resumed since it was stored. */
        bool has_expired = !job->awaits_fetch && job->ended_at < query.number;
        queue_unlock(queue);
        if (has_expired && job_remove(job, &err))
            logger_print(queue->settings.logger, LOG_INFO, "job %" PRId64 ": removed, as too old",
                         job->id);
        job_release(job);
    }
    free(list.ids);
}

static void sweep(struct queue *queue, const struct queue_policy *policy)
{
    char users[PATH_MAX];
    struct error ignored;
    if (policy->keep_seconds > 0)
        remove_expired(queue, ASK_EXPIRED, policy->keep_seconds);
    if (!queue->settings.is_private) /* It shows its file for as long as its command runs. */
        remove_expired(queue, ASK_UNLISTED, KEEP_UNLISTED_SECONDS);
    DIR *folder = path_format(users, &ignored, "%s/users", queue->settings.store->folder)
                      ? opendir(users)
                      : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        uid_t uid = (uid_t)strtoul(entry->d_name, NULL, 10);
        uploads_tidy(queue, uid, 0);
        cache_trim(queue->settings.store, uid, policy->user_cache_bytes);
    }
    if (folder)
        closedir(folder);
}

void *housekeeper_run(void *argument)
{
    struct queue *queue = argument;
    double sweep_at =
        clock_seconds() + (queue->settings.is_private ? PRIVATE_FIRST_SWEEP_SECONDS : 0);
    queue_lock(queue);
    while (!queue->is_stopping) {
        const struct queue_policy policy = queue->settings.policy;
        queue->has_chores = false;
        if (queue->wants_sweep || clock_seconds() >= sweep_at) {
            queue->wants_sweep = false;
            queue_unlock(queue);
            sweep(queue, &policy);
            queue_lock(queue);
            double keep = policy.keep_seconds > 0 ? policy.keep_seconds : INFINITY;
            sweep_at = clock_seconds() + fmin(SWEEP_SECONDS, keep);
        }
        for (struct user *user = queue->users; user; user = user->next) {
            if (!user->wants_tidying)
                continue;
            user->wants_tidying = false;
            queue_unlock(queue);
            cache_trim(queue->settings.store, user->uid, policy.user_cache_bytes);
            queue_lock(queue);
        }
        double wake_at = fmin(sweep_at, clock_seconds() + report_stalls(queue));
        if (!queue->has_chores)
            queue_wait_until(queue, &queue->housekeeper_wanted, wake_at);
    }
    queue_unlock(queue);
    /* Its state lies among the user's results, where a copy of the scene is a burden. */
    if (queue->settings.is_private)
        cache_drop_spares(queue->settings.store, geteuid());
    return NULL;
}
