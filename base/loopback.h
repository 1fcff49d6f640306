/* Local ports for protocols that have no login: the kernel knows whose socket is at the other end
 * of a TCP connection within this machine. */
#pragma once

#include "base/error.h"

/* Listens on 127.0.0.1, without blocking. A `port` of 0 becomes the one that the kernel picked. */
MUST_CHECK bool loopback_listen(int *port, int *fd, struct error *err);

/* ERR_DENIED if the peer is neither this process's user nor root. It passes a peer that the kernel
 * does not know, such as a Windows program that reaches WSL. Never waits. */
MUST_CHECK bool loopback_check_peer(int fd, struct error *err);
