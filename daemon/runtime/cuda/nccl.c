/* Collectives between GPUs, on non-blocking NCCL communicators. Nothing here waits but by polling.
 * A collective starts only once all of this process's ranks have come to it, so none of them still
 * has to allocate, and the gate then holds back everyone else's allocations until it ends. */
#include <stdlib.h>

#include "runtime/cluster.h"
#include "runtime/collective/transport.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/nccl_library.h"
#include "runtime/device_internal.h"
#include "runtime/stream.h"

enum { GREETING_BYTES = 64 };

struct nccl {
    struct nccl_library library;
    struct ncclComm *comms[MAX_DEVICES]; /* By place; NULL once aborted. */
    atomic_uint seated_count;            /* The ranks that are in a collective. */
    atomic_bool in_gate;
};

static struct nccl *nccl_of(const struct rank *rank) { return rank->communicator->context; }
static struct gpu *gpu_of(const struct rank *rank) { return rank->device->spec.context; }
static struct ncclComm *comm_of(const struct rank *rank)
{
    return nccl_of(rank)->comms[rank->place];
}

static cudaStream_t own_stream(const struct rank *rank)
{
    return stream_cuda(device_stream(rank->device, STREAM_COLLECTIVE));
}

static bool accepted(const struct rank *rank, int result, struct error *err)
{
    const struct nccl_library *l = &nccl_of(rank)->library;
    if (result == NCCL_SUCCESS || result == NCCL_IN_PROGRESS)
        return true;
    const char *detail = l->get_last_error(NULL);
    return error_set(err, ERR_DEVICE, "NCCL failed on %s: %s%s%s", device_name(rank->device),
                     l->get_error_string(result), detail && detail[0] ? ": " : "",
                     detail ? detail : "");
}

static bool poll_state(const struct rank *rank, int *state, struct error *err)
{
    gpu_enter(gpu_of(rank));
    return accepted(rank, nccl_of(rank)->library.get_async_error(comm_of(rank), state), err) &&
           accepted(rank, *state, err);
}

/* Until NCCL has taken the last call, which for a collective means that it is on the stream. */
static bool await_call(const struct rank *rank, struct vigil *vigil, struct error *err)
{
    int state = NCCL_IN_PROGRESS;
    bool ok = true;
    while (ok && (ok = poll_state(rank, &state, err)) && state == NCCL_IN_PROGRESS)
        ok = vigil_keep(vigil, err);
    return ok;
}

static bool poll_stream(const struct rank *rank, cudaStream_t stream, bool *ended,
                        struct error *err)
{
    int state;
    if (!poll_state(rank, &state, err))
        return false;
    cudaError_t status = cudaStreamQuery(stream);
    (void)cudaGetLastError();
    *ended = status == cudaSuccess;
    return status == cudaErrorNotReady || gpu_check(gpu_of(rank), status, "a collective", 0, err);
}

/* Ends its kernel, if there is one. The others hear of it first: this may wait for theirs. */
static void abort_rank(struct rank *rank, struct error *cause)
{
    struct nccl *n = nccl_of(rank);
    communicator_break(rank->communicator, cause);
    gpu_enter(gpu_of(rank));
    if (comm_of(rank))
        (void)n->library.abort(comm_of(rank));
    n->comms[rank->place] = NULL;
}

/* One thread aborts several ranks in a group, or the first could wait for the others' kernels. */
static void abort_all(struct communicator *c, struct error *cause)
{
    struct nccl *n = c->context;
    bool grouped = n->library.group_start && n->library.group_start() == NCCL_SUCCESS;
    for (unsigned i = 0; i < c->count; i++)
        abort_rank(&c->ranks[i], cause);
    if (grouped)
        (void)n->library.group_end();
}

static bool enter_gate(struct communicator *c, enum gate_purpose purpose, struct error *err)
{
    return gate_enter(gpu_of(&c->ranks[0])->gate, purpose, c->timeout_seconds) ||
           error_set(err, ERR_DEVICE, "stalled: waited %g s for another job's use of the GPUs",
                     c->timeout_seconds);
}

