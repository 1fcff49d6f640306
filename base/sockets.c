#include "base/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A long path is reached through a descriptor of its folder, which the caller then closes. */
static int address_from_path(struct sockaddr_un *address, int *folder_fd, const char *path)
{
    const int room = sizeof address->sun_path;
    if (snprintf(address->sun_path, room, "%s", path) < room)
        return 0;
    const char *slash = strrchr(path, '/');
    char folder[PATH_MAX];
    if (!slash || snprintf(folder, PATH_MAX, "%.*s/", (int)(slash - path), path) >= PATH_MAX)
        return ENAMETOOLONG;
    *folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (*folder_fd < 0)
        return errno;
    int length = snprintf(address->sun_path, room, "/proc/self/fd/%d%s", *folder_fd, slash);
    return length < room ? 0 : ENAMETOOLONG;
}

static int bind_or_connect(int fd, const char *path, bool binding)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const struct sockaddr *generic = (const struct sockaddr *)&address;
    int folder_fd = -1;
    int cause = address_from_path(&address, &folder_fd, path);
    if (!cause &&
        (binding ? bind(fd, generic, sizeof address) : connect(fd, generic, sizeof address)) != 0)
        cause = errno;
    if (folder_fd >= 0)
        close(folder_fd);
    return cause;
}

int unix_socket_bind(int fd, const char *path) { return bind_or_connect(fd, path, true); }
int unix_socket_connect(int fd, const char *path) { return bind_or_connect(fd, path, false); }

bool host_port_parse(struct host_port *out, const char *text, int default_port, struct error *err)
{
    bool bracketed = text[0] == '[';
    const char *host = text + bracketed;
    size_t length = strcspn(host, bracketed ? "]" : ":");
    bool closed = bracketed && host[length] == ']';
    const char *rest = host + length + closed;
    long port = default_port;
    if (rest[0] == ':' && rest[1] >= '0' && rest[1] <= '9') {
        char *end;
        port = strtol(rest + 1, &end, 10);
        rest = end;
    }
    /* A bare number is surely a port, yet it would resolve as an IPv4 address. */
    bool is_number = strspn(host, "0123456789") >= length;
    if (is_number || length >= sizeof out->host || closed != bracketed || *rest || port > 65535)
        return error_set(err, ERR_USAGE, "'%s' is not HOST:PORT, such as 127.0.0.1:%d or [::1]:%d",
                         text, default_port, default_port);
    snprintf(out->host, sizeof out->host, "%.*s", (int)length, host);
    out->port = (int)port;
    return true;
}

bool address_is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == 127;
    if (address->sa_family != AF_INET6)
        return false;
    const struct in6_addr *ip = &((const struct sockaddr_in6 *)address)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(ip) || (IN6_IS_ADDR_V4MAPPED(ip) && ip->s6_addr[12] == 127);
}
