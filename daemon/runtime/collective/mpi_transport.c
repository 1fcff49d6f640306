/* Between the CPU devices of several processes. MPI's own sum may add in any order, so this one is
 * two exchanges, and gives the bits that shared memory does. */
#include <stdlib.h>
#include <string.h>

#include "runtime/cluster.h"
#include "runtime/collective/transport.h"

enum { ROUND_VALUES = 1 << 22 }; /* Bounds the host memory of a sum. */

static void mpi_close(struct communicator *c) { free(c->context); }

static bool transfer(struct vigil *vigil, struct messages messages, struct error *err)
{
    struct cluster *cluster = vigil->rank->communicator->cluster;
    vigil->awaited = "the other ranks";
    bool ended = false, ok = cluster_post(cluster, messages, err);
    while (ok && (ok = cluster_poll(cluster, &ended, err)) && !ended)
        ok = vigil_keep(vigil, err);
    return ok;
}

static bool mpi_exchange(struct vigil *vigil, struct error *err)
{
    const struct rank *r = vigil->rank;
    return transfer(vigil,
                    (struct messages){r->sends, r->receives, r->send_count, r->receive_count}, err);
}

static bool sum_round(struct vigil *vigil, float *values, size_t count, float *parts,
                      struct error *err)
{
    unsigned self = vigil->rank->number, size = vigil->rank->communicator->size, others = 0;
    size_t first = sum_share_start(count, self, size);
    size_t share = sum_share_start(count, self + 1, size) - first, bytes = share * sizeof *values;
    struct message theirs[MAX_RANKS], incoming[MAX_RANKS], total[MAX_RANKS];
    for (unsigned peer = 0; peer < size; peer++) {
        if (peer == self)
            continue;
        size_t from = sum_share_start(count, peer, size);
        size_t end = sum_share_start(count, peer + 1, size);
        theirs[others] = (struct message){peer, values + from, (end - from) * sizeof *values};
        incoming[others] = (struct message){peer, parts + peer * share, bytes};
        total[others++] = (struct message){peer, values + first, bytes};
    }
    if (!transfer(vigil, (struct messages){theirs, incoming, others, others}, err))
        return false;
    memcpy(parts + self * share, values + first, bytes);
    memcpy(values + first, parts, bytes);
    for (unsigned peer = 1; peer < size; peer++)
        for (size_t i = 0; i < share; i++)
            values[first + i] += parts[peer * share + i];
    return transfer(vigil, (struct messages){total, theirs, others, others}, err);
}

static bool mpi_sum(struct vigil *vigil, struct error *err)
{
    struct rank *rank = vigil->rank;
    struct communicator *c = rank->communicator;
    if (!c->context) /* Shares are rounded up to cache lines. */
        c->context = malloc(ROUND_VALUES * sizeof(float) + (size_t)64 * MAX_RANKS);
    if (!c->context)
        return error_set(err, ERR_MEMORY, "no host memory for a sum over the ranks");
    bool ok = true;
    for (size_t at = 0; ok && at < rank->value_count; at += ROUND_VALUES)
        ok = sum_round(vigil, rank->values + at, MIN(rank->value_count - at, ROUND_VALUES),
                       c->context, err);
    return ok;
}

const struct transport transport_mpi = {
    .close = mpi_close, .exchange = mpi_exchange, .sum = mpi_sum};