static bool issue_messages(const struct rank *rank, cudaStream_t stream, struct error *err)
{
    const struct nccl_library *l = &nccl_of(rank)->library;
    if (!accepted(rank, l->group_start(), err))
        return false;
    bool ok = true;
    for (const struct message *m = rank->sends; ok && m < rank->sends + rank->send_count; m++)
        ok = accepted(
            rank, l->send(m->data, m->bytes, NCCL_BYTE, (int)m->peer, comm_of(rank), stream), err);
    for (const struct message *m = rank->receives; ok && m < rank->receives + rank->receive_count;
         m++)
        ok = accepted(rank,
                      l->receive(m->data, m->bytes, NCCL_BYTE, (int)m->peer, comm_of(rank), stream),
                      err);
    int ended = l->group_end();
    return ok && accepted(rank, ended, err);
}

static bool issue_sum(const struct rank *rank, cudaStream_t stream, struct error *err)
{
    return accepted(rank,
                    nccl_of(rank)->library.all_reduce(rank->values, rank->values, rank->value_count,
                                                      NCCL_FLOAT, NCCL_SUM, comm_of(rank), stream),
                    err);
}

/* The first rank enters the gate for all, or an allocation could get in between two of them and
 * wait for the one while it holds up the other. Whoever is the last to go leaves it. */
static bool take_seat(struct rank *rank, struct error *err)
{
    struct nccl *n = nccl_of(rank);
    n->seated_count++;
    if (rank->place > 0)
        return true;
    n->in_gate = enter_gate(rank->communicator, GATE_COLLECTIVE, err);
    return n->in_gate;
}

static void leave_seat(struct rank *rank)
{
    struct nccl *n = nccl_of(rank);
    if (--n->seated_count == 0 && atomic_exchange(&n->in_gate, false))
        gate_leave(gpu_of(rank)->gate);
}

static bool run_collective(struct vigil *vigil,
                           bool (*issue)(const struct rank *, cudaStream_t, struct error *),
                           struct error *err)
{
    struct rank *rank = vigil->rank;
    cudaStream_t stream = stream_cuda(vigil->stream);
    if (!vigil_meet(vigil, err)) /* Now all have left the last one. */
        return false;
    bool ended = false;
    bool ok = take_seat(rank, err) && vigil_meet(vigil, err);
    /* A free records an event, and none may be recorded until the call is on the stream. */
    stream_bar_marks(vigil->stream);
    ok = ok && issue(rank, stream, err) && await_call(rank, vigil, err);
    stream_allow_marks(vigil->stream);
    while (ok && (ok = poll_stream(rank, stream, &ended, err)) && !ended)
        ok = vigil_keep(vigil, err);
    if (!ok)
        abort_rank(rank, err);
    leave_seat(rank);
    return ok;
}

static bool nccl_exchange(struct vigil *vigil, struct error *err)
{
    return run_collective(vigil, issue_messages, err);
}

static bool nccl_sum(struct vigil *vigil, struct error *err)
{
    return run_collective(vigil, issue_sum, err);
}

/* Ends a group of calls for all of this process's ranks, and waits until NCCL has taken them. */
static bool end_group(struct communicator *c, bool ok, struct vigil *vigil, struct error *err)
{
    struct nccl *n = c->context;
    int ended = n->library.group_end();
    ok = ok && accepted(&c->ranks[0], ended, err);
    for (unsigned i = 0; ok && i < c->count; i++)
        ok = await_call(&c->ranks[i], vigil, err);
    return ok;
}

static bool make_comms(struct communicator *c, struct nccl_id id, struct error *err)
{
    struct nccl *n = c->context;
    struct vigil vigil = vigil_begin(&c->ranks[0], NULL);
    vigil.awaited = "NCCL to start";
    if (!accepted(&c->ranks[0], n->library.group_start(), err))
        return false;
    bool ok = true;
    for (struct rank *rank = c->ranks; ok && rank < c->ranks + c->count; rank++) {
        struct nccl_config config = {sizeof config, NCCL_CONFIG_MAGIC, NCCL_OLDEST_VERSION,
                                     .blocking = 0};
        gpu_enter(gpu_of(rank));
        ok = accepted(rank,
                      n->library.init_rank(&n->comms[rank->place], (int)c->size, id,
                                           (int)rank->number, &config),
                      err);
    }
    return end_group(c, ok, &vigil, err);
}

/* Two ranks connect, and allocate, at their first message. So every pair has one now.
 * Marks need no bar yet: only this job uses these streams, and it has pushed nothing to them. */
