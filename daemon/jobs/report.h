/* The core's share of a job's results: report.json. */
#pragma once

#include "runtime/job_kind.h"

#define REPORT_NAME "report.json"

struct report_facts {
    const struct job_kind *kind;
    const struct job_host *host;
    const struct job_devices *devices;
    int64_t steps;
    double train_seconds;
    const char *key; /* May be NULL. */
};

/* For the kind's `export` to add to. NULL without memory. */
cJSON *report_new(const struct job_kind *kind);

/* Adds the core's fields, and writes report.json into `folder`. */
MUST_CHECK bool report_write(cJSON *report, const struct report_facts *facts, const char *folder,
                             struct error *err);

/* Writes the little that is known of results that come from a checkpoint. */
MUST_CHECK bool report_write_unfinished(const struct job_kind *kind, int64_t step,
                                        const char *folder, struct error *err);

/* The report's numbers, as JSON text to release with cJSON_free. NULL without memory. */
char *report_summarise(const cJSON *report);

/* Whether the core writes a field of that name, which a kind therefore must not. */
bool report_has_core_field(const char *name);
