#include "net/room.h"

bool room_check(const struct room *room, const struct service *service, uid_t uid,
                struct error *err)
{
    if (room->taken >= room->limit)
        return error_set(err, ERR_DENIED, "the daemon is at its limit of %zu %s; try again",
                         room->limit, room->places);
    return room->held < room->limit - room->taken ||
           (!service->is_shared && user_is_administrator(uid)) ||
           error_set(err, ERR_DENIED,
                     "user %u has %zu of the daemon's %zu %s, and the rest are kept for others",
                     (unsigned)uid, room->held, room->limit, room->places);
}
