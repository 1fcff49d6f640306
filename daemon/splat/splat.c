#include "splat/splat.h"

#include <stdlib.h>

#include "splat/results.h"
#include "splat/state.h"

enum { METRIC_LOSS, METRIC_GAUSSIANS };

static void report_progress(const struct trainer *t, struct job_progress *progress)
{
    progress->step = t->run.schedule.step;
    progress->steps = t->run.schedule.steps;
    progress->metrics[METRIC_LOSS] = t->loss;
    progress->metrics[METRIC_GAUSSIANS] = (double)t->run.gaussians;
}

static bool on_prepare(const struct job_host *host, void **state, struct job_progress *progress,
                       struct error *err)
{
    struct trainer *t = calloc(1, sizeof *t);
    if (!t)
        return error_set(err, ERR_MEMORY, "no host memory for a job");
    *state = t;
    if (!trainer_prepare(t, host, err))
        return false;
    report_progress(t, progress);
    return true;
}

static bool on_open(void *state, const struct job_devices *devices, struct job_progress *progress,
                    struct error *err)
{
    if (!trainer_open(state, devices, err))
        return false;
    report_progress(state, progress);
    return true;
}

static bool on_step(void *state, struct job_progress *progress, struct error *err)
{
    unsigned views;
    if (!trainer_push(state, &views, err))
        return false;
    while (views--)
        if (!trainer_advance(state, err) || !results_after_step(state, err))
            return false;
    report_progress(state, progress);
    return true;
}

static bool on_save(void *state, struct snapshot *snapshot, struct error *err)
{
    return state_save(state, snapshot, err);
}

static bool on_export(void *state, const char *folder, cJSON *report, struct error *err)
{
    struct trainer *t = state;
    t->run.options->steps = t->run.schedule.step; /* A time limit settles it only now. */
    const struct communicator *c = t->crew.communicator;
    double sent = c ? (double)communicator_sent_bytes(c) / (double)t->crew.count : 0;
    double steps = (double)MAX(t->run.schedule.step - t->first_step, 1);
    return results_write(t, folder, report, err) &&
           ((cJSON_AddNumberToObject(report, "ranks", t->crew.ranks) &&
             cJSON_AddNumberToObject(report, "sent_bytes_per_step", round(sent / steps))) ||
            error_set(err, ERR_MEMORY, "no host memory for the report"));
}

static void on_close(void *state)
{
    trainer_close(state);
    free(state);
}

const struct job_kind splat_job_kind = {
    .name = "splat",
    .options = &splat_option_table,
    .metrics = {[METRIC_LOSS] = "loss", [METRIC_GAUSSIANS] = "gaussians"},
    .result_files = (const char *const[]){"model.ply", "preview.png", NULL},
    .plan = budget_plan,
    .prepare = on_prepare,
    .open = on_open,
    .step = on_step,
    .save = on_save,
    .export_snapshot = results_write_snapshot,
    .export = on_export,
    .close = on_close,
};
