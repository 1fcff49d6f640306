/* A job's files, for fetching: its results, or before it is done, an export of its checkpoint. */
#include "jobs/job.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "jobs/checkpoint.h"
#include "jobs/report.h"

enum { MAX_EXPORTS = 4 }; /* At once; each holds a whole checkpoint in memory. */
static const double CHECKPOINT_PATIENCE_SECONDS = 60;

static bool results_path(const struct job *job, int64_t step, char path[PATH_MAX],
                         struct error *err)
{
    char name[48] = "results";
    if (step != RESULTS_LATEST)
        snprintf(name, sizeof name, "interim/%" PRId64, step);
    return store_job_path(job->queue->settings.store, job->id, name, path, err);
}

/* Locked. */
static bool explain_none(const struct job *job, struct error *err)
{
    if (job->state == JOB_FAILED && job->error)
        return error_set(err, ERR_NOT_FOUND, "job %" PRId64 " has no results, since it failed: %s",
                         job->id, job->error);
    return error_set(err, ERR_NOT_FOUND, "job %" PRId64 " has no results, since it is %s%s",
                     job->id, job_is_active(job) ? "still " : "", job_state_name(job->state));
}

/* Locked. If none comes in time, the one before will do. */
static void await_fresh_checkpoint(struct job *job)
{
    struct queue *queue = job->queue;
    double deadline = clock_seconds() + CHECKPOINT_PATIENCE_SECONDS;
    int64_t step = job->progress.step;
    job->wants_checkpoint = job->state == JOB_RUNNING && job->checkpoint_step < step;
    while (job->state == JOB_RUNNING && !queue->is_stopping &&
           (job->stage == STAGE_SAVING || job->checkpoint_step < step) &&
           queue_wait_until(queue, &queue->changed, deadline))
        continue;
}

/* The export before the newest stays, for a client that is still fetching it. */
static void remove_older_exports(const char *interim, int64_t newest, int64_t previous)
{
    char path[PATH_MAX];
    struct error ignored;
    DIR *folder = opendir(interim);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int64_t step = strtoll(entry->d_name, NULL, 10);
        if (step > 0 && step != newest && step != previous &&
            path_format(path, &ignored, "%s/%s", interim, entry->d_name))
            folder_remove(path);
    }
    if (folder)
        closedir(folder);
}

/* `*step` comes as that of the last export. */
static bool export_checkpoint(const struct job *job, int64_t *step, struct error *err)
{
    char folder[PATH_MAX], interim[PATH_MAX], draft[PATH_MAX], results[PATH_MAX];
    struct checkpoint checkpoint = {0};
    struct error damage;
    if (!store_job_path(job->queue->settings.store, job->id, "", folder, err) ||
        !path_format(interim, err, "%s/interim", folder) ||
        !path_format(draft, err, "%s/draft", interim))
        return false;
    bool ok = checkpoint_read(&checkpoint, folder, &damage, err) &&
              results_path(job, checkpoint.step, results, err) && store_begin_draft(draft, err) &&
              job->kind->export_snapshot(job->kind, &checkpoint.snapshot, draft, err) &&
              report_write_unfinished(job->kind, checkpoint.step, draft, err) &&
              store_commit_draft(draft, results, true, err);
    snapshot_close(&checkpoint.snapshot);
    if (!ok) {
        folder_remove(draft);
        return error_prefix(err, "job %" PRId64 " has no results", job->id);
    }
    remove_older_exports(interim, checkpoint.step, *step);
    *step = checkpoint.step;
    return true;
}

/* Locked, but lets go while it exports. */
static bool bring_up_to_date(struct job *job, int64_t *step, struct error *err)
{
    struct queue *queue = job->queue;
    await_fresh_checkpoint(job);
    if (job->state == JOB_DONE)
        return true;
    if (!job->checkpoint_step)
        return explain_none(job, err);
    if (!job_claim(job, err))
        return false;
    *step = job->interim_step;
    bool ok = true;
    if (*step != job->checkpoint_step) {
        queue_unlock(queue);
        ok = export_checkpoint(job, step, err);
        queue_lock(queue);
        job->interim_step = *step;
        job_touch(job);
    }
    job_unclaim(job);
    return ok;
}

bool job_list_results(struct job *job, cJSON **out, int64_t *step, struct error *err)
{
    struct queue *queue = job->queue;
    char folder[PATH_MAX];
    *step = RESULTS_LATEST;
    if (job_only_shows(job))
        return error_set(err, ERR_NOT_FOUND,
                         "job %" PRId64 " only shows a file, and has no results", job->id);
    queue_lock(queue);
    bool ok = job->state == JOB_DONE;
    if (!ok && !(job->kind && job->kind->save && job->kind->export_snapshot)) {
        (void)explain_none(job, err);
    } else if (!ok && queue->interim_count == MAX_EXPORTS) {
        error_format(err, ERR_DENIED, "%d unfinished jobs are being fetched; try again",
                     MAX_EXPORTS);
    } else if (!ok) {
        queue->interim_count++;
        ok = bring_up_to_date(job, step, err);
        queue->interim_count--;
    }
    queue_unlock(queue);
    return ok && results_path(job, *step, folder, err) && store_list_results(folder, out, err);
}

bool job_read_result(struct job *job, int64_t step, const char *name, uint64_t offset,
                     struct result_part *out, struct error *err)
{
    char folder[PATH_MAX];
    queue_lock(job->queue);
    if (step == RESULTS_LATEST && job->state != JOB_DONE)
        step = job->interim_step;
    bool ok = step != 0 || explain_none(job, err);
    queue_unlock(job->queue);
    return ok && results_path(job, step, folder, err) &&
           store_read_result(folder, name, offset, FETCH_MAX_BYTES, out, err);
}

void job_mark_fetched(struct job *job, uid_t fetcher)
{
    queue_lock(job->queue);
    if (job->state == JOB_DONE && job->awaits_fetch && fetcher == job->owner) {
        job->awaits_fetch = false;
        job_touch(job);
    }
    queue_unlock(job->queue);
}
