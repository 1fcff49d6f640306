#include "client/lib/stream.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/sockets.h"
#include "proto/methods.h"

/* Returns 0 or an errno value. The send timeout is there to bound connect(2). */
static int stream_create(struct gtrain_stream *stream, int family)
{
    const struct timeval limit = {.tv_sec = GTRAIN_CONNECT_SECONDS};
    *stream = (struct gtrain_stream){.interrupt_fd = -1, .timeout_ms = -1};
    stream->fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (stream->fd < 0 || setsockopt(stream->fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit))
        return errno;
    return 0;
}

void gtrain_stream_close(struct gtrain_stream *stream)
{
    if (stream->fd >= 0)
        close(stream->fd);
    stream->fd = -1;
}

static bool unreachable(const char *where, int cause, struct error *err)
{
    bool timed_out = cause == EINPROGRESS || cause == EAGAIN;
    if (cause == ENOENT || cause == ECONNREFUSED)
        return error_set(err, ERR_NOT_FOUND, "no daemon is listening at %s", where);
    return error_set(err, ERR_IO, "cannot reach a daemon at %s: %s", where,
                     strerror(timed_out ? ETIMEDOUT : cause));
}

bool gtrain_stream_open_unix(struct gtrain_stream *stream, const char *path, struct error *err)
{
    int cause = stream_create(stream, AF_UNIX);
    if (!cause)
        cause = unix_socket_connect(stream->fd, path);
    if (!cause)
        return true;
    gtrain_stream_close(stream);
    return unreachable(path, cause, err);
}

/* Keep-alive ends a wait on a machine that has lost power, after about two minutes. */
static int connect_tcp(struct gtrain_stream *stream, const struct addrinfo *at)
{
    const int on = 1, idle_seconds = 30, probe_seconds = 10;
    int cause = stream_create(stream, at->ai_family);
    int fd = stream->fd;
    if (!cause && (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) ||
                   setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on) ||
                   setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof(int)) ||
                   setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &probe_seconds, sizeof(int)) ||
                   connect(fd, at->ai_addr, at->ai_addrlen)))
        cause = errno;
    if (cause)
        gtrain_stream_close(stream);
    stream->loopback = address_is_loopback(at->ai_addr);
    return cause;
}

bool gtrain_stream_open_tcp(struct gtrain_stream *stream, const char *address, struct error *err)
{
    struct host_port target;
    if (!host_port_parse(&target, address, DEFAULT_PORT, err))
        return false;
    char port[16];
    snprintf(port, sizeof port, "%d", target.port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    int code = getaddrinfo(target.host, port, &hints, &found);
    if (code != 0)
        return error_set(err, ERR_IO, "cannot find the host %s: %s", target.host,
                         gai_strerror(code));
    int cause = EHOSTUNREACH;
    for (const struct addrinfo *at = found; at && cause; at = at->ai_next)
        cause = connect_tcp(stream, at);
    freeaddrinfo(found);
    return !cause || unreachable(address, cause, err);
}

static bool connection_lost(int cause, struct error *err)
{
    if (cause == 0 || cause == ECONNRESET || cause == EPIPE)
        return error_set(err, ERR_IO, "the daemon closed the connection");
    return error_set(err, ERR_IO, "lost the connection to the daemon: %s", strerror(cause));
}

static bool stream_await(const struct gtrain_stream *stream, short events, struct error *err)
{
    if (stream->fd < 0)
        return error_set(err, ERR_IO, "the connection to the daemon is closed");
    struct pollfd watched[] = {{.fd = stream->fd, .events = events},
                               {.fd = stream->interrupt_fd, .events = POLLIN}};
    int ready;
    do
        ready = poll(watched, COUNT_OF(watched), stream->timeout_ms);
    while (ready < 0 && errno == EINTR);
    if (ready < 0)
        return connection_lost(errno, err);
    if (ready == 0)
        return error_set(err, ERR_IO, "no answer in %d s", stream->timeout_ms / 1000);
    return !watched[1].revents || error_set(err, ERR_CANCELLED, "interrupted");
}

/* Exactly one of `into` and `from` is set. */
static bool stream_transfer(struct gtrain_stream *stream, char *into, const char *from,
                            size_t bytes, struct error *err)
{
    size_t done = 0;
    while (done < bytes && stream_await(stream, into ? POLLIN : POLLOUT, err)) {
        ssize_t moved =
            into ? recv(stream->fd, into + done, bytes - done, MSG_DONTWAIT)
                 : send(stream->fd, from + done, bytes - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (moved > 0) {
            done += (size_t)moved;
        } else if (moved == 0 || (errno != EAGAIN && errno != EINTR)) {
            (void)connection_lost(moved ? errno : 0, err);
            break;
        }
    }
    if (done < bytes)
        gtrain_stream_close(stream);
    return done == bytes;
}

bool gtrain_stream_read(struct gtrain_stream *stream, void *data, size_t bytes, struct error *err)
{
    return stream_transfer(stream, data, NULL, bytes, err);
}

bool gtrain_stream_write(struct gtrain_stream *stream, const void *data, size_t bytes,
                         struct error *err)
{
    return stream_transfer(stream, NULL, data, bytes, err);
}
