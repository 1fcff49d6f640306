/* What users do with a job that is in the queue: stop it, put it back in line, or remove it. */
#include "jobs/host.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "jobs/checkpoint.h"
#include "jobs/uploads.h"
#include "proto/json.h"

static const double PATIENCE_SECONDS = 60; /* For a job that is about to be free. */

void job_interrupt(struct job *job, enum job_wish wish)
{
    if (job->state == JOB_RUNNING) {
        job->wish = MAX(job->wish, wish);
        if (wish != WISH_CANCEL)
            return;
        atomic_store(&job->cancelled, true);
        if (job->scope)
            scope_cancel(job->scope);
        return;
    }
    enum job_state state = wish == WISH_REQUEUE ? JOB_QUEUED
                           : wish == WISH_PAUSE ? JOB_PAUSED
                                                : JOB_CANCELLED;
    if (job_state_has_ended(job->state) || job->is_removed)
        return;
    job_dismiss_runner(job);
    if (state != JOB_QUEUED && state != job->state)
        job_stop_as(job, state, NULL);
}

static void interrupt_one(struct job *job, enum job_wish wish)
{
    queue_lock(job->queue);
    job_interrupt(job, wish);
    queue_dispatch(job->queue);
    queue_unlock(job->queue);
}

void job_cancel(struct job *job) { interrupt_one(job, WISH_CANCEL); }
void job_pause(struct job *job) { interrupt_one(job, WISH_PAUSE); }

void job_attach(struct job *job, const void *attachment)
{
    queue_lock(job->queue);
    if (!job_state_has_ended(job->state))
        job->attachment = attachment;
    queue_unlock(job->queue);
}

void queue_abandon(struct queue *queue, const void *attachment)
{
    queue_lock(queue);
    for (size_t i = 0; i < JOB_BUCKETS; i++) {
        for (struct job *job = LIST_FIRST(&queue->buckets[i]); job;
             job = LIST_NEXT(job, bucket_link)) {
            if (job->attachment != attachment || job->is_new)
                continue;
            job->attachment = NULL;
            if (job->wish == WISH_CANCEL || job->state == JOB_PAUSED || queue->is_stopping)
                continue;
            job_note(job, LOG_INFO, "the client that it was attached to has gone");
            job_interrupt(job, WISH_ABANDON);
        }
    }
    queue_dispatch(queue);
    queue_unlock(queue);
}

bool job_claim(struct job *job, struct error *err)
{
    struct queue *queue = job->queue;
    double deadline = clock_seconds() + PATIENCE_SECONDS;
    while (job->is_claimed || job->wish != WISH_NONE)
        if (queue->is_stopping || !queue_wait_until(queue, &queue->changed, deadline))
            return error_set(err, ERR_DENIED, "job %" PRId64 " is busy; try again", job->id);
    if (job->is_removed)
        return error_set(err, ERR_NOT_FOUND, "there is no job %" PRId64, job->id);
    job->is_claimed = true;
    return true;
}

void job_unclaim(struct job *job)
{
    job->is_claimed = false;
    pthread_cond_broadcast(&job->queue->changed);
}

enum manner { BY_RESUME, BY_RETRY, BY_KEY };

struct comeback {
    enum manner manner;
    bool starts_over, has_changes;
    enum job_state state; /* These four are as they were when the job was claimed. */
    int64_t checkpoint_step, step;
    bool is_stale;
    cJSON *options;
    char *asked;
    struct demand demand;
};

static bool checkpoint_outlasts(const char *key)
{
    static const char *const keys[] = {
        "steps",         "time_limit", "device_count",     "parallel",
        "double_buffer", "sync",       "checkpoint_every", "photo_cache"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strcmp(key, keys[i]) == 0)
            return true;
    return false;
}

