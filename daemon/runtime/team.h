/* Threads that share the tasks of one stage.
 * Ownership: whoever opens a team closes it; a CPU device owns one.
 * Threads: it serves one caller at a time, which takes tasks too; any other works alone. */
#pragma once

#include "base/error.h"

struct team;

/* `thread` is below team_size, and no two tasks run with the same one at once. */
typedef void team_task(void *context, size_t task, unsigned thread);

/* `size` counts the caller. */
MUST_CHECK bool team_open(unsigned size, struct team **out, struct error *err);
void team_close(struct team *team); /* Accepts NULL. */
unsigned team_size(const struct team *team);

/* A thread's own tasks begin here, and end at the next thread's. Stages that cut their data alike
 * find it in the same core's cache. */
size_t team_slice_start(const struct team *team, size_t count, unsigned thread);

/* Runs tasks 0 to count-1, fewer than 2^31, and returns when all have ended. A thread runs its own
 * in order, and then the last of the others', so one that is not scheduled delays nobody. Tasks run
 * with denormals flushed to zero, on the caller too. Allocates nothing. With a NULL team, or
 * from inside a task, the caller runs them all, as thread 0. */
void team_run(struct team *team, size_t count, team_task *task, void *context);

/* The same, but one outsider at a time may help, as the thread with the number team_size. */
void team_run_with_guest(struct team *team, size_t count, team_task *task, void *context);

static inline unsigned team_seats(const struct team *team) { return team_size(team) + 1; }

/* Any thread. Runs one task of such a run, if one is left, and says whether it did. */
bool team_help(struct team *team);

/* The cores that affinity and the cgroup's quota allow; at least 1. It reads many files. */
unsigned cores_available(void);

/* By affinity alone, which is quick. */
unsigned cores_allowed(void);
