#include "net/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "net/address.h"
#include "net/connection.h"
#include "net/socket_file.h"
#include "net/waiter.h"

enum { ACCEPT_RETRY_MS = 100 };

struct listener {
    /* Each handle's .data is set once it needs closing. */
    uv_pipe_t pipe;
    uv_tcp_t tcp;
    uv_async_t news;
    uv_timer_t retry;
    int refs; /* The owner, and each handle until its close callback. */

    struct socket_file file;
    struct connection_set connections;
    int port;
    bool serving;
};

static void listener_unref(struct listener *listener)
{
    if (--listener->refs == 0)
        free(listener);
}

static void on_closed(uv_handle_t *handle) { listener_unref(handle->data); }

/* Takes the result of the handle's init, and passes it on. */
static int adopt(struct listener *listener, void *handle, int rc)
{
    if (rc == 0) {
        ((uv_handle_t *)handle)->data = listener;
        listener->refs++;
    }
    return rc;
}

static void on_retry(uv_timer_t *timer);

/* libuv offers no other connection until this one is accepted, so never give up on it. */
static void accept_from(struct listener *listener, uv_stream_t *server)
{
    if (!connection_accept(&listener->connections, server))
        uv_timer_start(&listener->retry, on_retry, ACCEPT_RETRY_MS, 0);
}

static void on_retry(uv_timer_t *timer)
{
    struct listener *listener = timer->data;
    accept_from(listener, (uv_stream_t *)&listener->pipe);
    if (listener->tcp.data)
        accept_from(listener, (uv_stream_t *)&listener->tcp);
}

static void on_connection(uv_stream_t *server, int status)
{
    struct listener *listener = server->data;
    if (status == 0)
        accept_from(listener, server);
    else
        logger_print(listener->connections.service->logger, LOG_WARNING,
                     "cannot accept a connection: %s", uv_strerror(status));
}

static void on_news_elsewhere(void *listener)
{
    uv_async_send(&((struct listener *)listener)->news);
}

static void on_news(uv_async_t *news)
{
    struct listener *listener = news->data;
    waiters_serve_all(listener->connections.service);
}