/* Only whoever has claimed a job changes what it was asked for, so this reads that freely. */
static bool merge_options(const struct job *job, const cJSON *changes, struct comeback *comeback,
                          struct error *err)
{
    cJSON *earlier;
    if (!options_renew(job->kind, job->texts.asked, &earlier, err))
        return false;
    cJSON *merged = cJSON_Duplicate(earlier, true);
    bool ok = merged;
    for (const cJSON *change = changes ? changes->child : NULL; ok && change; change = change->next)
        ok = json_put(merged, change->string, cJSON_Duplicate(change, true)); /* The last counts. */
    ok = ok ? options_complete(job->kind, merged, &comeback->options, err)
            : error_set(err, ERR_MEMORY, "no memory for a job's options");
    for (const cJSON *now = ok ? comeback->options->child : NULL; ok && now; now = now->next) {
        if (cJSON_Compare(cJSON_GetObjectItemCaseSensitive(earlier, now->string), now, true))
            continue;
        comeback->has_changes = true;
        if (checkpoint_outlasts(now->string))
            continue;
        comeback->starts_over = true;
        ok = comeback->manner == BY_RETRY ||
             error_set(err, ERR_USAGE, "a resumed job keeps its '%s'; retry starts a job over",
                       now->string);
    }
    cJSON_Delete(merged);
    cJSON_Delete(earlier);
    comeback->asked = ok ? cJSON_PrintUnformatted(comeback->options) : NULL;
    return ok && (comeback->asked || error_set(err, ERR_MEMORY, "no memory for a job's options"));
}

static bool check_comeback(const struct job *job, struct comeback *comeback, struct error *err)
{
    double steps = json_number(comeback->options, "steps");
    bool is_past_its_end = steps < (double)comeback->checkpoint_step;
    if (comeback->manner == BY_RETRY) {
        comeback->starts_over |= comeback->is_stale || is_past_its_end;
        return comeback->state != JOB_DONE ||
               error_set(err, ERR_DENIED, "job %" PRId64 " is done; resume gives it more steps",
                         job->id);
    }
    if (comeback->state == JOB_DONE && !comeback->checkpoint_step)
        return error_set(err, ERR_DENIED, "job %" PRId64 " is done, and kept no checkpoint",
                         job->id);
    if (is_past_its_end || (comeback->state == JOB_DONE && comeback->manner != BY_KEY &&
                            !(steps > (double)comeback->step)))
        return error_set(err, ERR_USAGE,
                         "job %" PRId64 " has trained %" PRId64 " steps; give more with --steps",
                         job->id, comeback->checkpoint_step);
    return true;
}

static bool check_room(struct job *job, struct error *err)
{
    queue_lock(job->queue);
    bool ok = !job_state_has_ended(job->state) || queue_check_room(job->queue, job->user, err);
    queue_unlock(job->queue);
    return ok;
}

/* Every refusal comes before a checkpoint is removed. */
static bool prepare_comeback(struct job *job, const cJSON *changes, struct comeback *comeback,
                             struct error *err)
{
    char folder[PATH_MAX], interim[PATH_MAX];
    const struct store *store = job->queue->settings.store;
    if (!job->kind)
        return error_set(err, ERR_DENIED, "this daemon lacks the job kind '%s'", job->kind_name);
    if (!merge_options(job, changes, comeback, err))
        return false;
    if (comeback->state == JOB_QUEUED || comeback->state == JOB_RUNNING)
        return !comeback->has_changes ||
               error_set(err, ERR_DENIED, "job %" PRId64 " is %s; pause it first", job->id,
                         job_state_name(comeback->state));
    comeback->demand.device_count = options_device_count(comeback->options);
    if (!check_comeback(job, comeback, err) || !check_room(job, err) ||
        !job_plan(job, comeback->asked, &comeback->demand, err) ||
        !store_job_path(store, job->id, "", folder, err) ||
        !store_job_path(store, job->id, "interim", interim, err))
        return false;
    if (comeback->starts_over) {
        checkpoint_remove_all(folder);
        folder_remove(interim);
    }
    return true;
}

