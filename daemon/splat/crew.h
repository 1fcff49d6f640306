/* All of a job's devices. Those of this process are sites, and each device of the job is a rank.
 * Under MPI every process makes the same calls on its crew, its model and its trainer.
 * Ownership: it owns the communicator. Threads: the job's runner. */
#pragma once

#include "runtime/cluster.h"
#include "splat/options.h"
#include "splat/site.h"

struct crew {
    struct site sites[MAX_DEVICES];
    size_t count;
    unsigned first_rank, ranks;
    bool sharded, replicated; /* With one rank, neither. */
    struct scope *scope;
    struct cluster *cluster;           /* NULL with one process. */
    struct communicator *communicator; /* NULL with one rank. */
};

MUST_CHECK bool crew_open(struct crew *crew, const struct job_devices *devices,
                          enum splat_parallel parallel, struct error *err);
void crew_close(struct crew *crew); /* With no op running. Also accepts a zeroed crew. */

/* NULL if the rank is in another process. */
const struct site *crew_site_of(const struct crew *crew, unsigned rank);

/* Pushes an op for each site, in the order of the collectives. `args` is an array of their
 * arguments, and `accesses` of what they touch. */
MUST_CHECK bool crew_push(const struct crew *crew, const char *name, op_function *run,
                          const void *args, size_t args_bytes, const struct access *accesses,
                          struct error *err);

/* Gives every process the first one's bytes. */
MUST_CHECK bool crew_follow(const struct crew *crew, void *data, size_t bytes, struct error *err);

/* Fails in a process whose bytes are not the first one's, and names `what`. */
MUST_CHECK bool crew_check_same(const struct crew *crew, const void *data, size_t bytes,
                                const char *what, struct error *err);

MUST_CHECK bool crew_take_least(const struct crew *crew, size_t *value, struct error *err);

/* "cpu:0", "cpu:0 and cpu:1" or "4 devices", for the log. */
struct crew_name {
    char text[48];
};

struct crew_name crew_name(const struct crew *crew);
