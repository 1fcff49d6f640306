/* A loop on the host, spread over all cores.
 * Threads: any; the others live only for the call. */
#pragma once

#include <stddef.h>

/* The ranges do not depend on the number of threads, so neither need a result. */
enum { SPREAD_RANGE = 16384 };

typedef void range_task(void *context, size_t first, size_t end);

/* Calls the task once for each range of [0, count), with denormals flushed to zero. If no thread
 * can start, the caller does all. */
void spread_by(size_t count, size_t range_size, range_task *task, void *context);

/* For items as light as a Gaussian. */
static inline void spread(size_t count, range_task *task, void *context)
{
    spread_by(count, SPREAD_RANGE, task, context);
}
