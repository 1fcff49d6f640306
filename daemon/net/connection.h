/* One client: frames in, frames out, and bounded memory both ways. It takes no further request
 * while one is off the loop or while the peer is behind with its reading.
 * Ownership: a connection frees itself, in a later callback than the one that closed it.
 * Threads: the loop's. */
#pragma once

#include <sys/queue.h>

#include "net/address.h"
#include "net/caller.h"
#include "net/listener.h"

struct connection_set {
    struct service *service;
    struct listener_limits limits;
    TAILQ_HEAD(, connection) all; /* Oldest first. */
    size_t stranger_count;        /* Those that were never admitted. */
};

enum connection_state {
    CONNECTION_STRANGER, /* Has yet to log in. */
    CONNECTION_MEMBER,
    CONNECTION_LEAVING, /* Its last replies are on their way, and its input is discarded. */
    CONNECTION_CLOSED,
};

struct connection {
    union {
        uv_handle_t handle;
        uv_stream_t stream;
        uv_pipe_t pipe;
        uv_tcp_t tcp;
    };
    uv_timer_t deadline;
    uv_shutdown_t shutdown;
    int refs; /* The two handles, and a request that is off the loop. */

    struct connection_set *set; /* NULL once closed. */
    TAILQ_ENTRY(connection) link;
    enum connection_state state;
    bool is_admitted; /* It is or was a member, and holds a place until it closes. */
    char peer[ADDRESS_TEXT_BYTES];
    struct caller caller;

    char *input;
    size_t input_bytes, input_capacity;
    size_t awaited_bytes; /* Of a frame with its raw bytes, while those are on their way. */
    size_t unsent_bytes;
    bool reading, input_ended, output_ended;
    bool is_local;    /* On TCP, from a loopback address. */
    bool speaks_sibr; /* From its first frame on. It cannot be told of an error. */
    bool busy;        /* A request is off the loop. */
};

/* False without memory; the peer is then still waiting to be accepted. */
bool connection_accept(struct connection_set *set, uv_stream_t *server);
void connection_close(struct connection *connection); /* At once. Accepts a closed one. */
