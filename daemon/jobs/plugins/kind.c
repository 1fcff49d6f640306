#include "jobs/plugins/kind.h"

#include <stdlib.h>

#include "runtime/cluster.h"
#include "runtime/lockstep.h"
#include "runtime/transfer.h"

/* A part's name has no space, so these clash with nothing. */
#define PENDING_SUM "pending gradients"
#define PENDING_GENERATION "pending generation"

struct common_options {
    int64_t steps, device_count, checkpoint_every;
    bool double_buffer, sync;
};

struct kind_job {
    struct plugin_job job;
    struct lockstep lockstep;
    struct communicator *communicator;
    struct reducer reducer;
};

static struct common_options *options_of(const struct kind_job *k) { return k->job.host->options; }

static bool end_call(struct kind_job *k, bool ok, struct job_progress *progress,
                     const struct error *err)
{
    if (!lockstep_result(&k->lockstep, ok, err))
        return false;
    progress->step = k->job.shown.step;
    progress->steps = options_of(k)->steps = MAX(k->job.shown.steps, k->job.shown.step);
    plugin_job_read_metrics(&k->job, progress);
    return true;
}

static bool on_plan(const struct job_host *host, const struct device_offer *offer,
                    struct memory_plan *plan, struct error *err)
{
    *plan = (struct memory_plan){0};
    return plugin_part_check_device(host->kind->parts, offer->type, err);
}

static bool on_prepare(const struct job_host *host, void **state, struct job_progress *progress,
                       struct error *err)
{
    const struct common_options *options = host->options;
    struct device_offer wanted = {.count = (size_t)options->device_count};
    struct kind_job *k = calloc(1, sizeof *k);
    if (!k)
        return error_set(err, ERR_MEMORY, "no host memory for a job");
    *state = k;
    bool ok = lockstep_open(&k->lockstep, host->kind, host, err) &&
              lockstep_widen_offer(&wanted, err) &&
              plugin_job_prepare(&k->job, host->kind->parts, host, options->steps, err) &&
              lockstep_announce_job(&k->lockstep, err);
    return end_call(k, ok, progress, err);
}

static bool on_apply(void *context, size_t device, struct flat_gradients sum, struct error *err)
{
    struct plugin_job *job = context;
    return plugin_result(job->part->kind.apply(&job->shown, (int)device, sum.values,
                                               (struct gtrain_variable *)sum.variable,
                                               plugin_failure(err)),
                         err);
}

static bool open_communicator(struct kind_job *k, const struct job_devices *devices,
                              struct error *err)
{
    const struct communicator_settings settings = {.scope = devices->scope,
                                                   .devices = devices->devices,
                                                   .count = devices->count,
                                                   .cluster = devices->cluster};
    return (devices->count == 1 && !devices->cluster) ||
           communicator_open(&settings, &k->communicator, err);
}

static bool open_reducer(struct kind_job *k, const struct job_devices *devices, struct error *err)
{
    struct reducer_settings settings = {.communicator = k->communicator,
                                        .scope = devices->scope,
                                        .count = devices->count,
                                        .double_buffer = options_of(k)->double_buffer,
                                        .apply = on_apply,
                                        .context = &k->job};
    for (size_t i = 0; i < devices->count; i++) {
        settings.devices[i] = devices->devices[i];
        settings.accounts[i] = devices->accounts[i];
    }
    k->job.reducer = &k->reducer;
    return reducer_open(&k->reducer, &settings, err);
}

static bool transfer(const struct kind_job *k, size_t device, op_function *run, struct transfer t,
                     struct variable *variable, struct error *err)
{
    const struct op op = {.name = "copy",
                          .device = k->job.devices.devices[device],
                          .run = run,
                          .arguments = &t,
                          .argument_bytes = sizeof t,
                          .writes = {variable}};
    return scope_push(k->job.scope, &op, err) && scope_wait_variable(k->job.scope, variable, err);
}

/* Applying them early would change the run, so they are part of its state. */
static bool save_gradients(const struct kind_job *k, struct snapshot *snapshot, struct error *err)
{
    const uint64_t generation = k->job.generation;
    struct flat_gradients sum;
    if (!k->job.reducer || !reducer_pending(&k->reducer, generation, 0, &sum))
        return true;
    struct transfer t = {.from = sum.values, .bytes = sum.count * sizeof(float)};
    return snapshot_put(snapshot, PENDING_GENERATION, &generation, sizeof generation, err) &&
           snapshot_add(snapshot, PENDING_SUM, t.bytes, &t.to, err) &&
           transfer(k, 0, transfer_download, t, sum.variable, err);
}

static bool restore_gradients(struct kind_job *k, const struct snapshot *checkpoint,
                              struct error *err)
{
    const struct snapshot_array *sum = checkpoint ? snapshot_find(checkpoint, PENDING_SUM) : NULL;
    const void *generation;
    if (!sum)
        return true;
    if (!snapshot_get(checkpoint, PENDING_GENERATION, sizeof k->job.generation, &generation, err))
        return false;
    k->job.generation = *(const uint64_t *)generation;
    size_t count = sum->bytes / sizeof(float);
    bool ok = reducer_begin(&k->reducer, k->job.generation, count, err);
    for (size_t i = 0; ok && i < k->job.devices.count; i++) {
        struct flat_gradients buffer = reducer_buffer(&k->reducer, i);
        struct transfer t = {buffer.values, sum->data, count * sizeof(float)};
        ok = transfer(k, i, transfer_upload, t, buffer.variable, err);
    }
    if (ok)
        reducer_adopt(&k->reducer);
    return ok &&
           (options_of(k)->double_buffer || reducer_flush(&k->reducer, k->job.generation, err));
}

