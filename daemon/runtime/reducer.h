/* Sums a flat buffer of gradients over a job's devices, and has it applied on each.
 *
 * With double buffering, one step's sum runs on STREAM_COLLECTIVE while the next step computes, and
 * is applied after that, a step late. Gradients carry the generation of the model that they are of,
 * and those of another generation are never applied.
 * Ownership: it owns the buffers, and borrows the rest. Threads: the job's runner. */
#pragma once

#include "runtime/communicator.h"
#include "runtime/memory.h"

enum { REDUCER_SLOTS = 2 };

/* One device's buffer for one step. Ops that touch it name its variable. */
struct flat_gradients {
    float *values;
    size_t count;
    struct variable *variable;
    unsigned slot; /* For the caller to file what it must remember of the step. */
};

/* Pushes the ops that apply a sum on one device. */
typedef bool reducer_apply(void *context, size_t device, struct flat_gradients sum,
                           struct error *err);

struct reducer_settings {
    struct communicator *communicator; /* NULL with one rank. */
    struct scope *scope;
    struct device *devices[MAX_DEVICES]; /* As the communicator has them. */
    struct account *accounts[MAX_DEVICES];
    size_t count;
    bool double_buffer;
    reducer_apply *apply;
    void *context;
};

struct reducer {
    struct reducer_settings settings;
    struct reducer_slot {
        struct block *blocks[MAX_DEVICES];
        struct variable *variables[MAX_DEVICES];
        size_t count;
        uint64_t generation;
        bool pending; /* Summed, or on its way, and not yet applied. */
    } slots[REDUCER_SLOTS];
    unsigned current;
};

MUST_CHECK bool reducer_open(struct reducer *r, const struct reducer_settings *settings,
                             struct error *err);
void reducer_close(struct reducer *r); /* With no op running. Also accepts a zeroed one. */

/* A step: begin, push the ops that fill each device's buffer, and submit. The buffers are not
 * cleared. `generation` changes whenever the model's shape or order does, or it is restored. */
MUST_CHECK bool reducer_begin(struct reducer *r, uint64_t generation, size_t count,
                              struct error *err);
struct flat_gradients reducer_buffer(const struct reducer *r, size_t device);
MUST_CHECK bool reducer_submit(struct reducer *r, struct error *err);

/* Applies what is pending: after the last step, and before a change that would void it. */
MUST_CHECK bool reducer_flush(struct reducer *r, uint64_t generation, struct error *err);

/* For checkpoints. The first gives the sum that the next step will apply, if there is one. The
 * second takes the place of a submit, for buffers that already hold such a sum. */
bool reducer_pending(const struct reducer *r, uint64_t generation, size_t device,
                     struct flat_gradients *sum);
void reducer_adopt(struct reducer *r);

/* The sum alone, of a buffer on each of the communicator's `devices`. Any thread. */
MUST_CHECK bool reducer_push_sum(struct communicator *c, enum stream_role stream,
                                 const struct flat_gradients *buffers, size_t devices,
                                 struct error *err);

/* After a flush: frees the buffers until the next step. It waits for the ops on them. */
MUST_CHECK bool reducer_release(struct reducer *r, struct error *err);
