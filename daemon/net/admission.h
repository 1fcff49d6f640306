/* Who is at the other end of a connection, and whether there is room for them.
 * Threads: the loop's. */
#pragma once

#include "net/connection.h"

/* A connection is in its set from the first of these to the second, at first as a stranger. */
void admission_enter(struct connection_set *set, struct connection *connection);
void admission_leave(struct connection *connection);

/* Names the peer. On the Unix socket it makes it a member, or fails. */
MUST_CHECK bool admission_greet(struct connection *connection, struct error *err);

/* These make a stranger a member: one with a user's token, and a SIBR viewer, which has none. */
MUST_CHECK bool admission_admit(struct connection *connection, uid_t uid, struct error *err);
MUST_CHECK bool admission_admit_viewer(struct connection *connection, struct error *err);

/* The oldest stranger if there are too many, else NULL. So strangers cannot keep out a client with
 * the token, which needs only a moment to log in. */
struct connection *admission_find_surplus(const struct connection_set *set);
