/* What is the same for every transport: the order of ops, messages to oneself, and accounting. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "runtime/cluster.h"
#include "runtime/collective/patience.h"
#include "runtime/collective/transport.h"

static bool open_ranks(struct communicator *c, const struct communicator_settings *settings,
                       struct error *err)
{
    unsigned first = c->cluster ? cluster_rank(c->cluster) : 0;
    for (; c->count < settings->count; c->count++) {
        struct rank *rank = &c->ranks[c->count];
        rank->communicator = c;
        rank->device = settings->devices[c->count];
        rank->number = first + c->count;
        rank->place = c->count;
        if (device_type(rank->device) != device_type(settings->devices[0]))
            return error_set(err, ERR_USAGE, "one job cannot use both %s and %s",
                             device_name(settings->devices[0]), device_name(rank->device));
        if (!scope_add_variable(c->scope, &rank->order, err))
            return false;
    }
    return true;
}

static bool open_transport(struct communicator *c, struct error *err)
{
    enum device_type type = device_type(c->ranks[0].device), leaders = type;
    if (!cluster_broadcast(c->cluster, 0, &leaders, sizeof leaders, err))
        return false;
    if (type != leaders)
        return error_set(err, ERR_USAGE, "it has %s, and rank 0 has another type of device",
                         device_name(c->ranks[0].device));
    c->transport = type == DEVICE_CUDA ? &transport_nccl
                   : c->cluster        ? &transport_mpi
                                       : &transport_shared;
    return !c->transport->open || c->transport->open(c, err);
}

bool communicator_open(const struct communicator_settings *settings, struct communicator **out,
                       struct error *err)
{
    assert(settings->count > 0 && (!settings->cluster || settings->count == 1));
    struct communicator *c = aligned_alloc(alignof(struct communicator), sizeof *c);
    if (!c)
        return error_set(err, ERR_MEMORY, "no host memory to connect the devices");
    memset(c, 0, sizeof *c);
    pthread_mutex_init(&c->lock, NULL);
    c->scope = settings->scope;
    c->cluster = settings->cluster;
    c->size = c->cluster ? cluster_size(c->cluster) : (unsigned)settings->count;
    if (!patience_timeout(&c->timeout_seconds, err) ||
        !environment_positive("GTRAIN_LINK_SPEED", &c->link_speed, err) ||
        !open_ranks(c, settings, err) || !open_transport(c, err)) {
        communicator_break(c, err);
        communicator_close(c);
        return false;
    }
    *out = c;
    return true;
}

void communicator_close(struct communicator *c)
{
    if (!c)
        return;
    if (c->transport && c->transport->close)
        c->transport->close(c);
    for (unsigned i = 0; i < c->count; i++)
        free(c->ranks[i].sends);
    pthread_mutex_destroy(&c->lock);
    free(c);
}

unsigned communicator_size(const struct communicator *c) { return c->size; }
struct rank *communicator_rank(struct communicator *c, size_t device) { return &c->ranks[device]; }
unsigned rank_number(const struct rank *rank) { return rank->number; }

uint64_t communicator_sent_bytes(const struct communicator *c)
{
    uint64_t bytes = 0;
    for (unsigned i = 0; i < c->count; i++)
        bytes += c->ranks[i].sent_bytes;
    return bytes;
}

bool communicator_push(struct communicator *c, const struct op *ops, struct error *err)
{
    bool ok = true;
    pthread_mutex_lock(&c->lock);
    for (unsigned i = 0; ok && i < c->count; i++) {
        struct op op = ops[i];
        assert(!op.writes[OP_MAX_VARIABLES - 1]);
        op.writes[OP_MAX_VARIABLES - 1] = c->ranks[i].order;
        op.device = c->ranks[i].device;
        ok = scope_push(c->scope, &op, err);
    }
    pthread_mutex_unlock(&c->lock);
    return ok;
}

/* A slowed link takes its time from the moment that all ranks are there, and uses no core. */
static bool delay(struct vigil *vigil, size_t bytes, struct error *err)
{
    const double longest_sleep = 0.01, last_pause = 100e-6;
    double now = clock_seconds(), end = now + (double)bytes / vigil->rank->communicator->link_speed;
    vigil->stream = NULL;
    while (now < end) {
        double seconds = CLAMP(end - now - last_pause, 0, longest_sleep);
        nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * seconds)}, NULL);
        vigil->began = clock_seconds();
        if (!vigil_keep(vigil, err))
            return false;
        now = clock_seconds();
    }
    return true;
}

