/* Work that a thread of its own does beside the caller's. If none can start, the caller does it.
 * Ownership: a sideline stays where it is from sideline_start to sideline_finish. */
#pragma once

#include <pthread.h>

#include "base/error.h"

typedef bool sideline_work(void *context, struct error *err);

struct sideline {
    sideline_work *work; /* NULL for a sideline that was never started. */
    void *context;
    pthread_t thread;
    bool has_thread, failed;
    struct error error;
};

void sideline_start(struct sideline *sideline, const char *name, sideline_work *work,
                    void *context);

/* Waits for it. `ok` is the outcome of the caller's own work, whose error comes first. */
MUST_CHECK bool sideline_finish(struct sideline *sideline, bool ok, struct error *err);
