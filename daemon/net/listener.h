/* Owns the listening sockets, the socket file and every connection, and serves the control
 * methods on them. It borrows all that its settings point to.
 * Threads: the loop's. After a close or a failed open, run the loop until it is idle; only then
 * close the loop and the queue, and free the service. */
#pragma once

#include <uv.h>

#include "base/sockets.h"
#include "net/caller.h"

struct listener;

struct listener_limits {
    size_t connections;   /* Logged in; see room.h. */
    size_t strangers;     /* On TCP and yet to log in; the oldest makes room. */
    uint64_t patience_ms; /* For a login, the rest of a frame, or a last reply to be read. */
};

#define LISTENER_DEFAULT_LIMITS                                                                    \
    ((struct listener_limits){.connections = 2048, .strangers = 256, .patience_ms = 10000})

/* Listening sockets from systemd, or 0 for none. They are borrowed, and their files left alone. */
struct passed_sockets {
    int unix_fd, tcp_fd;
};

struct listener_settings {
    const char *socket_path;
    const struct host_port *tcp; /* NULL for none; port 0 for any. */
    bool any_port_if_busy;
    const struct host_port *http; /* Like `tcp`. */
    bool any_http_port_if_busy;
    const char *http_names; /* As in http_open; may be NULL. */
    bool has_data_roots;    /* That, or a socket that others may use, makes it a system daemon. */
    mode_t socket_mode;
    struct passed_sockets passed; /* Each takes the place of the one that is named above. */
    struct service *service;
    struct listener_limits limits;
};

MUST_CHECK bool listener_open(const struct listener_settings *settings, struct listener **out,
                              struct error *err);

/* Tells every client that the daemon will be back in a moment. */
void listener_announce_restart(struct listener *listener);

/* The port and the path are free on return; libuv needs the memory a little longer. */
void listener_close(struct listener *listener);

int listener_port(const struct listener *listener); /* 0 without TCP. */
