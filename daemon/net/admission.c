#include "net/admission.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/loopback.h"
#include "net/room.h"

void admission_enter(struct connection_set *set, struct connection *connection)
{
    connection->set = set;
    TAILQ_INSERT_TAIL(&set->all, connection, link);
    set->stranger_count++;
}

void admission_leave(struct connection *connection)
{
    connection->set->stranger_count -= !connection->is_admitted;
    TAILQ_REMOVE(&connection->set->all, connection, link);
    connection->set = NULL;
}

bool admission_admit(struct connection *connection, uid_t uid, struct error *err)
{
    struct connection_set *set = connection->set;
    struct room room = {.places = "connections", .limit = set->limits.connections};
    for (const struct connection *c = TAILQ_FIRST(&set->all); c; c = TAILQ_NEXT(c, link)) {
        room.taken += c->is_admitted;
        room.held += c->is_admitted && c->caller.uid == uid;
    }
    if (!room_check(&room, set->service, uid, err))
        return false;
    connection->state = CONNECTION_MEMBER;
    connection->is_admitted = true;
    connection->caller.uid = uid;
    set->stranger_count--;
    return true;
}

static int descriptor_of(const struct connection *connection)
{
    int fd = -1;
    uv_fileno(&connection->handle, &fd);
    return fd;
}

bool admission_admit_viewer(struct connection *connection, struct error *err)
{
    if (!connection->is_local || !connection->set->service->sibr_port)
        return error_set(err, ERR_DENIED,
                         "the SIBR viewer has no login, so it comes in only from this machine to a "
                         "personal daemon; use 'gtrainctl view --sibr'");
    if (!loopback_check_peer(descriptor_of(connection), err))
        return error_prefix(err, "a SIBR viewer needs 'gtrainctl view --sibr'");
    return admission_admit(connection, geteuid(), err);
}

static void greet_tcp(struct connection *connection)
{
    union address address = {0};
    int bytes = sizeof address;
    uv_tcp_getpeername(&connection->tcp, &address.any, &bytes);
    address_text(&address, connection->peer);
    connection->is_local = address_is_loopback(&address.any);
}

/* Whoever the socket file's mode lets in is known. */
static bool greet_unix(struct connection *connection, struct error *err)
{
    struct ucred peer;
    socklen_t bytes = sizeof peer;
    if (getsockopt(descriptor_of(connection), SOL_SOCKET, SO_PEERCRED, &peer, &bytes) != 0)
        return error_set(err, ERR_IO, "cannot tell who has connected: %s", strerror(errno));
    snprintf(connection->peer, sizeof connection->peer, "process %ld", (long)peer.pid);
    connection->caller.is_known = admission_admit(connection, peer.uid, err);
    return connection->caller.is_known;
}

bool admission_greet(struct connection *connection, struct error *err)
{
    if (connection->handle.type != UV_TCP)
        return greet_unix(connection, err);
    greet_tcp(connection);
    return true;
}

struct connection *admission_find_surplus(const struct connection_set *set)
{
    if (set->stranger_count <= set->limits.strangers)
        return NULL;
    struct connection *oldest = TAILQ_FIRST(&set->all);
    while (oldest->is_admitted)
        oldest = TAILQ_NEXT(oldest, link);
    return oldest;
}
