/* The thread that takes one job through its kind's table: prepare, open, steps, export, close. */
#include "jobs/job.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "jobs/report.h"
#include "proto/json.h"

static const double NEWS_INTERVAL_SECONDS = 0.1;
static const double PACE_MEMORY_SECONDS = 3;

/* Steps and seconds, both fading, so that their ratio follows a model that grows. */
struct pace {
    double steps, seconds;
    int64_t last_step;
    double last_time;
};

struct runner {
    struct job *job;
    const struct job_kind *kind;
    const struct queue_settings *settings;
    struct job_host host;
    struct job_devices devices;
    struct job_progress progress;
    void *state;
    bool sync;
    double train_seconds;
    char draft[PATH_MAX];
};

static void runner_lock(struct runner *runner) { pthread_mutex_lock(&runner->job->queue->mutex); }

static void runner_unlock(struct runner *runner)
{
    pthread_mutex_unlock(&runner->job->queue->mutex);
}

static void on_log(void *context, enum log_level level, const char *line)
{
    struct runner *runner = context;
    runner_lock(runner);
    job_note(runner->job, level, line);
    runner_unlock(runner);
}

static bool check_wanted(const struct runner *runner, struct error *err)
{
    return !atomic_load(&runner->job->cancelled) || error_set(err, ERR_CANCELLED, "cancelled");
}

/* Shows clients the progress, and the options as the kind has filled them in. */
static void publish(struct runner *runner, enum job_stage stage)
{
    struct job *job = runner->job;
    cJSON *options = options_to_json(runner->kind->options, runner->host.options);
    runner_lock(runner);
    if (options) {
        cJSON_Delete(job->options);
        job->options = options;
    }
    job->progress = runner->progress;
    if (runner->train_seconds > 0)
        job->steps_per_second = (double)runner->progress.step / runner->train_seconds;
    job->stage = stage;
    job_announce(job);
    runner_unlock(runner);
}

static bool prepare(struct runner *runner, struct error *err)
{
    struct job *job = runner->job;
    runner->host.options = malloc(runner->kind->options->struct_bytes + 1);
    if (!runner->host.options)
        return error_set(err, ERR_MEMORY, "no memory for the job's options");
    /* Only this thread writes the job's options and progress, so it reads them freely. */
    runner->progress = job->progress;
    runner->sync = runner->settings->sync || cJSON_IsTrue(json_get(job->options, "sync"));
    /* The folder comes first, so that a state folder that cannot be written costs no training. */
    if (!options_from_json(runner->kind->options, job->options, runner->host.options, err) ||
        !store_begin_draft(runner->settings->store, job->id, runner->draft, err) ||
        !check_wanted(runner, err) ||
        !runner->kind->prepare(&runner->host, &runner->state, &runner->progress, err))
        return false;
    publish(runner, STAGE_LOADING);
    return true;
}

static void expose_scope(struct runner *runner, struct scope *scope)
{
    runner_lock(runner);
    runner->job->scope = scope;
    runner_unlock(runner);
}

static bool open_devices(struct runner *runner, struct error *err)
{
    struct job_devices *devices = &runner->devices;
    const struct device_list *list = runner->settings->devices;
    if (list->surprising)
        job_log(&runner->host, LOG_WARNING, "%s", list->passed_over.text);
    if (!queue_await_device(runner->job, err) || !device_check(runner->job->device, err) ||
        !scope_open(runner->settings->engine, &devices->scope, err))
        return false;
    if (runner->sync)
        scope_set_sync(devices->scope);
    expose_scope(runner, devices->scope);
    devices->devices[0] = runner->job->device;
    devices->count = 1;
    /* A cancel that came before the scope was exposed has set only the flag. */
    return account_open(devices->devices[0], &devices->accounts[0], err) &&
           check_wanted(runner, err);
}

