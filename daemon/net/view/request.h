/* What the files of the HTTP server share. A request is suspended while it is away from
 * libmicrohttpd, and outlives its connection while it is off the loop. */
#pragma once

#include <microhttpd.h>

#include "net/view/gallery.h"
#include "net/view/http.h"
#include "net/view/ticket.h"

/* One TCP connection. */
struct peer {
    TAILQ_ENTRY(peer) link;
    int fd;
    bool has_logged_in, is_dismissed;
    uid_t uid;               /* Once it has logged in. */
    struct request *request; /* Or NULL. */
};

struct http {
    uv_poll_t events, hang_ups; /* A handle's .data is set once it needs closing. */
    uv_timer_t timer;
    int refs;
    int hang_up_fd;
    struct MHD_Daemon *server;
    struct service *service;
    char names[HTTP_NAMES_BYTES];
    TAILQ_HEAD(, peer) peers; /* Oldest first. */
};

struct request {
    struct caller caller; /* First, so that its callbacks find the rest. */
    int refs;
    struct http *http; /* These two are NULL once the connection is done with it. */
    struct MHD_Connection *connection;
    bool is_identifying, is_admitted, is_whole; /* In this order. */
    bool is_suspended, is_abandoned;

    uv_work_t work;
    char credential[TOKEN_TEXT_BYTES];
    bool has_ticket; /* The credential came in the path. */

    char *body; /* Of the request, and then of a reply that is made off the loop. */
    size_t body_bytes;
    bool wants_raw_bytes, is_notification;
    struct gallery_totals totals;
    size_t spectator_count;

    unsigned status; /* 0 until there is a response. */
    struct MHD_Response *response;
};

/* http.c */
void http_wake(struct http *http);
MUST_CHECK bool http_admit(struct http *http, struct peer *peer, uid_t uid, struct error *err);

/* request.c */
enum MHD_Result request_on_data(void *http, struct MHD_Connection *connection, const char *url,
                                const char *method, const char *version, const char *data,
                                size_t *data_bytes, void **context);
void request_on_completed(void *http, struct MHD_Connection *connection, void **context,
                          enum MHD_RequestTerminationCode code);
void request_abandon(struct request *request); /* Its connection closes with no reply. */
void request_unref(struct request *request);
const char *request_header(const struct request *request, const char *name); /* Or NULL. */

/* Takes `body`, from malloc; NULL abandons the request. Headers may be added until the loop goes
 * on. */
void request_respond(struct request *request, unsigned status, const char *type, char *body,
                     size_t bytes);
void request_refuse(struct request *request, unsigned status, const char *format, ...)
    PRINTF_LIKE(3);

/* origin.c. Whether the request names this machine, and comes from no other site's page. */
MUST_CHECK bool request_check_origin(const struct request *request, int fd, struct error *err);

/* rpc.c */
extern const struct caller_ops rpc_caller_ops;
void rpc_start(struct request *request);

/* metrics.c. Off the loop. NULL if memory ran out or the jobs could not be read. */
char *metrics_text(const struct request *request, size_t *bytes);
