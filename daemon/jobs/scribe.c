/* The one thread that writes to the database. Changes that come while it waits for the disk share
 * its next commit. What cannot be stored stays in memory, and is tried again. */
#include "jobs/job.h"

#include "base/clock.h"

enum { BATCH_JOBS = 64 };
static const double RETRY_SECONDS = 1;

struct batch {
    size_t count;
    struct job *jobs[BATCH_JOBS]; /* Each held. */
    struct job_row rows[BATCH_JOBS];
    uint64_t edits[BATCH_JOBS];
    bool is_whole, has_checkpoint;
};

static void list_unstored(struct job *job)
{
    if (job->is_unstored)
        return;
    job->is_unstored = true;
    job->holds++;
    TAILQ_INSERT_TAIL(&job->queue->unstored, job, unstored_link);
}

void job_touch(struct job *job)
{
    job->edits++;
    list_unstored(job);
    job->queue->has_new_edits = true;
    pthread_cond_signal(&job->queue->scribe_wanted);
}

bool job_await_stored(struct job *job, struct error *err)
{
    struct queue *queue = job->queue;
    uint64_t edits = job->edits;
    while (job->tried_edits < edits)
        pthread_cond_wait(&queue->changed, &queue->mutex);
    if (job->stored_edits < edits)
        *err = queue->store_failure;
    return job->stored_edits >= edits;
}

static void batch_take(struct batch *batch, struct queue *queue)
{
    *batch = (struct batch){.is_whole = true};
    for (struct job *job; batch->count < BATCH_JOBS && (job = TAILQ_FIRST(&queue->unstored));) {
        TAILQ_REMOVE(&queue->unstored, job, unstored_link);
        job->is_unstored = false;
        batch->is_whole &= job_to_row(job, &batch->rows[batch->count]);
        batch->has_checkpoint |= job->checkpoint_step > 0;
        batch->edits[batch->count] = job->edits;
        batch->jobs[batch->count++] = job;
    }
}

static void batch_settle(struct batch *batch, bool stored, bool retries)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        bool was_settled = job->tried_edits >= job->state_edit;
        job->tried_edits = batch->edits[i];
        if (stored) {
            job->stored_edits = batch->edits[i];
            job->stored_lines = batch->rows[i].lines.end;
        } else if (retries) {
            list_unstored(job);
        }
        if (!was_settled)
            job_announce(job);
        job_row_close(&batch->rows[i]);
        job_drop(job);
    }
}

void *scribe_run(void *argument)
{
    struct queue *queue = argument;
    struct batch batch;
    bool was_stored = true;
    queue_lock(queue);
    for (;;) {
        while (TAILQ_EMPTY(&queue->unstored) && !queue->is_closing)
            pthread_cond_wait(&queue->scribe_wanted, &queue->mutex);
        if (TAILQ_EMPTY(&queue->unstored))
            break;
        if (!was_stored && !queue->has_new_edits && !queue->is_closing)
            queue_wait_until(queue, &queue->scribe_wanted, clock_seconds() + RETRY_SECONDS);
        queue->has_new_edits = false;
        bool is_last_try = queue->is_closing;
        batch_take(&batch, queue);
        queue_unlock(queue);

        struct error err = {ERR_MEMORY, "no memory to store a job"};
        bool stored = batch.is_whole && database_write(queue->database, batch.rows, batch.count,
                                                       batch.has_checkpoint, &err);
        if (!stored && was_stored)
            logger_print(queue->settings.logger, LOG_ERROR, "%s; trying again", err.text);
        if (stored && !was_stored)
            logger_print(queue->settings.logger, LOG_INFO, "the job database is up to date again");
        was_stored = stored;

        queue_lock(queue);
        if (!stored)
            queue->store_failure = err;
        batch_settle(&batch, stored, !is_last_try);
        pthread_cond_broadcast(&queue->changed);
    }
    queue_unlock(queue);
    return NULL;
}
