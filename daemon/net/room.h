/* How users share the places that the daemon has only so many of, such as connections. A user gets
 * another only while more are free than that user holds: half of all for the first to ask, half of
 * the rest for the next, and so on. The owner of a personal daemon may take them all. */
#pragma once

#include "net/caller.h"

struct room {
    const char *places; /* What they are, in the plural. */
    size_t limit, taken;
    size_t held; /* By the user who asks. */
};

/* Fails with ERR_DENIED unless the user may take one more. */
MUST_CHECK bool room_check(const struct room *room, const struct service *service, uid_t uid,
                           struct error *err);
