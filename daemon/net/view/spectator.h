/* One SIBR viewer, whether it came to the port itself or through `gtrainctl view --sibr`: which job
 * it sees, whether it holds that job, and its last frame. It asks without pause, so a camera at
 * rest gets the same frame again, after a wait.
 * Ownership: its caller has it, from the first request until it leaves. Threads: the loop's. */
#pragma once

#include "net/caller.h"

/* Borrowed during the callback. */
struct spectator_reply {
    int width, height;  /* Zero for a request with no size. */
    const char *pixels; /* NULL for black. */
    bool is_repeat;     /* They are those of the last reply that had a size. */
    int64_t job_id;     /* Of the folder; 0 for none. */
    const char *folder; /* Empty for none. */
};

typedef void spectator_callback(void *context, const struct spectator_reply *reply);

/* One at a time. Unless it fails, `on_reply` comes in a later callback, also if the caller has
 * left. */
MUST_CHECK bool spectator_ask(struct caller *caller, const cJSON *request,
                              spectator_callback *on_reply, void *context, struct error *err);

void spectator_leave(struct caller *caller); /* If it has one. Its holds end at once. */

/* Answers a request in the viewer's own protocol. After a failure, which the
 * protocol cannot express, close the connection. */
MUST_CHECK bool sibr_handle(struct caller *caller, const cJSON *request, struct error *err);

/* The reply's pixels, for the caller to free. NULL without memory. */
char *spectator_copy_pixels(const struct spectator_reply *reply, size_t *bytes);
