#include "net/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/address.h"
#include "net/connection.h"
#include "net/socket_file.h"
#include "net/tcp_socket.h"
#include "net/view/gallery.h"
#include "net/view/http.h"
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
    struct http *http;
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

static bool open_tcp(struct listener *listener, uv_loop_t *loop,
                     const struct listener_settings *settings, union address *address,
                     struct error *err)
{
    int fd, bytes = sizeof *address;
    if (settings->passed.tcp_fd && borrow_socket(settings->passed.tcp_fd, &fd) != 0)
        return error_set(err, ERR_IO, "cannot take systemd's socket: %s", strerror(errno));
    if (!settings->passed.tcp_fd &&
        !tcp_socket_open(settings->tcp, settings->any_port_if_busy, "--listen", &fd, address, err))
        return false;
    int rc = adopt(listener, &listener->tcp, uv_tcp_init(loop, &listener->tcp));
    if (rc == 0)
        rc = uv_tcp_open(&listener->tcp, fd);
    if (rc != 0)
        close(fd);
    if (rc == 0)
        rc = uv_listen((uv_stream_t *)&listener->tcp, SOMAXCONN, on_connection);
    if (rc == 0)
        rc = uv_tcp_getsockname(&listener->tcp, &address->any, &bytes);
    listener->port = ntohs(*address_port(address));
    return rc == 0 || error_set(err, ERR_IO, "cannot listen on TCP: %s", uv_strerror(rc));
}

/* A link names the machine as the flag did, or by its own name if that was every address. */
static bool open_http(struct listener *listener, const struct listener_settings *settings,
                      struct error *err)
{
    struct service *service = settings->service;
    const char *named = settings->http->host;
    char own_name[HOST_NAME_MAX + 1] = "", names[HTTP_NAMES_BYTES];
    union address address = {0};
    int fd;
    if (!tcp_socket_open(settings->http, settings->any_http_port_if_busy, "--http", &fd, &address,
                         err))
        return false;
    if (!address_is_loopback(&address.any))
        gethostname(own_name, sizeof own_name - 1);
    const char *host = named[strspn(named, "0.:")] ? named : own_name;
    snprintf(service->http_url, sizeof service->http_url,
             strchr(host, ':') ? "http://[%s]:%d" : "http://%s:%d", host,
             ntohs(*address_port(&address)));
    snprintf(names, sizeof names, "localhost %s %s %s", host, own_name,
             settings->http_names ? settings->http_names : "");
    return http_open(service, fd, names, &listener->http, err);
}

static bool is_open_to_others(const char *socket_path)
{
    struct stat info;
    return stat(socket_path, &info) != 0 || (info.st_mode & (S_IWGRP | S_IWOTH));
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
    service->gallery = gallery_open(service);
    if (!service->gallery)
        rc = UV_ENOMEM;
    if (rc != 0)
        error_format(err, ERR_IO, "cannot listen: %s", uv_strerror(rc));
    if (rc != 0 || !open_unix(listener, loop, settings, err) ||
        (has_tcp && !open_tcp(listener, loop, settings, &address, err)) ||
        (settings->http && !open_http(listener, settings, err))) {
        listener_close(listener);
        return false;
    }
    queue_watch(service->queue, on_news_elsewhere, listener);
    listener->serving = true;

    char name[PATH_MAX] = "";
    size_t bytes = sizeof name - 1;
    bool is_named =
        settings->passed.unix_fd && uv_pipe_getsockname(&listener->pipe, name, &bytes) == 0;
    const char *socket_path = is_named ? name : settings->socket_path;
    service->is_shared = settings->has_data_roots || is_open_to_others(socket_path);
    service->sibr_port = service->is_shared ? 0 : listener->port;
    logger_print(service->logger, LOG_INFO, "listening on %s", socket_path);
    if (has_tcp)
        logger_print(service->logger, LOG_INFO, "listening on %s", address_text(&address, name));
    if (settings->http)
        logger_print(service->logger, LOG_INFO, "serving %s; 'gtrainctl view' logs in",
                     service->http_url);
    *out = listener;
    return true;
}

void listener_announce_restart(struct listener *listener)
{
    struct connection *connection = TAILQ_FIRST(&listener->connections.all), *next;
    for (; connection; connection = next) {
        next = TAILQ_NEXT(connection, link);
        if (connection->state == CONNECTION_MEMBER && !connection->speaks_sibr)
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
    http_close(listener->http);
    gallery_close(connections->service->gallery);
    connections->service->gallery = NULL;
    listener_unref(listener);
}

int listener_port(const struct listener *listener) { return listener->port; }
