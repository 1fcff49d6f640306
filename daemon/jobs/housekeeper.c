/* The thread that removes old jobs, uploads and cache entries, and reports steps that never end.
 * With no job running, it wakes once an hour. */
#include "jobs/job.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/folders.h"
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

/* Finds the entry whose last use is the earliest `after`. Returns that time; else INFINITY. */
static double find_oldest_entry(const char *cache, double after, char oldest[PATH_MAX])
{
    char path[PATH_MAX];
    struct error ignored;
    struct stat info;
    double oldest_use = INFINITY;
    DIR *folder = opendir(cache);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (!path_stays_inside(entry->d_name) ||
            !path_format(path, &ignored, "%s/%s", cache, entry->d_name) || lstat(path, &info) != 0)
            continue;
        double use = (double)info.st_mtim.tv_sec + 1e-9 * (double)info.st_mtim.tv_nsec;
        if (use > after && use < oldest_use && path_format(oldest, &ignored, "%s", path))
            oldest_use = use;
    }
    if (folder)
        closedir(folder);
    return oldest_use;
}

/* A job holds a shared flock on an entry while it uses it. */
static bool evict(const char *cache, const char *entry)
{
    char doomed[PATH_MAX]; /* Half an entry must never pass for a whole one. */
    struct error ignored;
    int fd = open(entry, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool evicted = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 &&
                   path_format(doomed, &ignored, "%s.old", cache) && folder_remove(doomed) &&
                   rename(entry, doomed) == 0 && folder_remove(doomed);
    if (fd >= 0)
        close(fd);
    return evicted;
}

static void trim_cache(struct queue *queue, uid_t uid, uint64_t allowed)
{
    char cache[PATH_MAX], entry[PATH_MAX];
    struct error ignored;
    if (!allowed || !store_user_path(queue->settings.store, uid, "cache", cache, &ignored))
        return;
    uint64_t used = folder_disk_bytes(cache);
    for (double use = -1; used > allowed && isfinite(use = find_oldest_entry(cache, use, entry));) {
        uint64_t bytes = folder_disk_bytes(entry);
        if (evict(cache, entry))
            used -= MIN(bytes, used);
    }
}

/* A private daemon's state lies among the user's results, where a copy of the scene is a burden. */
static void drop_spares(struct queue *queue)
{
    char cache[PATH_MAX], path[PATH_MAX];
    struct error ignored;
    DIR *folder = store_user_path(queue->settings.store, geteuid(), "cache", cache, &ignored)
                      ? opendir(cache)
                      : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strncmp(entry->d_name, JOB_CACHE_SPARE, strlen(JOB_CACHE_SPARE)) == 0 &&
            path_format(path, &ignored, "%s/%s", cache, entry->d_name))
            evict(cache, path);
    if (folder)
        closedir(folder);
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
        trim_cache(queue, uid, policy->user_cache_bytes);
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
            trim_cache(queue, user->uid, policy.user_cache_bytes);
            queue_lock(queue);
        }
        double wake_at = fmin(sweep_at, clock_seconds() + report_stalls(queue));
        if (!queue->has_chores)
            queue_wait_until(queue, &queue->housekeeper_wanted, wake_at);
    }
    queue_unlock(queue);
    if (queue->settings.is_private)
        drop_spares(queue);
    return NULL;
}