/* Runs after every step: a clock read and a lock, and only now and then a wake-up. */
static void record_step(struct runner *runner, struct pace *pace)
{
    struct job *job = runner->job;
    double now = clock_seconds(), interval = now - pace->last_time;
    runner_lock(runner);
    job->progress = runner->progress;
    if (interval >= NEWS_INTERVAL_SECONDS) {
        double kept = exp(-interval / PACE_MEMORY_SECONDS);
        pace->steps = kept * pace->steps + (double)(runner->progress.step - pace->last_step);
        pace->seconds = kept * pace->seconds + interval;
        pace->last_step = runner->progress.step;
        pace->last_time = now;
        job->steps_per_second = pace->steps / pace->seconds;
        job_announce(job);
    }
    runner_unlock(runner);
}

static bool train(struct runner *runner, struct error *err)
{
    double start = clock_seconds();
    if (!runner->kind->open(runner->state, &runner->devices, &runner->progress, err))
        return false;
    publish(runner, STAGE_TRAINING);
    struct pace pace = {.last_step = runner->progress.step, .last_time = clock_seconds()};
    while (runner->progress.step < runner->progress.steps) {
        scope_set_step(runner->devices.scope, runner->progress.step + 1);
        if (!check_wanted(runner, err) ||
            !runner->kind->step(runner->state, &runner->progress, err))
            return false;
        record_step(runner, &pace);
    }
    scope_set_step(runner->devices.scope, 0);
    if (!scope_wait(runner->devices.scope, err))
        return false;
    runner->train_seconds = clock_seconds() - start;
    return true;
}

static void stop_ops(struct runner *runner)
{
    struct error cancelled;
    if (!runner->devices.scope)
        return;
    scope_cancel(runner->devices.scope);
    bool ended_well = scope_wait(runner->devices.scope, &cancelled);
    (void)ended_well;
}

static bool export_results(struct runner *runner, cJSON *report, struct error *err)
{
    struct report_facts facts = {
        .kind = runner->kind,
        .host = &runner->host,
        .devices = &runner->devices,
        .steps = runner->progress.step,
        .train_seconds = runner->train_seconds,
    };
    return runner->kind->export(runner->state, runner->draft, report, err) &&
           scope_wait(runner->devices.scope, err) &&
           report_write(report, &facts, runner->draft, err);
}

static bool save(struct runner *runner, struct error *err)
{
    struct job *job = runner->job;
    publish(runner, STAGE_SAVING);
    cJSON *report = report_new(runner->kind);
    if (!report)
        return error_set(err, ERR_MEMORY, "no memory for the report");
    bool ok = export_results(runner, report, err);
    if (!ok)
        stop_ops(runner); /* One of them may still hold the report. */
    cJSON_Delete(report);
    if (!ok)
        return false;
    publish(runner, STAGE_SAVING);
    /* Nobody reads `results` before the job is done. */
    return report_list_files(runner->kind, runner->draft, &job->results, err) &&
           store_commit_draft(runner->settings->store, job->id, err);
}

static void runner_close(struct runner *runner)
{
    stop_ops(runner);
    if (runner->state)
        runner->kind->close(runner->state);
    expose_scope(runner, NULL);
    scope_close(runner->devices.scope);
    for (size_t i = 0; i < runner->devices.count; i++)
        account_close(runner->devices.accounts[i]);
    free(runner->host.options);
}

void *runner_run(void *argument)
{
    struct job *job = argument;
    struct runner runner = {.job = job, .kind = job->kind, .settings = &job->queue->settings};
    runner.host = (struct job_host){
        .input = job->input,
        .cancelled = &job->cancelled,
        .log = on_log,
        .log_context = &runner,
    };
    struct error err = {.code = ERR_DEVICE, .text = "the job failed without saying why"};
    bool ok = prepare(&runner, &err) && open_devices(&runner, &err) && train(&runner, &err) &&
              save(&runner, &err);
    runner_close(&runner);
    if (!ok)
        store_remove_draft(runner.settings->store, job->id);
    queue_end_job(job, ok ? NULL : &err);
    queue_leave(job->queue);
    return NULL;
}
