/* A loop on the host, spread over all cores.
 * Threads: any; the others live only for the call, or until their team is closed. */
#pragma once

#include "runtime/team.h"

/* The ranges do not depend on the number of threads, so neither need a result. */
enum { SPREAD_RANGE = 4096 };

typedef void range_task(void *context, size_t first, size_t end);

/* Calls the task once for each range of [0, count), with denormals flushed to zero. If no thread
 * can start, the caller does all. */
void spread_by(size_t count, size_t range_size, range_task *task, void *context);

/* For items as light as a Gaussian, in ranges of SPREAD_RANGE. */
void spread(size_t count, range_task *task, void *context);

/* Threads start one by one, so a series of such loops shares a team. The caller closes it. It is
 * NULL if the items are too few, or no thread can start. */
struct team *spread_team(size_t count);

/* Without a team, it is `spread`. */
void spread_on(struct team *team, size_t count, range_task *task, void *context);
