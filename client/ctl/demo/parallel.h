/* A parallel loop that needs no device. */
#pragma once

#include <stddef.h>

/* Runs tasks 0 to count-1 on all cores, or on as many threads as the system grants. */
void parallel_run(size_t count, void (*task)(void *context, size_t index), void *context);