static bool settle_if_over(struct kind_job *k, struct error *err)
{
    return k->job.shown.step < k->job.shown.steps ||
           ((!k->job.reducer || reducer_flush(&k->reducer, k->job.generation, err)) &&
            scope_wait(k->job.scope, err));
}

static bool on_open(void *state, const struct job_devices *devices, struct job_progress *progress,
                    struct error *err)
{
    struct kind_job *k = state;
    struct job_devices all = *devices;
    bool ok = lockstep_announce_open(&k->lockstep, &all, err) && open_communicator(k, &all, err) &&
              plugin_job_open(&k->job, &all, k->communicator, err) &&
              (k->job.shown.steps > 0 || error_set(err, ERR_USAGE, "the job needs --steps")) &&
              (!k->job.part->kind.apply ||
               (open_reducer(k, &all, err) && restore_gradients(k, all.checkpoint, err))) &&
              settle_if_over(k, err);
    return end_call(k, ok, progress, err);
}

static bool take_step(struct kind_job *k, struct error *err)
{
    struct plugin_job *job = &k->job;
    uint64_t pushed_before = scope_pushed_count(job->scope);
    if (!plugin_result(job->part->kind.step(&job->shown, plugin_failure(err)), err))
        return false;
    if (job->has_begun_gradients)
        return error_set(err, ERR_USAGE, "a step must end with gradients_submit once it has begun");
    job->shown.step++;
    return scope_wait_for_room(job->scope, scope_pushed_count(job->scope) - pushed_before, err) &&
           settle_if_over(k, err);
}

static bool on_step(void *state, struct job_progress *progress, struct error *err)
{
    struct kind_job *k = state;
    bool ok = lockstep_announce(&k->lockstep, LOCKSTEP_STEP, err) && take_step(k, err);
    return end_call(k, ok, progress, err);
}

static bool on_save(void *state, struct snapshot *snapshot, struct error *err)
{
    struct kind_job *k = state;
    bool ok = lockstep_announce(&k->lockstep, LOCKSTEP_SAVE, err) &&
              plugin_job_save(&k->job, snapshot, err) && save_gradients(k, snapshot, err);
    return lockstep_result(&k->lockstep, ok, err);
}

static bool on_export_snapshot(const struct job_kind *kind, const struct snapshot *snapshot,
                               const char *folder, struct error *err)
{
    const struct gtrain_checkpoint checkpoint = {kind->parts, (struct snapshot *)snapshot};
    return plugin_checkpoint_check(&checkpoint, err) &&
           plugin_result(kind->parts->kind.write_results(&plugin_api, &checkpoint, folder,
                                                         plugin_failure(err)),
                         err);
}

static bool on_export(void *state, const char *folder, cJSON *report, struct error *err)
{
    struct kind_job *k = state;
    struct snapshot snapshot = {0};
    bool ok = lockstep_announce(&k->lockstep, LOCKSTEP_EXPORT, err) &&
              plugin_job_save(&k->job, &snapshot, err) &&
              (k->job.shown.first_rank > 0 ||
               on_export_snapshot(k->job.host->kind, &snapshot, folder, err)) &&
              plugin_job_report(&k->job, report, err);
    snapshot_close(&snapshot);
    return lockstep_result(&k->lockstep, ok, err);
}

static void on_close(void *state)
{
    struct kind_job *k = state;
    lockstep_announce_close(&k->lockstep);
    plugin_job_close(&k->job);
    reducer_close(&k->reducer);
    communicator_close(k->communicator);
    lockstep_close(&k->lockstep);
    free(k);
}

#define AT(field) offsetof(struct common_options, field)

/* clang-format off */
static const struct option_spec common_specs[] = {
    {.name = "steps", .type = OPTION_INT, .offset = AT(steps), .min = 1, .max = 1e12,
     .help = "Steps to train; the kind chooses otherwise"},
    {.name = "device-count", .type = OPTION_INT, .offset = AT(device_count), .min = 1,
     .max = MAX_DEVICES, .preset = "1", .help = "Devices that train this job together"},
    {.name = "double-buffer", .type = OPTION_FLAG, .offset = AT(double_buffer), .preset = "false",
     .help = "Sum one step's gradients while the next computes"},
    {.name = "checkpoint-every", .type = OPTION_INT, .offset = AT(checkpoint_every), .min = 1,
     .max = 1e12, .help = "Also save a checkpoint after every N steps"},
    {.name = "sync", .type = OPTION_FLAG, .offset = AT(sync), .preset = "false",
     .help = "Wait for and check every op, to find the one that fails"},
};
/* clang-format on */

static const struct option_table common_table = {.specs = common_specs,
                                                 .count = COUNT_OF(common_specs),
                                                 .struct_bytes = sizeof(struct common_options)};

const struct job_kind plugin_kind_pattern = {
    .options = &common_table,
    .plan = on_plan,
    .prepare = on_prepare,
    .open = on_open,
    .step = on_step,
    .save = on_save,
    .export_snapshot = on_export_snapshot,
    .export = on_export,
    .close = on_close,
};
