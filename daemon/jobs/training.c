/* A runner's steps, and the checkpoints before and between them. */
#include "jobs/runner.h"

#include <inttypes.h>

#include "base/clock.h"
#include "proto/json.h"

static const double NEWS_INTERVAL_SECONDS = 0.1;
static const double PACE_MEMORY_SECONDS = 3;

/* Steps and seconds, both fading, so that their ratio follows a model that grows. */
struct pace {
    double steps, seconds;
    int64_t last_step;
    double last_time;
};

static bool check_written(struct runner *runner, bool written)
{
    runner->outcome.cannot_write |= !written;
    return written;
}

bool runner_checkpoint(struct runner *runner, struct error *err)
{
    struct saver *saver = &runner->saver;
    if (!check_written(runner, saver_finish(saver, err)))
        return false;
    if (!runner->kind->save || runner->progress.step == saver->step ||
        saver_begin(saver, runner->state, runner->progress.step, runner->train_seconds, err))
        return true;
    /* Training may well go on without the host memory for a copy, unless the scope has failed. */
    const struct error cause = *err;
    if (cause.code != ERR_MEMORY || !scope_wait(runner->devices.scope, err))
        return false;
    job_log(&runner->host.lent, LOG_WARNING, "no checkpoint at step %" PRId64 ": %s",
            runner->progress.step, cause.text);
    return true;
}

/* `train` asked for these steps on this input, and would rather start over than fail. */
static bool refuse_checkpoint(struct runner *runner, int64_t step, struct error *err)
{
    struct job *job = runner->job;
    queue_lock(runner->queue);
    job->is_stale = true;
    runner->outcome.starts_over = job->key != NULL;
    queue_unlock(runner->queue);
    if (!runner->outcome.starts_over)
        return error_prefix(err, "cannot go on from step %" PRId64 ", and retry would start over",
                            step);
    job_log(&runner->host.lent, LOG_WARNING, "starting over, and not from step %" PRId64 ": %s",
            step, err->text);
    checkpoint_remove_all(runner->host.folder);
    return false;
}

static bool open_state(struct runner *runner, struct error *err)
{
    struct job *job = runner->job;
    struct checkpoint checkpoint = {0};
    struct error damage;
    bool found = checkpoint_read(&checkpoint, runner->host.folder, &damage, err);
    if (!found && err->code != ERR_NOT_FOUND)
        return false;
    int64_t step = found ? checkpoint.step : 0;
    if (damage.code != ERR_NONE) { /* Or the next one would push out the one that is sound. */
        job_log(&runner->host.lent, LOG_WARNING, "%s; going back to step %" PRId64, damage.text,
                step);
        checkpoint_remove(runner->host.folder, CHECKPOINT_NEWEST);
    }
    queue_lock(runner->queue);
    job->checkpoint_step = runner->saver.step = step;
    history_rewind(&job->history, step);
    queue_unlock(runner->queue);

    runner->train_seconds = found ? checkpoint.train_seconds : 0;
    runner->devices.checkpoint = found ? &checkpoint.snapshot : NULL;
    bool ok = runner->kind->open(runner->state, &runner->devices, &runner->progress, err);
    if (!ok && found) /* An op may still be reading the snapshot. */
        job_stop_ops(&runner->devices);
    runner->devices.checkpoint = NULL;
    snapshot_close(&checkpoint.snapshot);
    if (ok && found)
        job_log(&runner->host.lent, LOG_INFO, "continuing from step %" PRId64, step);
    return ok || (found && err->code == ERR_INPUT && refuse_checkpoint(runner, step, err));
}

struct orders {
    bool stop, checkpoint, lend;
};

/* Runs after every step: a clock read and a lock, and only now and then a wake-up. */
static struct orders record_step(struct runner *runner, struct pace *pace, double now)
{
    struct job *job = runner->job;
    double interval = now - pace->last_time;
    queue_lock(runner->queue);
    if (job->is_reported_stalled)
        job_note(job, LOG_INFO, "the step has ended after all");
    job->is_reported_stalled = false;
    job->stepped_at = now;
    job->progress = runner->progress;
    if (interval >= NEWS_INTERVAL_SECONDS) {
        double kept = exp(-interval / PACE_MEMORY_SECONDS);
        pace->steps = kept * pace->steps + (double)(runner->progress.step - pace->last_step);
        pace->seconds = kept * pace->seconds + interval;
        pace->last_step = runner->progress.step;
        pace->last_time = now;
        job->steps_per_second = pace->steps / pace->seconds;
        history_offer(&job->history, &job->progress, runner->train_seconds, job->steps_per_second);
        job_announce(job);
    }
    struct orders orders = {
        .stop = job->wish != WISH_NONE,
        .checkpoint =
            job->wants_checkpoint ||
            saver_is_due(&runner->saver, now, runner->queue->settings.policy.checkpoint_seconds),
        .lend = lending_is_due(job, now),
    };
    job->wants_checkpoint = false;
    queue_unlock(runner->queue);
    return orders;
}

static bool stop_early(struct runner *runner, struct error *err)
{
    if (atomic_load(&runner->job->cancelled) ||
        (runner_checkpoint(runner, err) &&
         check_written(runner, saver_finish(&runner->saver, err))))
        error_format(err, ERR_CANCELLED, "stopped");
    return false;
}

/* `*start` moves on by the time that a viewer holds the job, which is no training. */
static bool take_steps(struct runner *runner, double *start, struct error *err)
{
    struct job_progress *progress = &runner->progress;
    double every = json_number(runner->host.options, "checkpoint_every");
    struct pace pace = {.last_step = progress->step, .last_time = clock_seconds()};
    runner->saver.last_at = pace.last_time;
    /* One call may take several steps, and so pass a multiple of `every`. */
    for (int64_t before = progress->step; progress->step < progress->steps;) {
        double now = clock_seconds();
        runner->train_seconds = now - *start;
        struct orders orders = record_step(runner, &pace, now);
        if (orders.stop)
            return stop_early(runner, err);
        orders.checkpoint |=
            every >= 1 && progress->step / (int64_t)every > before / (int64_t)every;
        before = progress->step;
        if (!check_written(runner, saver_poll(&runner->saver, err)) ||
            (orders.checkpoint && !runner_checkpoint(runner, err)))
            return false;
        scope_set_step(runner->devices.scope, progress->step + 1);
        if (!(orders.lend ? lending_serve(runner, start, err)
                          : runner->kind->step(runner->state, progress, err)))
            return false;
    }
    return true;
}

bool runner_train(struct runner *runner, struct error *err)
{
    double start = clock_seconds();
    if (!open_state(runner, err))
        return false;
    start -= runner->train_seconds;
    runner_publish(runner, STAGE_TRAINING);
    lending_set_stepping(runner, true);
    bool ok = take_steps(runner, &start, err);
    lending_set_stepping(runner, false);
    if (!ok)
        return false;
    scope_set_step(runner->devices.scope, 0);
    if (!scope_wait(runner->devices.scope, err))
        return false;
    runner->train_seconds = clock_seconds() - start;
    return true;
}
