#include "jobs/runner.h"

#include <stdlib.h>
#include <string.h>

#include "base/folders.h"
#include "jobs/report.h"
#include "proto/json.h"

static bool check_wanted(const struct runner *runner, struct error *err)
{
    return !atomic_load(&runner->job->cancelled) || error_set(err, ERR_CANCELLED, "cancelled");
}

void runner_publish(struct runner *runner, enum job_stage stage)
{
    struct job *job = runner->job;
    char *options = json_print(options_to_json(runner->kind->options, runner->host.lent.options));
    queue_lock(runner->queue);
    if (!job->is_dismissed) {
        if (options)
            job_replace_text(&job->texts.options, options);
        options = NULL;
        if (stage == STAGE_LOADING && job->checkpoint_step) /* The kind has yet to see it. */
            job->progress.steps = runner->progress.steps;
        else
            job->progress = runner->progress;
        if (stage == STAGE_SAVING && runner->train_seconds > 0) {
            job->steps_per_second = (double)runner->progress.step / runner->train_seconds;
            history_offer(&job->history, &job->progress, runner->train_seconds,
                          job->steps_per_second);
        }
        job->stage = stage;
        job->activity[0] = '\0';
        job_announce(job);
    }
    queue_unlock(runner->queue);
    cJSON_free(options);
}

/* A crash counts against the job only if the next daemon can see that it was at work. On a full
 * disk it goes on all the same, and its first checkpoint pauses it. */
static void await_stored(struct runner *runner)
{
    struct error ignored;
    queue_lock(runner->queue);
    bool stored = job_await_stored(runner->job, &ignored);
    (void)stored;
    queue_unlock(runner->queue);
}

/* A job that an earlier daemon planned may face other devices now. */
static bool plan_anew(struct runner *runner, const char *asked, struct demand demand,
                      struct error *err)
{
    if (demand.is_planned)
        return true;
    if (!job_plan(runner->job, asked, &demand, err))
        return false;
    queue_lock(runner->queue);
    if (!runner->job->is_dismissed)
        runner->job->demand = demand;
    queue_unlock(runner->queue);
    return true;
}

static bool prepare(struct runner *runner, struct error *err)
{
    struct job *job = runner->job;
    await_stored(runner);
    queue_lock(runner->queue);
    char *asked = strdup(job->texts.asked);
    struct demand demand = job->demand;
    runner->progress.steps = job->progress.steps;
    runner->outcome.was_sync = runner->queue->settings.policy.sync || job->retries_in_sync;
    queue_unlock(runner->queue);
    for (size_t i = 0; i < JOB_MAX_METRICS; i++)
        runner->progress.metrics[i] = NAN;
    if (!asked)
        return error_set(err, ERR_MEMORY, "no memory for the job's options");
    /* Its folders come first, so that a state folder that cannot be written costs no training. */
    bool ok = host_open(&runner->host, job, asked, true, err);
    runner->outcome.cannot_write = !ok && err->code == ERR_IO;
    ok = ok && plan_anew(runner, asked, demand, err);
    free(asked);
    runner->outcome.was_sync |= json_is_true(runner->host.options, "sync");
    if (!ok || !check_wanted(runner, err) ||
        !runner->kind->prepare(&runner->host.lent, &runner->state, &runner->progress, err))
        return false;
    runner_publish(runner, STAGE_LOADING);
    return true;
}

static void expose_scope(struct runner *runner, struct scope *scope)
{
    queue_lock(runner->queue);
    runner->job->scope = scope;
    queue_unlock(runner->queue);
}

static bool open_devices(struct runner *runner, struct error *err)
{
    struct job_devices *devices = &runner->devices;
    const struct device_list *list = runner->queue->settings.devices;
    if (list->surprising)
        job_log(&runner->host.lent, LOG_WARNING, "%s", list->passed_over.text);
    if (!job_await_devices(runner->job, err))
        return false;
    await_stored(runner);
    /* Only this thread changes the devices of a job that is running. */
    for (size_t i = 0; i < list->count; i++) {
        if (!(runner->job->devices >> i & 1))
            continue;
        size_t rank = devices->count++;
        devices->devices[rank] = list->devices[i];
        if (!device_check(list->devices[i], err) ||
            !account_open(list->devices[i], &devices->accounts[rank], err))
            return false;
    }
    if (!scope_open(runner->queue->settings.engine, &devices->scope, err))
        return false;
    if (runner->outcome.was_sync)
        scope_set_sync(devices->scope);
    expose_scope(runner, devices->scope);
    return check_wanted(runner, err); /* A cancel that came before has set only the flag. */
}