static bool rejoin(struct job *job, struct comeback *comeback, struct error *err)
{
    job_replace_text(&job->texts.asked, comeback->asked);
    job_replace_text(&job->texts.summary, NULL);
    comeback->asked = NULL;
    if (comeback->has_changes) {
        job_replace_text(&job->texts.options, NULL);
        free(job->key);
        job->key = NULL;
    }
    double steps = json_number(comeback->options, "steps");
    if (comeback->starts_over)
        job_forget_progress(job, comeback->options);
    else if (comeback->has_changes && steps > 0)
        job->progress.steps = (int64_t)steps;
    job->progress.step = job->checkpoint_step;
    job->demand = comeback->demand;
    job->crashes = 0;
    job_note(job, LOG_INFO, comeback->starts_over ? "starting over" : JOB_RESUMED_LINE);
    job_set_state(job, JOB_QUEUED, NULL);
    queue_dispatch(job->queue);
    return job_await_stored(job, err) ||
           error_prefix(err, "job %" PRId64 " is back in line, but only until a restart", job->id);
}

static bool come_back(struct job *job, const cJSON *changes, enum manner manner, struct error *err)
{
    queue_lock(job->queue);
    bool ok = job_claim(job, err);
    struct comeback comeback = {.manner = manner,
                                .state = job->state,
                                .checkpoint_step = job->checkpoint_step,
                                .step = job->progress.step,
                                .is_stale = job->is_stale};
    bool was_active = job_is_active(job);
    queue_unlock(job->queue);
    if (!ok)
        return false;
    ok = prepare_comeback(job, changes, &comeback, err);
    queue_lock(job->queue);
    ok = ok && (was_active || rejoin(job, &comeback, err));
    job_unclaim(job);
    queue_unlock(job->queue);
    cJSON_Delete(comeback.options);
    cJSON_free(comeback.asked);
    return ok;
}

bool job_resume(struct job *job, const cJSON *changes, struct error *err)
{
    return come_back(job, changes, BY_RESUME, err);
}

bool job_retry(struct job *job, const cJSON *changes, struct error *err)
{
    return come_back(job, changes, BY_RETRY, err);
}

bool job_take_up(struct job *job, struct error *err) { return come_back(job, NULL, BY_KEY, err); }

static bool check_removable(struct job *job, struct error *err)
{
    struct queue *queue = job->queue;
    if (job_is_active(job))
        return error_set(err, ERR_DENIED, "job %" PRId64 " is %s; cancel it first", job->id,
                         job_state_name(job->state));
    double deadline = clock_seconds() + PATIENCE_SECONDS;
    while (job->has_runner)
        if (queue->is_stopping || !queue_wait_until(queue, &queue->changed, deadline))
            return error_set(err, ERR_DENIED, "job %" PRId64 " has yet to stop; try again",
                             job->id);
    job_interrupt(job, WISH_CANCEL); /* Whoever waits on a paused one hears of its end. */
    return true;
}

/* The files go first, since on a full disk not even a deletion can be committed. */
bool job_remove(struct job *job, struct error *err)
{
    struct queue *queue = job->queue;
    char folder[PATH_MAX];
    queue_lock(queue);
    bool claimed = job_claim(job, err), ok = claimed && check_removable(job, err);
    queue_unlock(queue);
    ok = ok && store_job_path(queue->settings.store, job->id, "", folder, err) &&
         (folder_remove(folder) ||
          error_set(err, ERR_IO, "cannot remove %s: %s", folder, strerror(errno)));
    queue_lock(queue);
    if (ok) {
        job->is_removed = true;
        job_touch(job);
        ok = job_await_stored(job, err);
    }
    if (claimed)
        job_unclaim(job);
    queue_unlock(queue);
    if (ok)
        uploads_tidy(queue, job->owner, job->submitted_at);
    return ok;
}
