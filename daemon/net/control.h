/* Takes a request through its method's handler to its reply. */
#pragma once

#include "net/caller.h"

/* Takes one message from the peer, and sees that it gets its answer. `bulk` is borrowed, and holds
 * the raw bytes that request_bulk_bytes asks for. Loop thread. */
void control_handle(struct caller *caller, cJSON *json, const void *bulk, size_t bulk_bytes);

/* Answers a call that was postponed, with its result or else with `failure`. In a later callback.
 */
struct call;
void control_finish(struct call *call, const struct error *failure);
