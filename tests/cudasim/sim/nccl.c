/* NCCL's calls: communicators, groups, and what is in progress. */
#include "nccl.h"

#include <stdlib.h>
#include <string.h>

enum { BUSY_POLLS = 2 };

struct group {
    int depth;
    bool starts_ranks, communicates;
};

static struct ncclComm *comms;
static long last_id;
static _Thread_local struct group group;

static int unlock(int result)
{
    sim_unlock(cudaSuccess);
    return result;
}

static int misuse(const char *what)
{
    sim_fault(cudaErrorLaunchFailure, "NCCL: %s", what);
    return NCCL_INVALID_USAGE;
}

struct ncclComm *comm_find(long id, int rank)
{
    struct ncclComm *at = comms;
    while (at && (at->id != id || at->rank != rank))
        at = at->next;
    return at;
}

static int check_alive(const struct ncclComm *comm)
{
    if (!comm || comm->state == COMM_GONE)
        return misuse("a communicator is used after its end");
    if (comm->grouped_by && comm->grouped_by != &group)
        return misuse("two threads use one communicator at once");
    return NCCL_SUCCESS;
}

static int check_ready(const struct ncclComm *comm)
{
    if (check_alive(comm) != NCCL_SUCCESS)
        return NCCL_INVALID_USAGE;
    if (comm->error)
        return misuse("a communicator is used after an error, and must be aborted");
    if (comm->state != COMM_READY || comm->busy_polls)
        return misuse("a communicator is used while its last call is in progress");
    return NCCL_SUCCESS;
}

int ncclGetVersion(int *version)
{
    *version = 22809;
    return NCCL_SUCCESS;
}

const char *ncclGetErrorString(int result)
{
    return result == NCCL_REMOTE_ERROR ? "a remote process or the network failed" : "invalid usage";
}

const char *ncclGetLastError(struct ncclComm *comm)
{
    (void)comm;
    return "";
}

int ncclGetUniqueId(struct nccl_id *id)
{
    sim_lock();
    *id = (struct nccl_id){{0}};
    last_id++;
    memcpy(id->bytes, &last_id, sizeof last_id);
    return unlock(NCCL_SUCCESS);
}

int ncclGroupStart(void)
{
    group.depth++;
    return NCCL_SUCCESS;
}

static struct batch *last_batch(const struct ncclComm *comm)
{
    struct batch *batch = comm->batches;
    while (batch && batch->next)
        batch = batch->next;
    return batch;
}

static int end_group(void)
{
    if (group.depth == 0)
        return misuse("a group ends that has not started");
    if (--group.depth)
        return NCCL_SUCCESS;
    int result = NCCL_SUCCESS;
    for (struct ncclComm *comm = comms; comm; comm = comm->next) {
        if (comm->grouped_by != &group)
            continue;
        comm->grouped_by = NULL;
        comm->busy_polls = BUSY_POLLS;
        struct batch *batch = last_batch(comm);
        if (batch && !batch->work)
            sim_reserve_stream(batch->stream, true);
        result = NCCL_IN_PROGRESS;
    }
    if (group.starts_ranks && group.communicates)
        result = misuse("one group both starts ranks and communicates");
    group = (struct group){0};
    return result;
}

int ncclGroupEnd(void)
{
    sim_lock();
    return unlock(end_group());
}

/* A call outside any group is a group of its own. */
static int join_group(struct ncclComm *comm)
{
    comm->grouped_by = &group;
    group.depth++;
    return end_group();
}

int ncclCommInitRankConfig(struct ncclComm **out, int size, struct nccl_id id, int rank,
                           struct nccl_config *config)
{
    sim_lock();
    long number;
    memcpy(&number, id.bytes, sizeof number);
    if (config->magic != NCCL_CONFIG_MAGIC || config->size < sizeof *config || config->blocking)
        return unlock(misuse("only a non-blocking communicator can be aborted"));
    if (number < 1 || number > last_id || rank < 0 || rank >= size || comm_find(number, rank))
        return unlock(misuse("a rank starts with a bad id or number"));
    for (const struct ncclComm *at = comms; at; at = at->next)
        if (at->id == number && (at->device == sim_current_device() || at->size != size))
            return unlock(misuse("two ranks share a GPU, or disagree on their count"));
    if (sim.pending_collectives)
        return unlock(misuse("a communicator allocates while a collective pends"));
    *out = sim_calloc(sizeof **out);
    **out =
        (struct ncclComm){comms, number, rank, size, sim_current_device(), .state = COMM_STARTING};
    comms = *out;
    sim.counts.live_objects++;
    group.starts_ranks = true;
    return unlock(join_group(*out));
}