static bool greet(struct communicator *c, char *const *notes, struct error *err)
{
    const struct nccl_library *l = &nccl_of(&c->ranks[0])->library;
    struct vigil vigil = vigil_begin(&c->ranks[0], NULL);
    vigil.awaited = "NCCL to connect";
    if (!accepted(&c->ranks[0], l->group_start(), err))
        return false;
    bool ok = true;
    for (struct rank *rank = c->ranks; rank < c->ranks + c->count; rank++) {
        char *out = notes[rank->place], *in = out + GREETING_BYTES;
        cudaStream_t stream = own_stream(rank);
        for (int peer = 0; ok && peer < (int)c->size; peer++, in += GREETING_BYTES)
            ok =
                accepted(rank, l->send(out, GREETING_BYTES, NCCL_BYTE, peer, comm_of(rank), stream),
                         err) &&
                accepted(rank,
                         l->receive(in, GREETING_BYTES, NCCL_BYTE, peer, comm_of(rank), stream),
                         err);
    }
    ok = end_group(c, ok, &vigil, err);
    for (unsigned left = c->count; ok && left; ok = ok && (!left || vigil_keep(&vigil, err))) {
        left = 0;
        for (struct rank *rank = c->ranks; ok && rank < c->ranks + c->count; rank++) {
            bool ended = false;
            ok = poll_stream(rank, own_stream(rank), &ended, err);
            left += !ended;
        }
    }
    return ok;
}

static bool connect_ranks(struct communicator *c, struct nccl_id id, struct error *err)
{
    void *notes[MAX_DEVICES] = {0};
    bool ok = true;
    for (struct rank *rank = c->ranks; ok && rank < c->ranks + c->count; rank++) {
        gpu_enter(gpu_of(rank));
        ok = gpu_check(gpu_of(rank),
                       cudaMalloc(&notes[rank->place], (size_t)(c->size + 1) * GREETING_BYTES),
                       "connecting", 0, err);
    }
    ok = ok && make_comms(c, id, err) && greet(c, (char *const *)notes, err);
    if (!ok)
        abort_all(c, err);
    for (unsigned i = 0; i < c->count; i++)
        (void)cudaFree(notes[i]);
    (void)cudaGetLastError();
    return ok;
}

static bool nccl_open(struct communicator *c, struct error *err)
{
    struct nccl *n = c->context = calloc(1, sizeof *n);
    struct nccl_id id;
    if (!n)
        return error_set(err, ERR_MEMORY, "no host memory for NCCL");
    for (unsigned i = 0; i < c->count; i++)
        if (!gpu_start(gpu_of(&c->ranks[i]), err))
            return false;
    if (!enter_gate(c, GATE_ALONE, err))
        return false;
    bool ok = nccl_library_load(&n->library, err) &&
              (cluster_rank(c->cluster) > 0 ||
               accepted(&c->ranks[0], n->library.get_unique_id(&id), err)) &&
              cluster_broadcast(c->cluster, 0, &id, sizeof id, err) && connect_ranks(c, id, err);
    gate_leave(gpu_of(&c->ranks[0])->gate);
    return ok;
}

/* The orderly end. It needs the other processes, so a job that has failed does not try it. */
static bool finalize_all(struct communicator *c, struct error *err)
{
    struct nccl *n = c->context;
    struct vigil vigil = vigil_begin(&c->ranks[0], NULL);
    vigil.closing = true;
    if (c->broken || (c->cluster && !cluster_check(c->cluster, err)) ||
        !accepted(&c->ranks[0], n->library.group_start(), err))
        return false;
    bool ok = true;
    for (unsigned i = 0; ok && i < c->count; i++)
        ok = device_check(c->ranks[i].device, err) &&
             accepted(&c->ranks[i], n->library.finalize(n->comms[i]), err);
    return end_group(c, ok, &vigil, err);
}

static void nccl_close(struct communicator *c)
{
    struct nccl *n = c->context;
    struct error err = {.code = ERR_CANCELLED};
    if (!n)
        return;
    bool held = enter_gate(c, GATE_ALLOCATE, &err);
    if (!finalize_all(c, &err))
        abort_all(c, &err);
    for (unsigned i = 0; i < c->count; i++)
        if (n->comms[i])
            (void)n->library.destroy(n->comms[i]);
    if (held)
        gate_leave(gpu_of(&c->ranks[0])->gate);
    free(n);
}

const struct transport transport_nccl = {
    .open = nccl_open, .close = nccl_close, .exchange = nccl_exchange, .sum = nccl_sum};
