/* A login for protocols that have none: the kernel knows whose socket is at the other end of a TCP
 * connection within this machine. */
#pragma once

#include "base/error.h"

/* ERR_DENIED if the peer is neither this process's user nor root. It passes a peer that the kernel
 * does not know, such as a Windows program that reaches WSL. Never waits. */
MUST_CHECK bool loopback_check_peer(int fd, struct error *err);
