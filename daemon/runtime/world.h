/* The processes that mpirun or srun started for one job. MPI is in a module of its own, which only
 * such a job loads.
 * Ownership: a process opens one world, once. Threads: the one that opened it, unless a function
 * says otherwise. */
#pragma once

#include "runtime/communicator.h"

struct world;

MUST_CHECK bool world_open(struct world **out, struct error *err);

/* With no op running. After a failure here or elsewhere it leaves MPI unfinished, since the others
 * may never come; the launcher then ends those that are left. Accepts NULL. */
void world_close(struct world *world);

/* These three accept NULL, which is a world of one. */
unsigned world_rank(const struct world *world);
unsigned world_size(const struct world *world);

/* Every process calls it, and gets the root's bytes. */
MUST_CHECK bool world_broadcast(struct world *world, unsigned root, void *data, size_t bytes,
                                struct error *err);

/* The same from rank 0, which may be busy for long: with a scene to load or a file to write. */
MUST_CHECK bool world_await_leader(struct world *world, void *data, size_t bytes,
                                   struct error *err);

/* Tells the others why this process gives up, unless one of them gave up first. Any thread. */
void world_fail(struct world *world, const struct error *cause);

/* Fails once any process has given up, with its rank and cause. Never waits. Any thread. */
MUST_CHECK bool world_check(struct world *world, struct error *err);

/* For a communicator, one op at a time, on host memory. Poll until the messages have all ended. */
MUST_CHECK bool world_post(struct world *world, struct messages messages, struct error *err);
MUST_CHECK bool world_poll(struct world *world, bool *ended, struct error *err);
