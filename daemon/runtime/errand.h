/* Work that a thread of its own does beside the caller's. If none can start, the caller does it.
 * Ownership: an errand stays where it is from errand_start to errand_finish. */
#pragma once

#include <pthread.h>

#include "base/error.h"

typedef bool errand_work(void *context, struct error *err);

struct errand {
    errand_work *work; /* NULL for an errand that was never started. */
    void *context;
    pthread_t thread;
    bool has_thread, failed;
    struct error error;
};

void errand_start(struct errand *errand, const char *name, errand_work *work, void *context);

/* Waits for it. `ok` is the outcome of the caller's own work, whose error comes first. */
MUST_CHECK bool errand_finish(struct errand *errand, bool ok, struct error *err);
