/* What the core lends a kind for one job: its options, folders, log and guarded input. */
#pragma once

#include "jobs/access.h"
#include "jobs/job.h"

struct host {
    struct job_host lent;
    struct job *job;
    struct file_access access;
    cJSON *options; /* As the user asked for them. */
    atomic_bool never_cancelled;
    char folder[PATH_MAX], work_folder[PATH_MAX], cache_folder[PATH_MAX];
};

/* `options` is JSON text. Only a host `for_running` has a log and a work folder.
 * Close it after a failure too. Waits on the disk. */
MUST_CHECK bool host_open(struct host *host, struct job *job, const char *options, bool for_running,
                          struct error *err);
void host_close(struct host *host);

/* Works out what the job needs with these options, and fails if this daemon cannot give it: with
 * ERR_USAGE for too many devices, or ERR_MEMORY. Other faults are left for its runner to find. */
MUST_CHECK bool job_plan(struct job *job, const char *options, struct demand *demand,
                         struct error *err);
