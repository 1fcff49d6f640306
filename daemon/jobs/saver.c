#include "jobs/saver.h"

#include "base/clock.h"
#include "base/folders.h"
#include "runtime/thread.h"

enum { TRAINING_PER_CHECKPOINT = 100 }; /* Seconds for each that the last one cost. */

bool saver_is_due(const struct saver *saver, double now, double interval_seconds)
{
    return interval_seconds > 0 && !saver->is_writing &&
           now - saver->last_at >=
               MAX(interval_seconds, TRAINING_PER_CHECKPOINT * saver->cost_seconds);
}

static void record(struct job *job, int64_t step, uint64_t disk_bytes)
{
    queue_lock(job->queue);
    job->checkpoint_step = step;
    job->disk_bytes = disk_bytes;
    job->is_stale = false;
    job->crashes = 0;
    job_touch(job);
    queue_dispatch(job->queue); /* It may have been running alone, as a suspect. */
    pthread_cond_broadcast(&job->queue->changed);
    queue_unlock(job->queue);
}

static void draft(struct saver *saver)
{
    saver->draft = checkpoint_draft(&saver->checkpoint, saver->folder);
    saver->is_drafted = true;
    snapshot_close(&saver->checkpoint.snapshot);
}

static void *saver_run(void *argument)
{
    struct saver *saver = argument;
    if (!saver->is_drafted)
        draft(saver);
    char jobs[PATH_MAX];
    /* The job's folder is new too, before the first. */
    saver->written =
        checkpoint_commit(saver->draft, saver->folder, &saver->err) &&
        (saver->has_synced_folder ||
         (path_format(jobs, &saver->err, "%s/..", saver->folder) && file_sync(jobs, &saver->err)));
    saver->has_synced_folder |= saver->written;
    if (saver->written)
        record(saver->job, saver->checkpoint.step, folder_disk_bytes(saver->folder));
    struct timespec used; /* On a CPU device, this thread takes its time from training. */
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    saver->write_seconds = (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
    atomic_store(&saver->has_ended, true);
    return NULL;
}

bool saver_begin(struct saver *saver, void *state, int64_t step, double train_seconds,
                 struct error *err)
{
    double start = clock_seconds();
    saver->checkpoint = (struct checkpoint){step, train_seconds, {.may_borrow = true}};
    saver->is_drafted = false;
    atomic_store(&saver->has_ended, false);
    bool taken = saver->job->kind->save(state, &saver->checkpoint.snapshot, err);
    if (taken && snapshot_has_borrowed(&saver->checkpoint.snapshot))
        draft(saver);
    saver->is_writing = taken && thread_start(&saver->thread, "checkpoint", saver_run, saver, err);
    if (!saver->is_writing && saver->is_drafted)
        checkpoint_discard(saver->draft, saver->folder);
    saver->last_at = clock_seconds();
    saver->cost_seconds = saver->last_at - start;
    if (saver->is_writing)
        saver->step = step;
    else
        snapshot_close(&saver->checkpoint.snapshot);
    return saver->is_writing;
}

bool saver_finish(struct saver *saver, struct error *err)
{
    if (!saver->is_writing)
        return true;
    pthread_join(saver->thread, NULL);
    saver->is_writing = false;
    saver->cost_seconds += saver->write_seconds;
    if (!saver->written)
        *err = saver->err;
    return saver->written;
}

bool saver_poll(struct saver *saver, struct error *err)
{
    return !atomic_load(&saver->has_ended) || saver_finish(saver, err);
}
