/* A kind or an operator that a plugin brings, and its share in one job: what the two have in
 * common. Ownership: the loader owns the parts, which outlive every job. A plugin_job borrows all
 * that it is given. Threads: the job's runner; the plugin may use `shown` on any. */
#pragma once

#include <pthread.h>

#include "gtrain/plugin.h"
#include "runtime/job_kind.h"
#include "runtime/list.h"
#include "runtime/reducer.h"

enum { PLUGIN_NAME_LENGTH = 20 }; /* It starts the names in a checkpoint. */

struct plugin_part {
    const char *name, *help, *plugin_name;
    int device_types, checkpoint_version;
    const struct gtrain_option *options;
    size_t options_size, options_offset; /* Of the plugin's struct, within the job's options. */
    const char *metrics[GTRAIN_MAX_METRICS];
    int metric_count, first_metric; /* Among the job's. */
    bool is_on_by_default;

    bool (*prepare)(struct gtrain_job *, struct gtrain_failure *);
    bool (*open)(struct gtrain_job *, const struct gtrain_checkpoint *, struct gtrain_failure *);
    bool (*save)(struct gtrain_job *, struct gtrain_checkpoint *, struct gtrain_failure *);
    void (*close)(struct gtrain_job *);

    /* Copies at this version's size. The one that it is not stays zeroed. */
    struct gtrain_kind kind;
    struct gtrain_operator hooks;
};

struct plugin_job {
    struct gtrain_job shown; /* First, so that the plugin's handle leads here. */
    const struct plugin_part *part;
    const struct job_host *host;
    _Atomic(struct scope *) scope; /* NULL before `open`, which sets the next two before it. */
    struct job_devices devices;
    struct communicator *communicator; /* NULL with one rank. */
    _Atomic double metrics[GTRAIN_MAX_METRICS];
    pthread_mutex_t lock; /* For `buffers`. */
    struct link buffers;

    struct reducer *reducer; /* NULL unless it is a kind that applies gradients. */
    uint64_t generation;
    bool has_begun_gradients;
};

struct gtrain_checkpoint {
    const struct plugin_part *part;
    struct snapshot *snapshot;
};

struct plugin_stream {
    struct gtrain_stream shown; /* First, as above. */
    struct stream *stream;
};

/* api.c */

extern const struct gtrain_api plugin_api;

struct plugin_stream plugin_stream_of(struct plugin_job *job, struct stream *stream, int device);
void plugin_job_release_buffers(struct plugin_job *job);

/* part.c */

/* The two halves of a call into a plugin, which may leave anything in `err`, or nothing:
 *     plugin_result(callback(..., plugin_failure(err)), err) */
struct gtrain_failure *plugin_failure(struct error *err);
bool plugin_result(bool ok, struct error *err);

static inline const void *plugin_part_options(const struct plugin_part *part, const void *options)
{
    return (const char *)options + part->options_offset;
}

bool plugin_part_is_wanted(const struct plugin_part *part, const void *options);

/* Fails with ERR_DEVICE unless it has code for that type. */
MUST_CHECK bool plugin_part_check_device(const struct plugin_part *part, enum device_type type,
                                         struct error *err);

/* `plugin_job_close` follows, also after a failure. */
MUST_CHECK bool plugin_job_prepare(struct plugin_job *job, const struct plugin_part *part,
                                   const struct job_host *host, int64_t steps, struct error *err);

/* Waits for the ops that the plugin pushes. From a checkpoint it restores the metrics and the step.
 */
MUST_CHECK bool plugin_job_open(struct plugin_job *job, const struct job_devices *devices,
                                struct communicator *communicator, struct error *err);
MUST_CHECK bool plugin_job_save(struct plugin_job *job, struct snapshot *snapshot,
                                struct error *err);
void plugin_job_read_metrics(const struct plugin_job *job, struct job_progress *progress);
MUST_CHECK bool plugin_job_report(const struct plugin_job *job, cJSON *report, struct error *err);
void plugin_job_close(struct plugin_job *job); /* With no op running. */

/* Fails with ERR_INPUT unless this version of the part saved it. */
MUST_CHECK bool plugin_checkpoint_check(const struct gtrain_checkpoint *checkpoint,
                                        struct error *err);