static bool carry(struct rank *rank, struct stream *stream,
                  bool (*collective)(struct vigil *, struct error *), size_t sent_bytes,
                  struct error *err)
{
    struct communicator *c = rank->communicator;
    struct vigil vigil = vigil_begin(rank, stream);
    rank->sent_bytes += sent_bytes;
    if (!c->broken && collective(&vigil, err) && (!c->link_speed || delay(&vigil, sent_bytes, err)))
        return true;
    communicator_break(c, err);
    return false;
}

static bool reserve_messages(struct rank *rank, size_t count, struct error *err)
{
    if (rank->sends && count <= rank->capacity)
        return true;
    free(rank->sends);
    rank->capacity = MAX(2 * count, MAX_RANKS);
    rank->sends = malloc(2 * rank->capacity * sizeof *rank->sends);
    if (!rank->sends)
        return error_set(err, ERR_MEMORY, "no host memory for %zu messages", count);
    rank->receives = rank->sends + rank->capacity;
    return true;
}

static size_t keep_foreign(struct message *to, const struct message *from, size_t count,
                           unsigned self)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (from[i].bytes && from[i].peer != self)
            to[kept++] = from[i];
    return kept;
}

static bool copy_own(struct stream *stream, struct messages m, unsigned self, struct error *err)
{
    const struct message *to = m.receives;
    for (const struct message *from = m.sends; from < m.sends + m.send_count; from++) {
        if (from->peer != self || !from->bytes)
            continue;
        while (to->peer != self || !to->bytes)
            to++;
        assert(to < m.receives + m.receive_count && to->bytes == from->bytes);
        if (to->data != from->data && !stream_copy(stream, to->data, from->data, to->bytes, err))
            return false;
        to++;
    }
    return true;
}

static bool carry_messages(struct rank *rank, struct stream *stream, struct messages m,
                           bool (*collective)(struct vigil *, struct error *), struct error *err)
{
    if (!reserve_messages(rank, MAX(m.send_count, m.receive_count), err) ||
        !copy_own(stream, m, rank->number, err))
        return false;
    rank->send_count = keep_foreign(rank->sends, m.sends, m.send_count, rank->number);
    rank->receive_count = keep_foreign(rank->receives, m.receives, m.receive_count, rank->number);
    size_t bytes = 0;
    for (size_t i = 0; i < rank->send_count; i++)
        bytes += rank->sends[i].bytes;
    return carry(rank, stream, collective, bytes, err);
}

bool rank_exchange(struct rank *rank, struct stream *stream, struct messages m, struct error *err)
{
    return carry_messages(rank, stream, m, rank->communicator->transport->exchange, err);
}

bool rank_exchange_with(struct rank *rank, struct stream *stream, struct messages m,
                        struct chore chore, struct error *err)
{
    const struct communicator *c = rank->communicator;
    assert(m.send_count == c->size - 1 && m.receive_count == c->size - 1);
    if (c->transport->run_chore) {
        rank->chore = chore;
        rank->chore_places = chore.writes ? m.sends : m.receives;
        return carry_messages(rank, stream, m, c->transport->run_chore, err);
    }
    return (!chore.writes || chore.run(stream, m.sends, chore.context, err)) &&
           rank_exchange(rank, stream, m, err) &&
           (chore.writes || chore.run(stream, m.receives, chore.context, err));
}

bool rank_share(struct rank *rank, struct stream *stream, void *table, size_t row_bytes,
                struct error *err)
{
    struct message sends[MAX_RANKS], receives[MAX_RANKS];
    unsigned size = rank->communicator->size;
    for (unsigned peer = 0; peer < size; peer++) {
        sends[peer] = (struct message){peer, (char *)table + rank->number * row_bytes, row_bytes};
        receives[peer] = (struct message){peer, (char *)table + peer * row_bytes, row_bytes};
    }
    return rank_exchange(rank, stream, (struct messages){sends, receives, size, size}, err);
}

bool rank_sum(struct rank *rank, struct stream *stream, float *values, size_t count,
              struct error *err)
{
    struct communicator *c = rank->communicator;
    rank->values = values;
    rank->value_count = count;
    /* Each share goes to the rank that adds it up, and the total comes back. */
    size_t bytes = 2 * count * sizeof *values * (c->size - 1) / c->size;
    return carry(rank, stream, c->transport->sum, bytes, err);
}
