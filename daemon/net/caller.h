/* Whoever makes requests, on any transport: a user, and a way to reply. A transport embeds one,
 * gives each message to control_handle, and calls caller_leave when the peer has gone.
 * Threads: the loop's. */
#pragma once

#include <sys/queue.h>
#include <uv.h>

#include "jobs/queue.h"
#include "net/token.h"
#include "proto/message.h"

/* What all callers share. It outlasts their calls. */
struct service {
    uv_loop_t *loop;
    struct queue *queue;
    const struct store *store;
    const struct token *token;
    struct logger *logger;
    bool is_supervised; /* Something will start the daemon again after a crash or an upgrade. */
    LIST_HEAD(, caller) waiting; /* Those that have waiters. */

    /* The listener sets these. */
    struct gallery *gallery; /* Only for a caller that has not left. */
    LIST_HEAD(, spectator) spectators;
    size_t spectator_count;
    bool is_shared;     /* It has data roots, or a socket that others may use. */
    int sibr_port;      /* Where SIBR viewers on this machine may come with no login; or 0. */
    char http_url[320]; /* With no path; empty without HTTP. */
};

/* A frame, with its header, and any raw bytes that follow it. */
struct packet {
    char *frame;
    size_t frame_bytes;
    char *bulk; /* NULL if the message takes none; an empty file has one of no bytes. */
    size_t bulk_bytes;
};

struct caller_ops {
    /* Takes the packet. One with no frame means that memory ran out: end the exchange, or the peer
     * would wait for ever. It may leave the caller, but not free it. */
    void (*send)(struct caller *caller, struct packet packet);

    /* Tells the peer and the log of a message that breaks the protocol; a stranger is sent away. */
    void (*reject)(struct caller *caller, const cJSON *id, enum rpc_code code,
                   const struct error *error);

    /* A stranger has shown a user's token. It gets that `uid`, unless there is no room. */
    bool (*admit)(struct caller *caller, uid_t uid, struct error *err);

    /* The peer has much left to read. Call waiters_serve once it has caught up. */
    bool (*is_behind)(const struct caller *caller);

    /* These enclose a request's time off the loop. Meanwhile keep the caller's memory, even if it
     * leaves, and hand over no other request. */
    void (*pause)(struct caller *caller);
    void (*resume)(struct caller *caller);
};

/* Set the first two fields, and zero the rest. Set the next two if the transport knows the user. */
struct caller {
    const struct caller_ops *ops;
    struct service *service;
    bool is_known;
    uid_t uid;

    bool has_only_ticket;
    bool has_left;
    struct spectator *spectator;
    bool has_attached_jobs;
    struct waiter *waiters;
    bool is_waiting;
    LIST_ENTRY(caller) waiting_link;
};

void caller_send(struct caller *caller, cJSON *message); /* Takes it, and accepts NULL. */

/* Drops its waits and holds, and abandons its attached jobs. Accepts one that has left. */
void caller_leave(struct caller *caller);
