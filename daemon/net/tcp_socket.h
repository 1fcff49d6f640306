/* A listening TCP socket. It is made by hand, since a libuv handle that met a busy port cannot try
 * another. */
#pragma once

#include "base/sockets.h"
#include "net/address.h"

/* `flag` is the one that names `place`, for the message. `*address` is where it listens. */
MUST_CHECK bool tcp_socket_open(const struct host_port *place, bool any_port_if_busy,
                                const char *flag, int *fd, union address *address,
                                struct error *err);