/* A copy, since libuv closes it, and a daemon that restarts itself needs the original. */
static int borrow_socket(int passed_fd, int *fd)
{
    *fd = fcntl(passed_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return *fd < 0 ? uv_translate_sys_error(errno) : 0;
}

static bool open_unix(struct listener *listener, uv_loop_t *loop,
                      const struct listener_settings *settings, struct error *err)
{
    const char *path = settings->socket_path;
    int fd;
    if (settings->passed.unix_fd && borrow_socket(settings->passed.unix_fd, &fd) != 0)
        return error_set(err, ERR_IO, "cannot take systemd's socket: %s", strerror(errno));
    if (!settings->passed.unix_fd &&
        !socket_file_open(&listener->file, path, settings->socket_mode, &fd, err))
        return error_prefix(err, "cannot listen on %s", path);
    int rc = adopt(listener, &listener->pipe, uv_pipe_init(loop, &listener->pipe, 0));
    if (rc == 0)
        rc = uv_pipe_open(&listener->pipe, fd);
    if (rc != 0)
        close(fd);
    else
        rc = uv_listen((uv_stream_t *)&listener->pipe, SOMAXCONN, on_connection);
    return rc == 0 || error_set(err, ERR_IO, "cannot listen on %s: %s", path, uv_strerror(rc));
}

static int try_listen(const struct sockaddr_storage *address, int *fd)
{
    const int on = 1;
    *fd = socket(address->ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd < 0)
        return uv_translate_sys_error(errno);
    /* Connections of a daemon that was killed must not keep its port from the next one. */
    if (setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(*fd, (const struct sockaddr *)address, sizeof *address) == 0 &&
        listen(*fd, SOMAXCONN) == 0)
        return 0;
    int rc = uv_translate_sys_error(errno);
    close(*fd);
    return rc;
}

/* Of a name with both kinds of address, such as localhost, it takes the IPv4 one. */
static bool resolve(const char *host, struct sockaddr_storage *address, struct error *err)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
    int rc = getaddrinfo(host, NULL, &hints, &found);
    if (rc != 0)
        return error_set(err, ERR_IO, "cannot listen on %s: %s", host, gai_strerror(rc));
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    memcpy(address, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

/* The socket is made by hand, since a libuv handle that met a busy port cannot try another. */
static bool open_tcp(struct listener *listener, uv_loop_t *loop,
                     const struct listener_settings *settings, union address *address,
                     struct error *err)
{
    int fd, rc;
    if (settings->passed.tcp_fd) {
        rc = borrow_socket(settings->passed.tcp_fd, &fd);
    } else if (resolve(settings->tcp->host, &address->storage, err)) {
        *address_port(address) = htons((uint16_t)settings->tcp->port);
        rc = try_listen(&address->storage, &fd);
    } else {
        return false;
    }
    if (rc == UV_EADDRINUSE && settings->any_port_if_busy) {
        *address_port(address) = 0;
        rc = try_listen(&address->storage, &fd);
    }
    if (rc == 0) {
        rc = adopt(listener, &listener->tcp, uv_tcp_init(loop, &listener->tcp));
        if (rc == 0)
            rc = uv_tcp_open(&listener->tcp, fd);
        if (rc != 0)
            close(fd);
    }
    int bytes = sizeof *address;
    if (rc == 0)
        rc = uv_listen((uv_stream_t *)&listener->tcp, SOMAXCONN, on_connection);
    if (rc == 0)
        rc = uv_tcp_getsockname(&listener->tcp, &address->any, &bytes);
    listener->port = ntohs(*address_port(address));
    char name[ADDRESS_TEXT_BYTES];
    return rc == 0 || error_set(err, ERR_IO, "cannot listen on %s: %s; see --listen",
                                address_text(address, name), uv_strerror(rc));
}

bool listener_open(const struct listener_settings *settings, struct listener **out,
                   struct error *err)
{
    struct service *service = settings->service;
    uv_loop_t *loop = service->loop;
    bool has_tcp = settings->tcp || settings->passed.tcp_fd;
    struct listener *listener = calloc(1, sizeof *listener);
    if (!listener)
        return error_set(err, ERR_MEMORY, "no memory to listen on %s", settings->socket_path);
    listener->refs = 1;
    listener->connections = (struct connection_set){
        .service = service,
        .limits = settings->limits,
    };
    TAILQ_INIT(&listener->connections.all);

    union address address = {0};
    int rc = adopt(listener, &listener->retry, uv_timer_init(loop, &listener->retry));
    if (rc == 0)
        rc = adopt(listener, &listener->news, uv_async_init(loop, &listener->news, on_news));
    if (rc != 0)
        error_format(err, ERR_IO, "cannot listen: %s", uv_strerror(rc));
    if (rc != 0 || !open_unix(listener, loop, settings, err) ||
        (has_tcp && !open_tcp(listener, loop, settings, &address, err))) {
        listener_close(listener);
        return false;
    }
    queue_watch(service->queue, on_news_elsewhere, listener);
    listener->serving = true;

    char name[PATH_MAX] = "";
    size_t bytes = sizeof name - 1;
    bool is_named =
        settings->passed.unix_fd && uv_pipe_getsockname(&listener->pipe, name, &bytes) == 0;
    logger_print(service->logger, LOG_INFO, "listening on %s",
                 is_named ? name : settings->socket_path);
    if (has_tcp)
        logger_print(service->logger, LOG_INFO, "listening on %s", address_text(&address, name));
    *out = listener;
    return true;
}

void listener_announce_restart(struct listener *listener)
{
    struct connection *connection = TAILQ_FIRST(&listener->connections.all), *next;
    for (; connection; connection = next) {
        next = TAILQ_NEXT(connection, link);
        if (connection->state == CONNECTION_MEMBER)
            caller_send(&connection->caller,
                        message_notification("restarting", cJSON_CreateObject()));
    }
}

void listener_close(struct listener *listener)
{
    struct connection_set *connections = &listener->connections;
    if (listener->serving)
        queue_watch(connections->service->queue, NULL, NULL); /* No sender may outlive `news`. */
    socket_file_close(&listener->file);
    void *handles[] = {&listener->pipe, &listener->tcp, &listener->news, &listener->retry};
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        if (((uv_handle_t *)handles[i])->data)
            uv_close(handles[i], on_closed);
    while (!TAILQ_EMPTY(&connections->all)) {
        struct connection *connection = TAILQ_FIRST(&connections->all);
        waiters_fail(&connection->caller, "the daemon was stopped before the job ended");
        connection_close(connection);
    }
    listener_unref(listener);
}

int listener_port(const struct listener *listener) { return listener->port; }