static bool export_results(struct runner *runner, const char *draft, cJSON *report,
                           struct error *err)
{
    struct report_facts facts = {
        .kind = runner->kind,
        .host = &runner->host.lent,
        .devices = &runner->devices,
        .steps = runner->progress.step,
        .train_seconds = runner->train_seconds,
        .key = runner->job->key, /* Fixed while it runs. */
    };
    if (!report)
        return error_set(err, ERR_MEMORY, "no memory for the report");
    return store_begin_draft(draft, err) &&
           runner->kind->export(runner->state, draft, report, err) &&
           scope_wait(runner->devices.scope, err) && report_write(report, &facts, draft, err);
}

/* The last checkpoint is written beside the results. It lets the job train on later, and if the
 * results cannot be written, it saves the training. */
static bool save(struct runner *runner, struct error *err)
{
    struct job *job = runner->job;
    bool is_private = runner->queue->settings.is_private;
    char draft[PATH_MAX], results[PATH_MAX];
    runner_publish(runner, STAGE_SAVING);
    if (!path_format(draft, err, "%s/draft", runner->host.folder) ||
        !path_format(results, err, "%s/results", runner->host.folder) ||
        (!is_private && !runner_checkpoint(runner, err)))
        return false;
    cJSON *report = report_new(runner->kind);
    bool ok = export_results(runner, draft, report, err) &&
              store_commit_draft(draft, results, !is_private, err);
    if (!ok) {
        job_stop_ops(&runner->devices); /* One of them may still hold the report. */
        runner->outcome.cannot_write = err->code == ERR_IO;
        folder_remove(draft);
    }
    char *summary = ok ? report_summarise(report) : NULL;
    cJSON_Delete(report);
    queue_lock(runner->queue);
    job_replace_text(&job->texts.summary, summary);
    queue_unlock(runner->queue);
    if (ok)
        runner_publish(runner, STAGE_SAVING);
    return ok;
}

static void runner_close(struct runner *runner)
{
    struct job *job = runner->job;
    struct error err;
    job_stop_ops(&runner->devices);
    if (runner->state)
        runner->kind->close(runner->state);
    expose_scope(runner, NULL);
    scope_close(runner->devices.scope);
    for (size_t i = 0; i < runner->devices.count; i++) {
        account_close(runner->devices.accounts[i]);
        runner->outcome.poisoned |= !device_check(runner->devices.devices[i], &err);
    }
    if (!saver_finish(&runner->saver, &err))
        job_log(&runner->host.lent, LOG_WARNING, "the last checkpoint is lost: %s", err.text);
    else if (runner->outcome.is_done && runner->saver.written)
        checkpoint_remove(runner->host.folder, CHECKPOINT_PREVIOUS);
    uint64_t disk_bytes = runner->host.folder[0] ? folder_disk_bytes(runner->host.folder) : 0;
    queue_lock(runner->queue);
    job->disk_bytes = disk_bytes;
    if (runner->outcome.starts_over)
        job_forget_progress(job, runner->host.options);
    queue_unlock(runner->queue);
    host_close(&runner->host);
}

void *runner_run(void *argument)
{
    struct job *job = argument;
    struct runner runner = {.job = job, .queue = job->queue, .kind = job->kind};
    struct error *err = &runner.outcome.error;
    runner.saver.job = job;
    runner.saver.folder = runner.host.folder;
    error_format(err, ERR_DEVICE, "the job failed without saying why");
    runner.outcome.is_done = prepare(&runner, err) && open_devices(&runner, err) &&
                             runner_train(&runner, err) && save(&runner, err);
    runner_close(&runner);
    job_end_run(job, &runner.outcome);
    return NULL;
}
