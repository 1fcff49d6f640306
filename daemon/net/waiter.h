/* Requests that are answered when a job stops, and the notifications that come meanwhile.
 * A waiter keeps only its place in the job's news, so a slow reader costs no memory.
 * Threads: the loop's. */
#pragma once

#include "net/caller.h"

enum { MAX_WAITERS = 256 }; /* For each caller. */

enum awaited {
    AWAIT_END_OR_TROUBLE, /* It has ended, or the daemon has paused it. */
    AWAIT_REST,           /* It has ended, or is paused. */
};

/* Copies `request_id` and holds the job. If the job is there already, it answers at once. */
MUST_CHECK bool waiter_add(struct caller *caller, const cJSON *request_id, struct job *job,
                           enum awaited awaited, bool follow, struct error *err);

/* These send whatever is new, as far as the peer keeps up. */
void waiters_serve(struct caller *caller);
void waiters_serve_all(struct service *service);

void waiters_fail(struct caller *caller, const char *reason);
void waiters_drop(struct caller *caller); /* Without an answer. */
