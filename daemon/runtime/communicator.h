/* Collectives among a job's devices: NCCL between GPUs, shared memory between CPU devices, and MPI
 * between the CPU devices of several processes. Each device is a rank.
 *
 * A collective runs inside an op, and has ended when it returns. It gives up when the job's scope
 * fails, when another rank has, or at the timeout; then so does every other rank, and the
 * communicator is of no further use. So nothing else ever waits on a collective that hangs.
 * Ownership: it borrows all that its settings name. Threads: the job's runner, but for rank_*. */
#pragma once

#include "runtime/engine.h"

enum { MAX_RANKS = MAX_DEVICES };

struct communicator;
struct rank;
struct cluster;

struct communicator_settings {
    struct scope *scope;
    struct device *const *devices; /* This process's, all of one type. */
    size_t count;
    struct cluster *cluster; /* NULL in a job of one process. Else each process has one device. */
};

/* Every process of the job calls it. */
MUST_CHECK bool communicator_open(const struct communicator_settings *settings,
                                  struct communicator **out, struct error *err);
void communicator_close(struct communicator *c); /* With no op running. Accepts NULL. */

unsigned communicator_size(const struct communicator *c);              /* In all processes. */
struct rank *communicator_rank(struct communicator *c, size_t device); /* By place in `devices`. */
unsigned rank_number(const struct rank *rank);

/* What this process's ranks have sent to other ranks. */
uint64_t communicator_sent_bytes(const struct communicator *c);

/* Pushes ops[i] for each of this process's devices, so that all ranks run the ops that hold
 * collectives in one order. It fills in each op's device, and takes the last of its writes.
 * An op that such an op depends on must be of the same device, or of the host. */
MUST_CHECK bool communicator_push(struct communicator *c, const struct op *ops, struct error *err);

/* The rest is for those ops. Every rank makes the same calls, on device memory. */

struct message {
    unsigned peer;
    void *data;
    size_t bytes;
};

/* The messages from one rank to another, or to itself, pair up in order with those that the other
 * expects, and must have the same sizes. Empty ones are left out. */
struct messages {
    const struct message *sends, *receives;
    size_t send_count, receive_count;
};

MUST_CHECK bool rank_exchange(struct rank *rank, struct stream *stream, struct messages messages,
                              struct error *err);

/* Work that writes an exchange's sends just before it, or reads its receives just after. */
struct chore {
    bool writes;
    /* `places` has those messages. Where ranks share memory they lie at the peers, so that nothing
     * is copied; the rank's own places are then left as they were. */
    bool (*run)(struct stream *stream, const struct message *places, void *context,
                struct error *err);
    void *context;
};

/* Takes one message, which may be empty, to and from each other rank. */
MUST_CHECK bool rank_exchange_with(struct rank *rank, struct stream *stream,
                                   struct messages messages, struct chore chore, struct error *err);

/* `table` has a row for each rank. Each has filled in its own, and gets the others. */
MUST_CHECK bool rank_share(struct rank *rank, struct stream *stream, void *table, size_t row_bytes,
                           struct error *err);

/* All get the same bits. On CPU devices, those of adding the ranks in order. */
MUST_CHECK bool rank_sum(struct rank *rank, struct stream *stream, float *values, size_t count,
                         struct error *err);
