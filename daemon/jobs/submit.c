/* A job's way into the queue. */
#include "jobs/host.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/json.h"

bool queue_check_room(struct queue *queue, const struct user *user, struct error *err)
{
    size_t unfinished =
        queue->counts[JOB_QUEUED] + queue->counts[JOB_RUNNING] + queue->counts[JOB_PAUSED];
    int64_t allowed = queue->settings.policy.user_jobs;
    if (unfinished >= QUEUE_MAX_UNFINISHED)
        return error_set(err, ERR_DENIED, "the queue is full, at %d jobs; wait, or cancel some",
                         QUEUE_MAX_UNFINISHED);
    return allowed == 0 || (int64_t)user->unfinished_count < allowed ||
           error_set(err, ERR_DENIED,
                     "each user may have %" PRId64 " unfinished jobs; wait, or cancel some",
                     allowed);
}

static bool is_same_work(const struct job *earlier, const struct job *job)
{
    if (earlier->kind != job->kind || strcmp(earlier->input, job->input) != 0)
        return false;
    queue_lock(job->queue);
    char *stored = strdup(earlier->texts.asked);
    queue_unlock(job->queue);
    struct error ignored;
    cJSON *options;
    char *asked = options_renew(job->kind, stored, &options, &ignored) ? json_print(options) : NULL;
    bool is_same = asked && strcmp(asked, job->texts.asked) == 0;
    cJSON_free(asked);
    free(stored);
    return is_same;
}

/* The owner's last job with this key, if it is the same work, has more to do or results that
 * nobody has fetched, and no other client is attached to it; else NULL. */
static struct job *find_interrupted(const struct job *job)
{
    struct queue *queue = job->queue;
    const struct query query = {.question = ASK_KEYED, .owner = job->owner, .text = job->key};
    struct error ignored;
    struct job *earlier;
    int64_t id;
    if (!job->key || !database_ask(queue->database, &query, &id, &ignored) || !id ||
        !queue_find(queue, job->owner, id, &earlier, &ignored))
        return NULL;
    bool is_same = is_same_work(earlier, job);
    queue_lock(queue);
    bool goes_on = is_same && !earlier->attachment &&
                   (earlier->state != JOB_DONE || earlier->awaits_fetch) &&
                   (!job_state_has_ended(earlier->state) || earlier->checkpoint_step > 0);
    if (!goes_on)
        job_drop(earlier);
    queue_unlock(queue);
    return goes_on ? earlier : NULL;
}

/* It joins the line only once stored, so that a job that was refused has never run. */
static bool admit(struct job *job, const struct error *misfit, struct error *err)
{
    struct queue *queue = job->queue;
    struct user *user;
    if (!queue_find_user(queue, job->owner, &user, err) ||
        !(job_only_shows(job) || queue_check_room(queue, user, err))) {
        job_free(job);
        return false;
    }
    job->id = ++queue->last_id;
    job->is_new = true;
    bool ok = queue_add(queue, job, err); /* Its user is known, so this cannot fail. */
    logger_print(queue->settings.logger, LOG_INFO, "job %" PRId64 ": user %u submitted %s", job->id,
                 (unsigned)job->owner, job->input);
    job_touch(job);
    if (misfit)
        job_stop_as(job, JOB_FAILED, misfit->text);
    else if (job_only_shows(job))
        job_set_state(job, JOB_DONE, NULL);
    if (!ok || !job_await_stored(job, err)) {
        job->is_removed = true;
        job_touch(job);
        job_drop(job);
        return error_prefix(err, "cannot store the job");
    }
    job->is_new = false;
    job_enrol(job);
    queue_tell_health(queue);
    queue_dispatch(queue);
    return true;
}

bool queue_submit(struct queue *queue, const struct submission *submission, struct job **out,
                  struct error *err)
{
    struct job *job;
    if (!job_new(queue, submission, &job, err))
        return false;
    struct job *earlier = find_interrupted(job);
    if (earlier) {
        job_free(job);
        if (!job_take_up(earlier, err)) {
            job_release(earlier);
            return false;
        }
        job_attach(earlier, submission->attachment);
        *out = earlier;
        return true;
    }
    bool fits = job_plan(job, job->texts.asked, &job->demand, err);
    const struct error misfit = fits ? (struct error){0} : *err;
    if (misfit.code == ERR_USAGE || !quota_check(queue, job->owner, 0, err)) {
        job_free(job);
        return false;
    }
    job->attachment = submission->attachment;
    queue_lock(queue);
    bool ok = admit(job, fits ? NULL : &misfit, err);
    queue_unlock(queue);
    if (ok)
        *out = job;
    return ok;
}
