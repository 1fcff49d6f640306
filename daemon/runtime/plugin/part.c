#include "runtime/plugin/part.h"

#include <math.h>
#include <string.h>

#include "proto/json.h"
#include "runtime/cluster.h"

#define SAME(ours, theirs) ((int)(ours) == (int)(theirs))
_Static_assert(sizeof(struct gtrain_failure) == sizeof(struct error) &&
                   offsetof(struct gtrain_failure, text) == offsetof(struct error, text) &&
                   SAME(ERR_USAGE, GTRAIN_FAIL_USAGE) && SAME(ERR_INPUT, GTRAIN_FAIL_INPUT) &&
                   SAME(ERR_IO, GTRAIN_FAIL_IO) && SAME(ERR_MEMORY, GTRAIN_FAIL_MEMORY) &&
                   SAME(ERR_DEVICE, GTRAIN_FAIL_OTHER) &&
                   SAME(ERR_CANCELLED, GTRAIN_FAIL_CANCELLED) &&
                   SAME(ERR_NOT_FOUND, GTRAIN_FAIL_NOT_FOUND) &&
                   SAME(ERR_DENIED, GTRAIN_FAIL_DENIED),
               "an error crosses the ABI as it is");
_Static_assert(SAME(MAX_DEVICES, GTRAIN_MAX_DEVICES) && SAME(LOG_WARNING, GTRAIN_LOG_WARNING) &&
                   SAME(LOG_ERROR, GTRAIN_LOG_ERROR) && (int)GTRAIN_MAX_METRICS <= JOB_MAX_METRICS,
               "the ABI is frozen");

enum { FACTS_VERSION = 1, BARE_FACTS_BYTES = 80 };

/* What a checkpoint holds of every part. Fields are only ever added, at the end. */
struct facts {
    int32_t version, plugin_version;
    int64_t step;
    double metrics[GTRAIN_MAX_METRICS];
};

struct gtrain_failure *plugin_failure(struct error *err)
{
    err->code = ERR_NONE;
    err->text[0] = '\0';
    return (struct gtrain_failure *)err;
}

bool plugin_result(bool ok, struct error *err)
{
    if (ok)
        return true;
    err->text[sizeof err->text - 1] = '\0';
    if (err->code < ERR_USAGE || err->code > ERR_DENIED)
        err->code = ERR_DEVICE;
    return err->text[0] ? false : error_set(err, err->code, "failed without giving a reason");
}

bool plugin_part_is_wanted(const struct plugin_part *part, const void *options)
{
    return !part->hooks.is_wanted || part->hooks.is_wanted(plugin_part_options(part, options));
}

static int shown_type(enum device_type type)
{
    return type == DEVICE_CPU ? GTRAIN_DEVICE_CPU : GTRAIN_DEVICE_CUDA;
}

bool plugin_part_check_device(const struct plugin_part *part, enum device_type type,
                              struct error *err)
{
    return part->device_types & shown_type(type) ||
           error_set(err, ERR_DEVICE, "'%s' has no code for %s; give the daemon --devices %s",
                     part->name, type == DEVICE_CPU ? "the CPU" : "GPUs",
                     type == DEVICE_CPU ? "cuda:0" : "cpu:0");
}

bool plugin_job_prepare(struct plugin_job *job, const struct plugin_part *part,
                        const struct job_host *host, int64_t steps, struct error *err)
{
    job->shown = (struct gtrain_job){.size = sizeof job->shown,
                                     .api = &plugin_api,
                                     .options = plugin_part_options(part, host->options),
                                     .input = host->input,
                                     .steps = steps};
    job->part = part;
    job->host = host;
    for (size_t i = 0; i < COUNT_OF(job->metrics); i++)
        job->metrics[i] = NAN;
    pthread_mutex_init(&job->lock, NULL);
    list_init(&job->buffers);
    return !part->prepare || plugin_result(part->prepare(&job->shown, plugin_failure(err)), err);
}

/* The space keeps it apart from the arrays of the kind, whatever the part is called. */
static const char *name_facts(const struct plugin_part *part, char name[SNAPSHOT_NAME_BYTES])
{
    snprintf(name, SNAPSHOT_NAME_BYTES, "%s facts", part->name);
    return name;
}

/* NULL if the part had no share in it. An older checkpoint has them under the part's bare name. */
static const struct snapshot_array *find_facts(const struct gtrain_checkpoint *checkpoint)
{
    char name[SNAPSHOT_NAME_BYTES];
    const struct snapshot_array *saved =
        snapshot_find(checkpoint->snapshot, name_facts(checkpoint->part, name));
    const struct snapshot_array *bare = snapshot_find(checkpoint->snapshot, checkpoint->part->name);
    return saved ? saved : bare && bare->bytes == BARE_FACTS_BYTES ? bare : NULL;
}

