/* What each control method does. Nothing here knows the transport. */
#pragma once

#include "net/caller.h"

struct call {
    struct caller *caller; /* Off the loop, only its address may be used. */
    const struct service *service;
    bool is_known;
    uid_t uid;
    const cJSON *request_id, *params; /* Either may be NULL. */
    struct job *job;                  /* If the method names one; the call holds it. */
    char *bulk;                       /* The raw bytes that came with it. */
    size_t bulk_bytes;

    cJSON *result;     /* Left NULL, it means that memory ran out. */
    bool deferred;     /* The answer goes another way, such as through a waiter. */
    bool is_postponed; /* `run` has set something going, which ends with control_finish. */
    struct packet reply;
};

/* Each is optional. `work` comes first, off the loop: it waits on the disk or a device, or its
 * reply can be long. `run` is on the loop, and by then the caller may have left. */
struct handler {
    bool (*work)(struct call *call, struct error *err);
    bool (*run)(struct call *call, struct error *err);
};

extern const struct handler handlers[METHOD_COUNT];
