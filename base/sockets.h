/* Socket addresses, as the daemon and its clients both need them. */
#pragma once

#include "base/error.h"

/* bind(2) and connect(2) for a Unix socket whose folder may be deeper than the 107 bytes that an
 * address holds. They return 0 or an errno value; ENAMETOOLONG if the file's own name is too long
 * (80 bytes always fit). */
MUST_CHECK int unix_socket_bind(int fd, const char *path);
MUST_CHECK int unix_socket_connect(int fd, const char *path);

struct host_port {
    char host[256];
    int port; /* 0 to 65535 */
};

/* Reads HOST:PORT or [IPV6]:PORT; without a port, it is `default_port`. Resolves nothing. */
MUST_CHECK bool host_port_parse(struct host_port *out, const char *text, int default_port,
                                struct error *err);

struct sockaddr;
bool address_is_loopback(const struct sockaddr *address);
