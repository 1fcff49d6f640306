/* The processes that mpirun or srun started for one job. MPI is in a module of its own, which only
 * such a job loads.
 * Ownership: a process opens one cluster, once. Threads: the one that opened it, unless a function
 * says otherwise. */
#pragma once

#include <stdatomic.h>

#include "runtime/communicator.h"

struct cluster;

MUST_CHECK bool cluster_open(struct cluster **out, struct error *err);

/* With no op running. After a failure here or elsewhere it leaves MPI unfinished, since the others
 * may never come; the launcher then ends those that are left. Accepts NULL. */
void cluster_close(struct cluster *cluster);

/* From now on a broadcast also gives up if the scope fails or the flag is set. Each may be NULL. */
void cluster_watch(struct cluster *cluster, struct scope *scope, const atomic_bool *cancelled);

/* These three accept NULL, which is a cluster of one. */
unsigned cluster_rank(const struct cluster *cluster);
unsigned cluster_size(const struct cluster *cluster);

/* Every process calls it, and gets the root's bytes. */
MUST_CHECK bool cluster_broadcast(struct cluster *cluster, unsigned root, void *data, size_t bytes,
                                  struct error *err);

/* The same from rank 0, which may be busy for long: with a checkpoint or the results to write. */
MUST_CHECK bool cluster_await_leader(struct cluster *cluster, void *data, size_t bytes,
                                     struct error *err);

/* Waits until every process has called it, with no timeout: posing a scene may take hours. */
MUST_CHECK bool cluster_assemble(struct cluster *cluster, struct error *err);

/* Tells the others why this process gives up, unless one of them gave up first. Any thread. */
void cluster_fail(struct cluster *cluster, const struct error *cause);

/* Fails once any process has given up, with its rank and cause. Never waits. Any thread. */
MUST_CHECK bool cluster_check(struct cluster *cluster, struct error *err);

/* For a communicator, one op at a time, on host memory. Poll until the messages have all ended. */
MUST_CHECK bool cluster_post(struct cluster *cluster, struct messages messages, struct error *err);
MUST_CHECK bool cluster_poll(struct cluster *cluster, bool *ended, struct error *err);
