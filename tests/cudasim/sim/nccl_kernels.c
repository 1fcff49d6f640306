/* NCCL's kernels. Each holds up its stream until its peers' kernels have started too, and touches
 * memory as work of its own stream, so that a missing wait on any rank shows. */
#include "nccl.h"

#include <stdlib.h>
#include <string.h>

/* The kernel that a rank is running, if it can make progress. */
static struct batch *running_at(const struct ncclComm *comm, int rank)
{
    const struct ncclComm *peer = comm_find(comm->id, rank);
    struct batch *batch = peer ? peer->batches : NULL;
    return batch && batch->started && !batch->stalled && sim.poison[peer->device] == cudaSuccess
               ? batch
               : NULL;
}

static struct call *first_open(const struct batch *batch, enum call_kind kind, int peer)
{
    struct call *call = batch ? batch->calls : NULL;
    while (call && (call->done || call->kind != kind || call->peer != peer))
        call = call->next;
    return call;
}

static bool has_ended(const struct batch *batch)
{
    for (const struct call *call = batch->calls; call; call = call->next)
        if (!call->done)
            return false;
    return true;
}

static bool touch(const struct batch *batch, const void *address, size_t bytes, enum access access)
{
    sim.running = batch->work;
    bool ok = !bytes || memory_access(address, bytes, access);
    if (ok && bytes && memory_device(address) != batch->comm->device) {
        sim_fault(cudaErrorIllegalAddress, "NCCL: a rank's buffer is on another GPU");
        ok = false;
    }
    sim.running = NULL;
    return ok;
}

static void complain(const struct batch *batch, const char *what)
{
    sim.running = batch->work;
    sim_fault(cudaErrorLaunchFailure, "NCCL: %s", what);
    sim.running = NULL;
}

static void deliver(struct batch *sender, struct batch *receiver)
{
    struct call *out, *in;
    while ((out = first_open(sender, CALL_SEND, receiver->comm->rank)) &&
           (in = first_open(receiver, CALL_RECEIVE, sender->comm->rank))) {
        out->done = in->done = true;
        if (out->bytes != in->bytes)
            complain(receiver, "a send and its receive differ in size");
        else if (touch(sender, out->from, out->bytes, ACCESS_MOVE) &&
                 touch(receiver, in->to, in->bytes, ACCESS_WRITE))
            memcpy(in->to, out->from, in->bytes);
    }
}

/* From the last rank down: NCCL promises the same bits on all ranks, and no order. */
static void reduce(const struct ncclComm *comm)
{
    const int size = comm->size;
    struct call *calls[SIM_DEVICES];
    struct batch *batches[SIM_DEVICES];
    size_t bytes = 0;
    for (int rank = 0; rank < size; rank++) {
        batches[rank] = running_at(comm, rank);
        calls[rank] = first_open(batches[rank], CALL_ALL_REDUCE, 0);
        if (!calls[rank])
            return;
        bytes = calls[rank]->bytes;
    }
    float *total = sim_calloc(bytes);
    bool ok = true;
    for (int rank = size; rank-- > 0;) {
        calls[rank]->done = true;
        if (calls[rank]->bytes != bytes)
            complain(batches[rank], "the ranks of an all-reduce differ in size");
        ok = ok && calls[rank]->bytes == bytes &&
             touch(batches[rank], calls[rank]->from, bytes, ACCESS_READ);
        for (size_t i = 0; ok && i < bytes / sizeof *total; i++)
            total[i] += ((const float *)calls[rank]->from)[i];
    }
    for (int rank = 0; ok && rank < size; rank++)
        if (touch(batches[rank], calls[rank]->to, bytes, ACCESS_WRITE))
            memcpy(calls[rank]->to, total, bytes);
    free(total);
}

/* True if every rank then still waits, which only a different order of calls can cause. */
static bool make_progress(const struct ncclComm *comm)
{
    reduce(comm);
    bool all_wait = true;
    for (int to = 0; to < comm->size; to++)
        for (int from = 0; from < comm->size; from++)
            if (running_at(comm, to) && running_at(comm, from))
                deliver(running_at(comm, from), running_at(comm, to));
    for (int rank = 0; rank < comm->size; rank++)
        all_wait &= running_at(comm, rank) && !has_ended(running_at(comm, rank));
    return all_wait;
}

static void batch_free(struct batch *batch)
{
    for (struct call *call = batch->calls, *next; call; call = next) {
        next = call->next;
        free(call);
    }
    free(batch);
}

static bool is_blocked(struct work *work)
{
    struct batch *batch = *(struct batch **)work->payload;
    struct ncclComm *comm = batch->comm;
    if (comm && comm->batches != batch) /* A communicator runs one kernel at a time. */
        return true;
    if (comm && sim.poison[work->device] == cudaSuccess) {
        batch->started = true;
        if (make_progress(comm))
            complain(batch, "the ranks issue different operations, or in different orders");
        if (!has_ended(batch))
            return true;
    }
    if (comm) {
        comm->batches = batch->next;
        sim.pending_collectives--;
    }
    batch_free(batch);
    return false;
}

static void run_nothing(void *payload) { (void)payload; }

void batch_launch(struct batch *batch)
{
    *(struct batch **)sim_enqueue(batch->stream, run_nothing, sizeof(struct batch *)) = batch;
    batch->work = sim_last_work(batch->stream);
    batch->work->is_blocked = is_blocked;
}

void batches_abort(struct ncclComm *comm)
{
    for (struct batch *batch = comm->batches, *next; batch; batch = next) {
        next = batch->next;
        batch->comm = NULL;
        sim.pending_collectives--;
        if (!batch->work) {
            sim_reserve_stream(batch->stream, false);
            batch_free(batch);
        }
    }
    comm->batches = NULL;
}
