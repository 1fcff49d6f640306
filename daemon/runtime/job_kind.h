/* What the core knows of a kind of job.
 * Threads: each running job has a runner thread of its own, which makes every call in this table.
 * The heavy work goes into ops, which run on the device's worker. */
#pragma once

#include <stdatomic.h>

#include "proto/options.h"
#include "runtime/engine.h"
#include "runtime/memory.h"
#include "runtime/snapshot.h"
#include "runtime/viewing.h"

enum { JOB_MAX_METRICS = 8 };
enum log_level { LOG_INFO, LOG_WARNING, LOG_ERROR };

/* Starts the name of a cache entry that is quick to make again: a private daemon leaves none. */
#define JOB_CACHE_SPARE "spare-"

/* The core owns this, and keeps it until `close` returns. */
struct job_host {
    const struct job_kind *kind; /* With what plugins added; may be NULL outside a daemon. */
    const char *input;           /* The path that the user submitted; absolute. */
    void *options;               /* The kind's struct. It fills in what it chose, for the report. */
    const atomic_bool *cancelled; /* Long host work polls this and fails with ERR_CANCELLED. */

    /* Folders for the kind's own files; NULL if there is none. The first lasts as long as the job's
     * record. The second is shared by its user's jobs, and each entry in it may go when unused. */
    const char *work_folder, *cache_folder;

    /* For the job_* functions below. Any thread may call them, and each may be NULL. */
    void (*log)(void *context, enum log_level level, const char *line);
    void (*show_activity)(void *context, const char *activity, double fraction);
    bool (*open_input)(void *context, const char *path, int *fd, struct error *err);
    void *log_context;
};

/* The devices that a job would get. */
struct device_offer {
    enum device_type type;
    size_t count;
    size_t limit_bytes; /* On each. */
};

/* On each device. */
struct memory_plan {
    size_t least_bytes, wanted_bytes;
};

/* The core owns these, from `open` until `close` returns. */
struct job_devices {
    struct scope *scope;
    struct device *devices[MAX_DEVICES];
    struct account *accounts[MAX_DEVICES];
    size_t count;
    const struct snapshot
        *checkpoint;         /* To continue from, or NULL; it lasts until `open` returns. */
    struct cluster *cluster; /* Its processes under MPI. The core leaves it NULL; see lockstep.h. */
};

struct job_progress {
    int64_t step;  /* Steps pushed. */
    int64_t steps; /* May change while the job runs. The job has trained when step reaches it. */
    double metrics[JOB_MAX_METRICS]; /* In the order of the kind's names; NaN if not known. */
};

struct job_kind {
    const char *name;

    /* It has `viewing` and none of the functions below. Its jobs are done once they are submitted,
     * are in no list, and are forgotten after a day. */
    bool only_shows;

    const struct option_table *options;
    const char *metrics[JOB_MAX_METRICS]; /* Unused entries are NULL. */
    const struct job_viewing *viewing;    /* NULL if there is nothing to look at. */

    /* The loader of plugins fills in the last two, in a copy: with the operators if the kind takes
     * any, or for a plugin's own kind, with that. */
    bool takes_operators;
    const struct plugin_part *parts;
    size_t part_count;

    /* Optional, and quick: it loads nothing large and keeps no state. A job that cannot fit gets
     * ERR_MEMORY, with its need, the limit and the options that would help. One that cannot run on
     * that type of device gets ERR_DEVICE. */
    bool (*plan)(const struct job_host *host, const struct device_offer *offer,
                 struct memory_plan *plan, struct error *err);

    /* Loads the input on the host, holding no device, and sets progress->steps.
     * Once it has set *state, `close` follows, also after a failure. */
    bool (*prepare)(const struct job_host *host, void **state, struct job_progress *progress,
                    struct error *err);

    /* From a checkpoint, it refuses an input that has changed, and sets all of `progress`. */
    bool (*open)(void *state, const struct job_devices *devices, struct job_progress *progress,
                 struct error *err);

    /* Pushes one step's ops and advances `progress`. It waits for earlier steps as needed, so that
     * only a few are in flight. */
    bool (*step)(void *state, struct job_progress *progress, struct error *err);

    /* Optional. Between steps, it adds all that `open` needs to go on as if it had not stopped.
     * It waits for the steps in flight, and changes nothing that later ones do. */
    bool (*save)(void *state, struct snapshot *snapshot, struct error *err);

    /* Optional. Writes what result files it can from a snapshot alone, on any thread. */
    bool (*export_snapshot)(const struct job_kind *kind, const struct snapshot *snapshot,
                            const char *folder, struct error *err);

    /* Writes the result files into `folder`, and adds the kind's fields to `report`. The core adds
     * format_version, kind, steps, train_seconds, peak_bytes, devices, op_seconds and options,
     * and writes it as report.json. Only `close` follows it, failed or not. */
    bool (*export)(void *state, const char *folder, cJSON *report, struct error *err);

    /* No op of the job is running or will run. */
    void (*close)(void *state);
};

/* In a list that ends with NULL; NULL if there is none. */
const struct job_kind *job_kind_find(const struct job_kind *const *kinds, const char *name);

/* None of the job's ops is running on return, or will run. Accepts one that has no scope yet. */
void job_stop_ops(const struct job_devices *devices);

void job_log(const struct job_host *host, enum log_level level, const char *format, ...)
    PRINTF_LIKE(3);

/* Says what `prepare` is busy with, such as "matching features"; the fraction is NaN if unknown. */
void job_show_activity(const struct job_host *host, const char *activity, double fraction);

/* Opens a regular file or a folder to read, if the job's user may. It never waits. Every path that
 * a user names, inside the input too, goes through here. A missing one gives ERR_NOT_FOUND.
 * The message gives the cause alone; the caller adds the name. */
MUST_CHECK bool job_open_input(const struct job_host *host, const char *path, int *fd,
                               struct error *err);
