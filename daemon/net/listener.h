/* Owns the listening sockets, the socket file and every connection, and serves the control
 * methods on them. It borrows all that its settings point to.
 * Threads: the loop's. After a close or a failed open, run the loop until it is idle; only then
 * close the loop and the queue. */
#pragma once

#include <uv.h>

#include "base/sockets.h"
#include "jobs/queue.h"
#include "net/token.h"

struct listener;

struct listener_limits {
    size_t connections;   /* Logged in; more are refused. */
    size_t strangers;     /* On TCP and yet to log in; the oldest makes room. */
    uint64_t patience_ms; /* For a login, the rest of a frame, or a last reply to be read. */
};

#define LISTENER_DEFAULT_LIMITS                                                                    \
    ((struct listener_limits){.connections = 2048, .strangers = 256, .patience_ms = 10000})

struct listener_settings {
    const char *socket_path;
    const struct host_port *tcp; /* NULL for none; port 0 for any. */
    bool any_port_if_busy;
    const struct token *token;
    struct queue *queue;
    struct logger *logger; /* May be NULL. */
    struct listener_limits limits;
};

MUST_CHECK bool listener_open(uv_loop_t *loop, const struct listener_settings *settings,
                              struct listener **out, struct error *err);

/* The port and the path are free on return; libuv needs the memory a little longer. */
void listener_close(struct listener *listener);

int listener_port(const struct listener *listener); /* 0 without TCP. */
