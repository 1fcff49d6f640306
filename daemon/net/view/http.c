#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "net/room.h"
#include "net/view/request.h"

enum { MAX_MEMBERS = 512, MAX_STRANGERS = 256, IDLE_SECONDS = 30, HANG_UP_BATCH = 64 };
enum { MAX_PEERS = MAX_MEMBERS + 2 * MAX_STRANGERS }; /* Those dismissed take a moment to go. */

static void on_timer(uv_timer_t *timer);

static void run(struct http *http)
{
    MHD_UNSIGNED_LONG_LONG wait_ms;
    uv_timer_stop(&http->timer);
    MHD_run(http->server);
    if (!uv_is_active((uv_handle_t *)&http->timer) &&
        MHD_get_timeout(http->server, &wait_ms) == MHD_YES)
        uv_timer_start(&http->timer, on_timer, wait_ms, 0);
}

static void on_timer(uv_timer_t *timer) { run(timer->data); }

static void on_events(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    run(poll->data);
}

void http_wake(struct http *http) { uv_timer_start(&http->timer, on_timer, 0, 0); }

/* libmicrohttpd then finds the socket dead, and closes it. */
static void dismiss(struct peer *peer)
{
    peer->is_dismissed = true;
    shutdown(peer->fd, SHUT_RDWR);
    if (peer->request)
        request_abandon(peer->request);
}

/* By itself, libmicrohttpd misses the end of a peer that came with its last bytes, or that comes
 * while its request is suspended. A reply that is being sent goes on. */
static void on_hang_ups(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct http *http = poll->data;
    struct epoll_event gone[HANG_UP_BATCH];
    int count = epoll_wait(http->hang_up_fd, gone, HANG_UP_BATCH, 0);
    for (int i = 0; i < count; i++) {
        struct peer *peer = gone[i].data.ptr;
        if (!peer->request || !peer->request->status)
            dismiss(peer);
    }
}

/* Strangers cannot keep a user out: the oldest makes room. */
static void make_room(struct http *http)
{
    struct peer *oldest = NULL;
    size_t strangers = 0;
    for (struct peer *peer = TAILQ_FIRST(&http->peers); peer; peer = TAILQ_NEXT(peer, link))
        if (!peer->has_logged_in && !peer->is_dismissed && strangers++ == 0)
            oldest = peer;
    if (strangers >= MAX_STRANGERS)
        dismiss(oldest);
}

/* A proxy's connection serves one user after another, and counts for the latest. */
bool http_admit(struct http *http, struct peer *peer, uid_t uid, struct error *err)
{
    if (peer->has_logged_in && peer->uid == uid)
        return true;
    struct room room = {.places = "HTTP connections", .limit = MAX_MEMBERS};
    for (const struct peer *p = TAILQ_FIRST(&http->peers); p; p = TAILQ_NEXT(p, link)) {
        bool counts = p != peer && p->has_logged_in && !p->is_dismissed;
        room.taken += counts;
        room.held += counts && p->uid == uid;
    }
    if (!room_check(&room, http->service, uid, err))
        return false;
    peer->has_logged_in = true;
    peer->uid = uid;
    return true;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **place,
                          enum MHD_ConnectionNotificationCode code)
{
    struct http *http = context;
    struct peer *peer = *place;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        make_room(http);
        peer = *place = calloc(1, sizeof *peer);
        if (!peer)
            return;
        peer->fd =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        TAILQ_INSERT_TAIL(&http->peers, peer, link);
        epoll_ctl(http->hang_up_fd, EPOLL_CTL_ADD, peer->fd,
                  &(struct epoll_event){.events = EPOLLRDHUP | EPOLLONESHOT, .data.ptr = peer});
    } else if (peer) {
        /* A child between fork and exec may keep the socket open, and so in the set. */
        epoll_ctl(http->hang_up_fd, EPOLL_CTL_DEL, peer->fd, NULL);
        TAILQ_REMOVE(&http->peers, peer, link);
        free(peer);
    }
}

static int watch(struct http *http, uv_poll_t *poll, int fd, uv_poll_cb on_readable)
{
    int rc = uv_poll_init(http->service->loop, poll, fd);
    if (rc != 0)
        return rc;
    poll->data = http;
    http->refs++;
    return uv_poll_start(poll, UV_READABLE, on_readable);
}

static int start(struct http *http, int fd)
{
    http->hang_up_fd = epoll_create1(EPOLL_CLOEXEC);
    if (http->hang_up_fd < 0) {
        close(fd);
        return UV_EMFILE;
    }
    http->server =
        MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, request_on_data,
                         http, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
                         (unsigned)MAX_PEERS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
                         MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
                         MHD_OPTION_NOTIFY_COMPLETED, request_on_completed, http, MHD_OPTION_END);
    if (!http->server) /* It has closed the socket. */
        return UV_EMFILE;
    int events_fd = MHD_get_daemon_info(http->server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    int rc = watch(http, &http->events, events_fd, on_events);
    return rc ? rc : watch(http, &http->hang_ups, http->hang_up_fd, on_hang_ups);
}

bool http_open(struct service *service, int fd, const char *names, struct http **out,
               struct error *err)
{
    struct http *http = calloc(1, sizeof *http);
    if (!http) {
        close(fd);
        return error_set(err, ERR_MEMORY, "no memory to serve HTTP");
    }
    http->service = service;
    http->refs = 1;
    snprintf(http->names, sizeof http->names, "%s", names);
    TAILQ_INIT(&http->peers);
    uv_timer_init(service->loop, &http->timer);
    http->timer.data = http;
    int rc = start(http, fd);
    if (rc != 0) {
        http_close(http);
        return error_set(err, ERR_IO, "cannot serve HTTP: %s", uv_strerror(rc));
    }
    *out = http;
    return true;
}

static void on_closed(uv_handle_t *handle)
{
    struct http *http = handle->data;
    if (--http->refs == 0)
        free(http);
}

void http_close(struct http *http)
{
    if (!http)
        return;
    if (http->events.data)
        uv_close((uv_handle_t *)&http->events, on_closed);
    if (http->hang_ups.data)
        uv_close((uv_handle_t *)&http->hang_ups, on_closed);
    for (struct peer *peer = TAILQ_FIRST(&http->peers); peer; peer = TAILQ_NEXT(peer, link))
        dismiss(peer); /* None may be suspended at the stop. */
    if (http->server)
        MHD_stop_daemon(http->server);
    if (http->hang_up_fd >= 0)
        close(http->hang_up_fd);
    uv_close((uv_handle_t *)&http->timer, on_closed);
}
