/* The core's share of a job's results: report.json, and the list of files. */
#pragma once

#include "runtime/job_kind.h"

struct report_facts {
    const struct job_kind *kind;
    const struct job_host *host;
    const struct job_devices *devices;
    int64_t steps;
    double train_seconds;
};

/* For the kind's `export` to add to. NULL without memory. */
cJSON *report_new(const struct job_kind *kind);

/* Adds the core's fields, and writes report.json into `folder`. */
MUST_CHECK bool report_write(cJSON *report, const struct report_facts *facts, const char *folder,
                             struct error *err);

/* An array of {name, bytes}: the kind's files that `folder` holds, then report.json. */
MUST_CHECK bool report_list_files(const struct job_kind *kind, const char *folder, cJSON **out,
                                  struct error *err);
