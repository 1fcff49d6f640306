#include "splat/splat.h"

#include <stdlib.h>

#include "proto/json.h"
#include "runtime/lockstep.h"
#include "splat/model_export.h"
#include "splat/results.h"
#include "splat/state.h"
#include "splat/view/live.h"

enum { METRIC_LOSS, METRIC_GAUSSIANS };

struct splat_job {
    struct trainer trainer; /* First, so that the kind's state is a trainer to those who look. */
    struct lockstep lockstep;
};

static bool end_call(struct splat_job *job, bool ok, struct job_progress *progress,
                     const struct error *err)
{
    const struct trainer *t = &job->trainer;
    if (!lockstep_result(&job->lockstep, ok, err))
        return false;
    progress->step = t->run.schedule.step;
    progress->steps = t->run.schedule.steps;
    progress->metrics[METRIC_LOSS] = t->loss;
    progress->metrics[METRIC_GAUSSIANS] = (double)t->run.gaussians;
    operators_read_metrics(&t->operators, progress);
    return true;
}

static bool on_plan(const struct job_host *host, const struct device_offer *offer,
                    struct memory_plan *plan, struct error *err)
{
    struct device_offer all = *offer;
    operators_note_needs(host);
    return operators_check_device(host, offer->type, err) && lockstep_widen_offer(&all, err) &&
           budget_plan(host, &all, plan, err);
}

static bool on_prepare(const struct job_host *host, void **state, struct job_progress *progress,
                       struct error *err)
{
    struct splat_job *job = calloc(1, sizeof *job);
    if (!job)
        return error_set(err, ERR_MEMORY, "no host memory for a job");
    *state = job;
    bool ok = lockstep_open(&job->lockstep, host->kind ? host->kind : &splat_job_kind, host, err) &&
              trainer_prepare(&job->trainer, host, err) &&
              lockstep_announce_job(&job->lockstep, err);
    return end_call(job, ok, progress, err);
}

static bool on_open(void *state, const struct job_devices *devices, struct job_progress *progress,
                    struct error *err)
{
    struct splat_job *job = state;
    struct job_devices all = *devices;
    bool ok =
        lockstep_announce_open(&job->lockstep, &all, err) && trainer_open(&job->trainer, &all, err);
    return end_call(job, ok, progress, err);
}

static bool on_step(void *state, struct job_progress *progress, struct error *err)
{
    struct splat_job *job = state;
    struct trainer *t = &job->trainer;
    unsigned views = 0;
    bool ok = lockstep_announce(&job->lockstep, LOCKSTEP_STEP, err) && trainer_push(t, &views, err);
    while (ok && views--)
        ok = trainer_advance(t, err) && results_after_step(t, err);
    ok = ok && operators_after_step(&t->operators, &t->model, &t->run.schedule, err);
    return end_call(job, ok, progress, err);
}

static bool on_save(void *state, struct snapshot *snapshot, struct error *err)
{
    struct splat_job *job = state;
    bool ok = lockstep_announce(&job->lockstep, LOCKSTEP_SAVE, err) &&
              operators_save(&job->trainer.operators, snapshot, err) &&
              state_save(&job->trainer, snapshot, err);
    return lockstep_result(&job->lockstep, ok, err);
}

static bool on_export_snapshot(const struct job_kind *kind, const struct snapshot *snapshot,
                               const char *folder, struct error *err)
{
    (void)kind;
    return model_export_snapshot(snapshot, folder, err);
}

static bool report_devices(const struct trainer *t, double sent_bytes, cJSON *report,
                           struct error *err)
{
    const struct crew *crew = &t->crew;
    double steps = (double)MAX(t->run.schedule.step - t->first_step, 1), peaks[MAX_DEVICES];
    for (size_t i = 0; i < crew->count; i++)
        peaks[i] = (double)account_peak_bytes(crew->sites[i].account);
    return (cJSON_AddNumberToObject(report, "ranks", crew->ranks) &&
            cJSON_AddNumberToObject(report, "sent_bytes_per_step",
                                    round(sent_bytes / (double)crew->count / steps)) &&
            json_put(report, "device_peak_bytes",
                     cJSON_CreateDoubleArray(peaks, (int)crew->count))) ||
           error_set(err, ERR_MEMORY, "no host memory for the report");
}

static bool on_export(void *state, const char *folder, cJSON *report, struct error *err)
{
    struct splat_job *job = state;
    struct trainer *t = &job->trainer;
    t->run.options->steps = t->run.schedule.step; /* A time limit settles it only now. */
    bool ok =
        lockstep_announce(&job->lockstep, LOCKSTEP_EXPORT, err) && scope_wait(t->crew.scope, err);
    uint64_t sent = t->crew.communicator ? communicator_sent_bytes(t->crew.communicator) : 0;
    ok = ok && results_write(t, folder, report, err) &&
         report_devices(t, (double)sent, report, err) &&
         operators_report(&t->operators, report, err);
    return lockstep_result(&job->lockstep, ok, err);
}

static void on_close(void *state)
{
    struct splat_job *job = state;
    lockstep_announce_close(&job->lockstep);
    trainer_close(&job->trainer);
    lockstep_close(&job->lockstep);
    free(job);
}

const struct job_kind splat_job_kind = {
    .name = "splat",
    .options = &splat_option_table,
    .metrics = {[METRIC_LOSS] = "loss", [METRIC_GAUSSIANS] = "gaussians", [METRIC_PSNR] = "psnr"},
    .viewing = &splat_viewing,
    .takes_operators = true,
    .plan = on_plan,
    .prepare = on_prepare,
    .open = on_open,
    .step = on_step,
    .save = on_save,
    .export_snapshot = on_export_snapshot,
    .export = on_export,
    .close = on_close,
};
