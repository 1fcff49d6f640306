/* Between the CPU devices of one process: the ranks meet, work on each other's memory, and meet
 * again. A rank that gives up frees nothing until the job's ops have all ended. */
#include <string.h>

#include "runtime/bulk.h"
#include "runtime/collective/transport.h"

enum { TASK_BYTES = 128 << 10, PIECE_VALUES = 512 };

struct adding {
    const struct communicator *communicator;
    size_t first, end;
};

/* The next message at or after *place that is with `peer`, or NULL. */
static const struct message *next_with(const struct message *messages, size_t count, size_t *place,
                                       unsigned peer)
{
    while (*place < count)
        if (messages[(*place)++].peer == peer)
            return &messages[*place - 1];
    return NULL;
}

/* NULL stands for an empty message. */
static bool sizes_agree(const struct rank *sender, const struct message *sent,
                        const struct rank *receiver, const struct message *expected,
                        struct error *err)
{
    size_t sent_bytes = sent ? sent->bytes : 0, expected_bytes = expected ? expected->bytes : 0;
    return sent_bytes == expected_bytes ||
           error_set(err, ERR_DEVICE, "%s sends %zu bytes where %s expects %zu",
                     device_name(sender->device), sent_bytes, device_name(receiver->device),
                     expected_bytes);
}

static bool fetch_from(struct vigil *vigil, const struct rank *peer, struct error *err)
{
    const struct rank *rank = vigil->rank;
    for (size_t sent = 0, expected = 0;;) {
        const struct message *from = next_with(peer->sends, peer->send_count, &sent, rank->number);
        const struct message *to =
            next_with(rank->receives, rank->receive_count, &expected, peer->number);
        if (!sizes_agree(peer, from, rank, to, err))
            return false;
        if (!from || !to)
            return true;
        bulk_copy(stream_team(vigil->stream), to->data, from->data, to->bytes);
    }
}

static bool shared_exchange(struct vigil *vigil, struct error *err)
{
    const struct communicator *c = vigil->rank->communicator;
    bool ok = vigil_meet(vigil, err);
    for (unsigned i = 1; ok && i < c->count; i++)
        ok = fetch_from(vigil, &c->ranks[(vigil->rank->place + i) % c->count], err);
    return ok && vigil_meet(vigil, err);
}

/* Moves the place of one of the rank's messages to the other end. */
static bool move_to_peer(const struct rank *rank, struct message *place, struct error *err)
{
    const struct rank *peer = &rank->communicator->ranks[place->peer];
    bool writes = rank->chore.writes;
    const struct message *theirs =
        next_with(writes ? peer->receives : peer->sends,
                  writes ? peer->receive_count : peer->send_count, &(size_t){0}, rank->number);
    place->data = theirs ? theirs->data : place->data;
    return writes ? sizes_agree(rank, place, peer, theirs, err)
                  : sizes_agree(peer, theirs, rank, place, err);
}

static bool shared_run_chore(struct vigil *vigil, struct error *err)
{
    const struct rank *rank = vigil->rank;
    struct message places[MAX_DEVICES];
    bool ok = vigil_meet(vigil, err);
    for (unsigned i = 0; ok && i + 1 < rank->communicator->size; i++) {
        places[i] = rank->chore_places[i];
        ok = move_to_peer(rank, &places[i], err);
    }
    return ok && rank->chore.run(vigil->stream, places, rank->chore.context, err) &&
           vigil_meet(vigil, err);
}

static void add_task(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct adding *a = context;
    const struct communicator *c = a->communicator;
    const size_t task_values = TASK_BYTES / sizeof(float);
    size_t first = a->first + task * task_values, end = MIN(first + task_values, a->end);
    for (size_t at = first; at < end; at += PIECE_VALUES) {
        size_t count = MIN(end - at, PIECE_VALUES);
        float *restrict total = c->ranks[0].values + at;
        for (unsigned r = 1; r < c->count; r++) {
            const float *restrict values = c->ranks[r].values + at;
            for (size_t i = 0; i < count; i++)
                total[i] += values[i];
        }
        for (unsigned r = 1; r < c->count; r++)
            memcpy(c->ranks[r].values + at, total, count * sizeof *total);
    }
}

static bool shared_sum(struct vigil *vigil, struct error *err)
{
    const struct rank *rank = vigil->rank;
    const struct communicator *c = rank->communicator;
    if (!vigil_meet(vigil, err))
        return false;
    for (unsigned r = 0; r < c->count; r++)
        if (c->ranks[r].value_count != rank->value_count)
            return error_set(err, ERR_DEVICE, "%s sums %zu values, and %s sums %zu",
                             device_name(rank->device), rank->value_count,
                             device_name(c->ranks[r].device), c->ranks[r].value_count);
    struct adding a = {c, sum_share_start(rank->value_count, rank->number, c->size),
                       sum_share_start(rank->value_count, rank->number + 1, c->size)};
    team_run(stream_team(vigil->stream), DIV_UP((a.end - a.first) * sizeof(float), TASK_BYTES),
             add_task, &a);
    return vigil_meet(vigil, err);
}

const struct transport transport_shared = {
    .exchange = shared_exchange, .run_chore = shared_run_chore, .sum = shared_sum};
