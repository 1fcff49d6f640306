/* What the core knows of a kind of job.
 * Threads: each running job has a runner thread of its own, which makes every call in this table.
 * The heavy work goes into ops, which run on the device's worker. */
#pragma once

#include <stdatomic.h>

#include "proto/options.h"
#include "runtime/engine.h"
#include "runtime/memory.h"

enum { JOB_MAX_METRICS = 8 };
enum log_level { LOG_INFO, LOG_WARNING, LOG_ERROR };

/* The core owns this, and keeps it until `close` returns. */
struct job_host {
    const char *input; /* The path that the user submitted; absolute. */
    void *options;     /* The kind's struct. It fills in what it chose, for the report. */
    const atomic_bool *cancelled; /* Long host work polls this and fails with ERR_CANCELLED. */
    void (*log)(void *context, enum log_level level, const char *line); /* Any thread. */
    void *log_context;
};

/* The core owns these, from `open` until `close` returns. */
struct job_devices {
    struct scope *scope;
    struct device *devices[MAX_DEVICES];
    struct account *accounts[MAX_DEVICES];
    size_t count;
};

struct job_progress {
    int64_t step;  /* Steps pushed. */
    int64_t steps; /* May change while the job runs. The job has trained when step reaches it. */
    double metrics[JOB_MAX_METRICS]; /* In the order of the kind's names; NaN if not known. */
};

struct job_kind {
    const char *name;
    const struct option_table *options;
    const char *metrics[JOB_MAX_METRICS]; /* Unused entries are NULL. */
    const char *const *result_files;      /* What `export` writes; ends with NULL. */

    /* Loads the input on the host, holding no device, and sets progress->steps.
     * Once it has set *state, `close` follows, also after a failure. */
    bool (*prepare)(const struct job_host *host, void **state, struct job_progress *progress,
                    struct error *err);
    bool (*open)(void *state, const struct job_devices *devices, struct error *err);

    /* Pushes one step's ops and advances `progress`. It waits for earlier steps as needed, so that
     * only a few are in flight. */
    bool (*step)(void *state, struct job_progress *progress, struct error *err);

    /* Writes the result files into `folder`, and adds the kind's fields to `report`. The core adds
     * format_version, kind, steps, train_seconds, peak_bytes, devices, op_seconds and options,
     * and writes it as report.json. */
    bool (*export)(void *state, const char *folder, cJSON *report, struct error *err);

    /* No op of the job is running or will run. */
    void (*close)(void *state);
};

void job_log(const struct job_host *host, enum log_level level, const char *format, ...)
    PRINTF_LIKE(3);
