/* Waiting for other ranks, and giving up. */
#include "base/clock.h"
#include "runtime/cluster.h"
#include "runtime/collective/patience.h"
#include "runtime/collective/transport.h"
#include "runtime/stream.h"
#include "runtime/team.h"

static const double CLOSING_SECONDS = 2;

struct vigil vigil_begin(struct rank *rank, struct stream *stream)
{
    return (struct vigil){rank, stream, clock_seconds(), "the other devices", false};
}

bool vigil_keep(struct vigil *vigil, struct error *err)
{
    struct communicator *c = vigil->rank->communicator;
    if (c->broken) {
        *err = c->cause;
        return false;
    }
    if (!vigil->closing && scope_has_failed(c->scope)) /* It keeps its own, earlier error. */
        return error_set(err, ERR_CANCELLED, "cancelled");
    if (c->cluster && !cluster_check(c->cluster, err))
        return false;
    double waited = clock_seconds() - vigil->began;
    if (waited > (vigil->closing ? CLOSING_SECONDS : c->timeout_seconds))
        return error_set(
            err, ERR_DEVICE,
            "stalled: %s waited %g s for %s (GTRAIN_COLLECTIVE_TIMEOUT sets the limit)",
            device_name(vigil->rank->device), c->timeout_seconds, vigil->awaited);
    patience_pause(waited, vigil->stream && vigil->stream->role != STREAM_COLLECTIVE);
    return true;
}

/* Cores differ in speed, from moment to moment too. Moving the spans to match would change the
 * model's bytes, so a CPU device that is early takes tasks of the one that it waits for. */
static bool help(const struct vigil *vigil, const struct rank *late)
{
    struct team *team = stream_team(device_stream(late->device, STREAM_COMPUTE));
    return team && vigil->stream && stream_team(vigil->stream) && team_help(team);
}

bool vigil_meet(struct vigil *vigil, struct error *err)
{
    struct communicator *c = vigil->rank->communicator;
    uint64_t meeting = ++vigil->rank->meetings;
    struct vigil named = *vigil;
    for (unsigned i = 0; i < c->count; i++) {
        named.awaited = device_name(c->ranks[i].device);
        while (c->ranks[i].meetings < meeting)
            if (!help(vigil, &c->ranks[i]) && !vigil_keep(&named, err))
                return false;
    }
    return true;
}

void communicator_break(struct communicator *c, struct error *err)
{
    pthread_mutex_lock(&c->lock);
    if (!c->broken) {
        c->cause = *err;
        c->broken = true;
    }
    *err = c->cause;
    pthread_mutex_unlock(&c->lock);
}
