#include "net/tcp_socket.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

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

bool tcp_socket_open(const struct host_port *place, bool any_port_if_busy, const char *flag,
                     int *fd, union address *address, struct error *err)
{
    char name[ADDRESS_TEXT_BYTES];
    if (!resolve(place->host, &address->storage, err))
        return false;
    *address_port(address) = htons((uint16_t)place->port);
    int rc = try_listen(&address->storage, fd);
    if (rc == UV_EADDRINUSE && any_port_if_busy) {
        *address_port(address) = 0;
        rc = try_listen(&address->storage, fd);
    }
    if (rc != 0)
        return error_set(err, ERR_IO, "cannot listen on %s: %s; see %s",
                         address_text(address, name), uv_strerror(rc), flag);
    getsockname(*fd, &address->any, &(socklen_t){sizeof *address});
    return true;
}
