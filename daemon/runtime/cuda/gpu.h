/* A CUDA device's parts, for this folder alone.
 * Threads: CUDA's current device belongs to the thread, so each way in calls gpu_enter. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/backend.h"
#include "runtime/cuda.h"
#include "runtime/cuda/gate.h"

enum { STAGING_SLOTS = 32, STAGING_SLOT_BYTES = 1 << 20, TRAIL_LENGTH = 256 };

/* A piece of a copy, on its way through pinned memory. */
struct slot {
    cudaEvent_t copied;
    char *host_to; /* NULL in an upload. */
    size_t bytes;
};

struct launch {
    const char *name;
    int64_t step;
};

/* A stream, and what is in flight on it. Both rings are indexed by counts that only grow. */
struct channel {
    cudaStream_t stream;
    char *pinned; /* [STAGING_SLOTS][STAGING_SLOT_BYTES]; NULL for STREAM_COLLECTIVE */
    struct slot slots[STAGING_SLOTS];
    uint64_t filled_count, emptied_count;
    struct launch trail[TRAIL_LENGTH];
    uint64_t launched_count, ended_count;
};

struct gpu {
    int number;
    struct gpu *next;     /* A ring of the GPUs in one device list; fixed while they work. */
    pthread_mutex_t lock; /* For the channels' rings and for poisoning; never held during a wait. */
    struct gate *gate;    /* The ring's. */
    pthread_mutex_t start_lock;
    atomic_bool started; /* It has its context and streams. A full GPU gets them later. */
    size_t headroom_bytes;
    struct channel channels[STREAM_ROLES];
    atomic_size_t undelivered_count; /* Slots that hold a download. */
    atomic_bool poisoned;
    struct error failure; /* Written once, before `poisoned` is set. */
};

/* If this fails, so does the call after it. */
static inline void gpu_enter(const struct gpu *gpu) { (void)cudaSetDevice(gpu->number); }

/* Goes before each raw allocation or free, and gate_leave after. A collective ends by its own
 * timeout, so this fails only if aborting one has hung. */
MUST_CHECK static inline bool gpu_hold_collectives(const struct gpu *gpu)
{
    const double timeout_seconds = 300;
    gpu_enter(gpu);
    return gate_enter(gpu->gate, GATE_ALLOCATE, timeout_seconds);
}

/* failure.c */

/* As cuda_check. `step` is 0 if it is not known. */
MUST_CHECK bool gpu_check(struct gpu *gpu, cudaError_t status, const char *what, int64_t step,
                          struct error *err);

/* For the calls that order work. Once one of them has failed, nobody can tell what still runs, so
 * any error puts the device out of service. */
MUST_CHECK bool gpu_check_order(struct gpu *gpu, cudaError_t status, const char *what,
                                struct error *err);

/* False also if the device has failed, which the next call that can fail reports. */
bool event_is_complete(cudaEvent_t event);

bool gpu_issued(void *context, enum stream_role role, const char *name, struct op_terms terms,
                struct error *err);
bool gpu_check_service(void *context, struct error *err);
uint64_t gpu_launched_count(struct gpu *gpu, enum stream_role role);
void gpu_note_ended(struct gpu *gpu, enum stream_role role, uint64_t count);

/* staging.c */

cudaError_t staging_open(struct channel *channel);
void staging_close(struct channel *channel); /* Also accepts a half-open one. */
bool staging_upload(void *context, enum stream_role role, void *to, const void *from, size_t bytes,
                    struct error *err);
bool staging_download(void *context, enum stream_role role, void *to, const void *from,
                      size_t bytes, struct error *err);

/* Moves the downloads that have arrived to their places, on all the GPUs, since one GPU's event
 * may stand for another's work too. Comes before the host is told that any event has ended. */
void staging_deliver(struct gpu *gpu);

/* discover.c */

/* Fills in the spec's model and limit, and starts the GPU unless another program has filled it.
 * After a failure, close the GPU too. */
MUST_CHECK bool gpu_discover(struct gpu *gpu, struct device_spec *spec, struct error *err);

/* Makes the context and the streams and proves that a kernel runs, unless that has been done. */
MUST_CHECK bool gpu_start(struct gpu *gpu, struct error *err);
void gpu_stop(struct gpu *gpu); /* Also accepts one that is half started. */

/* What is free, less the headroom. It starts the GPU if it can. */
size_t gpu_available_bytes(void *context);
