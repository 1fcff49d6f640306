/* A model that is named on the command line, and what the report.json beside it says of it. */
#pragma once

#include "client/ctl/arguments.h"
#include "splat/view/subject.h"

struct model_file {
    char path[PATH_MAX];  /* Absolute; of a file, even if a folder was named. */
    char scene[PATH_MAX]; /* Absolute, from the second operand; or empty. */
    struct placement placement;
    double steps;   /* That it was trained for; NaN if unknown. */
    cJSON *options; /* Those that were given, over the model's own background and antialiasing. */
};

/* The first operand as a job's id; 0 if it is not a number, or a file has that name. */
int64_t operand_as_job(const struct arguments *args);

/* Close it after a failure too. */
MUST_CHECK bool model_file_open(struct model_file *file, const struct arguments *args,
                                struct error *err);
void model_file_close(struct model_file *file);

/* The model and its scene, loaded in this process. It needs no daemon. */
struct studio {
    struct model_file file;
    struct splat_options options;
    struct job_host host;
    atomic_bool never_cancelled;
    struct device_list devices;
    struct engine *engine;
    struct subject *subject;
};

/* `holdout` serves if none was given. Close it after a failure too. */
MUST_CHECK bool studio_open(struct studio *studio, const struct arguments *args, int64_t holdout,
                            struct error *err);
void studio_close(struct studio *studio);