static bool read_facts(const struct gtrain_checkpoint *checkpoint, struct facts *facts,
                       struct error *err)
{
    const struct plugin_part *part = checkpoint->part;
    const struct snapshot_array *saved = find_facts(checkpoint);
    *facts = (struct facts){0};
    if (saved)
        memcpy(facts, saved->data, MIN(saved->bytes, sizeof *facts));
    if (facts->version > FACTS_VERSION)
        return error_set(err, ERR_INPUT, "the checkpoint is from a later version of gtrain");
    if (facts->version != FACTS_VERSION || facts->step < 0)
        return error_set(err, ERR_INPUT, "the checkpoint is not one of '%s'", part->name);
    return facts->plugin_version == part->checkpoint_version ||
           error_set(err, ERR_INPUT,
                     "the checkpoint has version %d, and this '%s' reads version %d",
                     facts->plugin_version, part->name, part->checkpoint_version);
}

bool plugin_checkpoint_check(const struct gtrain_checkpoint *checkpoint, struct error *err)
{
    struct facts facts;
    return read_facts(checkpoint, &facts, err);
}

/* Ops may still use the checkpoint, so this waits also after a failure, which stays the cause. */
static bool end_checkpoint_call(struct plugin_job *job, bool ok, struct error *err)
{
    struct error later;
    ok = plugin_result(ok, err);
    return scope_wait(job->scope, ok ? err : &later) && ok;
}

bool plugin_job_open(struct plugin_job *job, const struct job_devices *devices,
                     struct communicator *communicator, struct error *err)
{
    const struct plugin_part *part = job->part;
    job->devices = *devices;
    job->communicator = communicator;
    job->shown.device_type = shown_type(device_type(devices->devices[0]));
    job->shown.device_count = (int)devices->count;
    job->shown.first_rank = (int)cluster_rank(devices->cluster);
    job->shown.rank_count = (int)(cluster_size(devices->cluster) * devices->count);
    job->scope = devices->scope;
    if (!plugin_part_check_device(part, device_type(devices->devices[0]), err))
        return false;

    const struct gtrain_checkpoint checkpoint = {part, (struct snapshot *)devices->checkpoint};
    bool resumes = devices->checkpoint && (part->kind.size || find_facts(&checkpoint));
    if (resumes) {
        struct facts facts;
        if (!read_facts(&checkpoint, &facts, err))
            return false;
        job->shown.step = facts.step;
        for (size_t i = 0; i < COUNT_OF(job->metrics); i++)
            job->metrics[i] = facts.metrics[i];
    }
    return !part->open ||
           end_checkpoint_call(
               job, part->open(&job->shown, resumes ? &checkpoint : NULL, plugin_failure(err)),
               err);
}

bool plugin_job_save(struct plugin_job *job, struct snapshot *snapshot, struct error *err)
{
    const struct plugin_part *part = job->part;
    struct gtrain_checkpoint checkpoint = {part, snapshot};
    if (!scope_wait(job->scope, err) ||
        (part->save &&
         !end_checkpoint_call(job, part->save(&job->shown, &checkpoint, plugin_failure(err)), err)))
        return false;
    struct facts facts = {FACTS_VERSION, part->checkpoint_version, job->shown.step, {0}};
    for (size_t i = 0; i < COUNT_OF(job->metrics); i++)
        facts.metrics[i] = job->metrics[i];
    char name[SNAPSHOT_NAME_BYTES];
    return snapshot_put(snapshot, name_facts(part, name), &facts, sizeof facts, err);
}

void plugin_job_read_metrics(const struct plugin_job *job, struct job_progress *progress)
{
    for (int i = 0; i < job->part->metric_count; i++)
        progress->metrics[job->part->first_metric + i] = job->metrics[i];
}

bool plugin_job_report(const struct plugin_job *job, cJSON *report, struct error *err)
{
    for (int i = 0; i < job->part->metric_count; i++)
        if (!cJSON_HasObjectItem(report, job->part->metrics[i]) &&
            !json_put_number(report, job->part->metrics[i], job->metrics[i]))
            return error_set(err, ERR_MEMORY, "no host memory for the report");
    return true;
}

void plugin_job_close(struct plugin_job *job)
{
    if (!job->part)
        return;
    if (job->scope)
        scope_report_skipped(job->scope);
    if (job->part->close)
        job->part->close(&job->shown);
    plugin_job_release_buffers(job);
    pthread_mutex_destroy(&job->lock);
}
