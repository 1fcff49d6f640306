/* The model that a fresh job begins with. Threads: the job's runner. */
#pragma once

#include "splat/frame.h"
#include "splat/model.h"
#include "splat/seeds.h"

struct start {
    struct seeds seeds;
    struct cloud cloud; /* From --init, in place of seeds. */
    struct file_frame frame;
    size_t count;
    int sh_degree; /* The bands that are in use from the first step. */
};

MUST_CHECK bool start_open(struct start *start, const struct dataset *d,
                           const struct seeding *seeding, const struct job_host *host,
                           struct error *err);
void start_close(struct start *start); /* Also accepts a half-open or zeroed one. */

/* Makes the geometry and colour, in host memory. Free them with host_model_free, failed or not. */
MUST_CHECK bool start_lay_out(const struct start *start, int sh_degree, struct model_arrays *host,
                              struct error *err);

/* Reads a model that the job's user names. The message gives the cause alone. */
struct cloud_reading;
MUST_CHECK bool cloud_read_input(struct cloud *cloud, const struct job_host *host, const char *path,
                                 struct cloud_reading *reading, struct error *err);