/* Starting and finalizing take every rank. */
static bool waits_for_peers(const struct ncclComm *comm)
{
    for (int rank = 0; comm->state != COMM_READY && rank < comm->size; rank++) {
        const struct ncclComm *peer = comm_find(comm->id, rank);
        if (!peer || peer->state < comm->state)
            return true;
    }
    return false;
}

static void take_last_call(struct ncclComm *comm)
{
    if (comm->state == COMM_STARTING)
        comm->state = COMM_READY;
    struct batch *batch = last_batch(comm);
    if (!batch || batch->work)
        return;
    if (sim_injected(CUDASIM_NCCL_ERROR) != cudaSuccess)
        comm->error = NCCL_REMOTE_ERROR;
    batch->stalled = sim_injected(CUDASIM_NCCL_STALL) != cudaSuccess || comm->error;
    sim_reserve_stream(batch->stream, false);
    batch_launch(batch);
}

int ncclCommGetAsyncError(struct ncclComm *comm, int *result)
{
    sim_lock();
    if (check_alive(comm) != NCCL_SUCCESS)
        return unlock(NCCL_INVALID_USAGE);
    *result = comm->busy_polls ? NCCL_IN_PROGRESS : comm->error;
    if (comm->busy_polls && !waits_for_peers(comm) && --comm->busy_polls == 0) {
        take_last_call(comm);
        *result = NCCL_SUCCESS;
    }
    return unlock(NCCL_SUCCESS);
}

int ncclCommFinalize(struct ncclComm *comm)
{
    sim_lock();
    if (check_ready(comm) != NCCL_SUCCESS)
        return unlock(NCCL_INVALID_USAGE);
    if (comm->batches)
        return unlock(misuse("a communicator is finalized while its collective pends"));
    comm->state = COMM_FINALIZED;
    return unlock(join_group(comm));
}

static int end_comm(struct ncclComm *comm)
{
    batches_abort(comm);
    comm->state = COMM_GONE;
    sim.counts.live_objects--;
    return NCCL_SUCCESS;
}

int ncclCommDestroy(struct ncclComm *comm)
{
    sim_lock();
    if (check_alive(comm) != NCCL_SUCCESS)
        return unlock(NCCL_INVALID_USAGE);
    if (comm->state != COMM_FINALIZED || comm->busy_polls)
        misuse("a communicator is destroyed before it is finalized, which may block");
    return unlock(end_comm(comm));
}

int ncclCommAbort(struct ncclComm *comm)
{
    sim_lock();
    sim.counts.aborts++;
    return unlock(check_alive(comm) == NCCL_SUCCESS ? end_comm(comm) : NCCL_INVALID_USAGE);
}

static int add_call(struct ncclComm *comm, cudaStream_t stream, struct call call)
{
    sim_lock();
    if (check_ready(comm) != NCCL_SUCCESS)
        return unlock(NCCL_INVALID_USAGE);
    if (!stream || sim_stream_device(stream) != comm->device)
        return unlock(misuse("a call names another GPU's stream"));
    if (call.peer < 0 || call.peer >= comm->size)
        return unlock(NCCL_INVALID_ARGUMENT);
    struct batch *batch = last_batch(comm);
    if (!comm->grouped_by) {
        struct batch **end = batch ? &batch->next : &comm->batches;
        batch = *end = sim_calloc(sizeof *batch);
        *batch = (struct batch){.comm = comm, .stream = stream};
        sim.pending_collectives++;
        sim.counts.collectives++;
    }
    if (batch->stream != stream)
        return unlock(misuse("the model takes one stream a group for each communicator"));
    struct call **end = &batch->calls;
    while (*end)
        end = &(*end)->next;
    *end = memcpy(sim_calloc(sizeof call), &call, sizeof call);
    group.communicates = true;
    return unlock(join_group(comm));
}

static size_t bytes_of(size_t count, int type) { return count * (type == NCCL_BYTE ? 1 : 4); }

int ncclSend(const void *data, size_t count, int type, int peer, struct ncclComm *comm,
             cudaStream_t stream)
{
    return add_call(
        comm, stream,
        (struct call){
            .kind = CALL_SEND, .from = data, .bytes = bytes_of(count, type), .peer = peer});
}

int ncclRecv(void *data, size_t count, int type, int peer, struct ncclComm *comm,
             cudaStream_t stream)
{
    return add_call(
        comm, stream,
        (struct call){
            .kind = CALL_RECEIVE, .to = data, .bytes = bytes_of(count, type), .peer = peer});
}

int ncclAllReduce(const void *from, void *to, size_t count, int type, int op, struct ncclComm *comm,
                  cudaStream_t stream)
{
    if (type != NCCL_FLOAT || op != NCCL_SUM)
        return NCCL_INVALID_ARGUMENT;
    return add_call(
        comm, stream,
        (struct call){
            .kind = CALL_ALL_REDUCE, .from = from, .to = to, .bytes = bytes_of(count, type)});
}
