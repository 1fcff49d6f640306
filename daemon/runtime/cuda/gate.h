/* Keeps raw allocation and collectives apart, on all the GPUs of a process. A collective's kernel
 * waits for its peers, and cudaMalloc or cudaFree may wait for every GPU: together they deadlock.
 * Callers enter in the order that they came, and those with the same purpose share the time.
 * Ownership: the GPUs of one device list share a gate. Threads: any. */
#pragma once

#include <pthread.h>

#include "base/common.h"
#include "runtime/list.h"

enum gate_purpose {
    GATE_ALLOCATE,
    GATE_COLLECTIVE,
    GATE_ALONE, /* For both at once: NCCL allocates as it connects. */
};

struct gate {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct link waiting;
    enum gate_purpose purpose;
    unsigned inside, owners;
};

struct gate *gate_open(void); /* NULL if memory ran out. */
struct gate *gate_share(struct gate *gate);
void gate_close(struct gate *gate); /* Once for each owner. Accepts NULL. */

/* False if the time ran out. Another thread may leave for this one. */
MUST_CHECK bool gate_enter(struct gate *gate, enum gate_purpose purpose, double timeout_seconds);
void gate_leave(struct gate *gate);
