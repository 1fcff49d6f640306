/* Requests that are answered when a job ends, and the notifications that come meanwhile.
 * A waiter keeps only its place in the job's news, so a slow reader costs no memory.
 * Threads: the loop's. */
#pragma once

#include "net/connection.h"

enum { MAX_WAITERS = 256 }; /* For each connection. */

/* Copies `request_id`. If the job has ended, it answers at once. */
MUST_CHECK bool waiter_add(struct connection *connection, const cJSON *request_id, struct job *job,
                           bool follow, struct error *err);

/* Sends whatever is new, as far as the peer keeps up. */
void waiters_serve(struct connection *connection);

void waiters_fail(struct connection *connection, const char *reason);
void waiters_drop(struct connection *connection); /* Without an answer. */
