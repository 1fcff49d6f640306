/* A communicator's parts, and what a way of moving bytes provides. */
#pragma once

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "runtime/communicator.h"

struct rank {
    alignas(64) _Atomic uint64_t meetings; /* That it has come to. */

    /* What it brings to a meeting, for this process's other ranks to read until the next. */
    struct message *sends, *receives; /* None is empty, or for the rank itself. */
    size_t send_count, receive_count, capacity;
    float *values;
    size_t value_count;

    struct chore chore;
    const struct message *chore_places; /* [size - 1] */

    struct communicator *communicator;
    struct device *device;
    unsigned number, place; /* In the job, and in this process. */
    struct variable *order;
    _Atomic uint64_t sent_bytes;
};

struct communicator {
    struct rank ranks[MAX_DEVICES];
    unsigned count, size; /* Ranks here, and in all. */
    struct scope *scope;
    struct cluster *cluster;
    double timeout_seconds;
    double link_speed; /* Bytes a second, to slow the link for benchmarks; 0 for no limit. */
    const struct transport *transport;
    void *context; /* The transport's. */

    pthread_mutex_t lock; /* For pushing, and for breaking. */
    atomic_bool broken;
    struct error cause; /* Written once, before `broken` is set. */
};

/* One rank's wait for the others, through all the phases of one collective. */
struct vigil {
    struct rank *rank;
    struct stream *stream; /* NULL on the runner. */
    double began;
    const char *awaited; /* For the message at the timeout. */
    bool closing;        /* The scope has ended, so only a short timeout ends the wait. */
};

struct transport {
    bool (*open)(struct communicator *c, struct error *err); /* Optional; `close` follows anyway. */
    void (*close)(struct communicator *c);                   /* Optional. */

    /* These take their arguments from the vigil's rank. */
    bool (*exchange)(struct vigil *vigil, struct error *err);
    bool (*run_chore)(struct vigil *vigil, struct error *err); /* Optional: in the peers' memory. */
    bool (*sum)(struct vigil *vigil, struct error *err);
};

extern const struct transport transport_shared, transport_mpi, transport_nccl;

struct vigil vigil_begin(struct rank *rank, struct stream *stream);

/* Pauses briefly, unless it is time to give up. */
MUST_CHECK bool vigil_keep(struct vigil *vigil, struct error *err);

/* Waits until all of this process's ranks have called it as often. */
MUST_CHECK bool vigil_meet(struct vigil *vigil, struct error *err);

/* Makes the other ranks give up. *err becomes the first cause that any of them met. */
void communicator_break(struct communicator *c, struct error *err);

/* The share of a sum's values that one rank adds up starts here. */
static inline size_t sum_share_start(size_t count, unsigned rank, unsigned size)
{
    const size_t line = 64 / sizeof(float);
    return MIN(DIV_UP(count, line) * rank / size * line, count);
}
