/* Devices whose streams run as late as their events allow: work that is issued stays queued until
 * something waits for it. A missing dependency then gives a wrong result every time. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/backend.h"

/* Shared by the devices of one test, which must outlive them. Start it zeroed. */
struct lag {
    pthread_mutex_t lock;
    atomic_size_t raw_bytes, raw_calls; /* Live bytes, and allocations so far. */
    atomic_size_t raw_limit_bytes;      /* Past this the "driver" refuses; 0 for no limit. */
    atomic_size_t follow_calls, synchronize_calls;
    atomic_bool polls_advance; /* Asking about an event lets its stream do one piece of work. */
    atomic_bool faulted;       /* Every later wait fails. */
};

typedef void lagging_work(void *argument);

MUST_CHECK bool lagging_device_add(struct device_list *list, struct lag *lag, size_t limit_bytes,
                                   enum allocator_strategy strategy, struct error *err);

/* Like a kernel launch. On the host or a CPU device, the work runs at once. */
void lagging_launch(struct stream *stream, lagging_work *work, void *argument);

/* Lets the stream do all that is queued. */
void lagging_drain(struct stream *stream);
