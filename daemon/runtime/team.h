/* Threads that share the tasks of one stage.
 * Ownership: whoever opens a team closes it; a CPU device owns one.
 * Threads: one caller at a time, which takes tasks too. */
#pragma once

#include "base/error.h"

struct team;

/* `thread` is below team_size, and no two tasks run with the same one at once. */
typedef void team_task(void *context, size_t task, unsigned thread);

/* `size` counts the caller. */
MUST_CHECK bool team_open(unsigned size, struct team **out, struct error *err);
void team_close(struct team *team); /* Accepts NULL. */
unsigned team_size(const struct team *team);

/* Hands out tasks 0 to count-1 in order and returns when all have ended. It waits for tasks, not
 * for threads, so a thread that is not scheduled delays nobody. Tasks run with denormals flushed
 * to zero, on the caller too. Allocates nothing. */
void team_run(struct team *team, size_t count, team_task *task, void *context);

/* The cores that affinity and the cgroup's quota allow; at least 1. */
unsigned cores_available(void);
