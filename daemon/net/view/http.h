/* The HTTP server: libmicrohttpd with no thread of its own, on our loop.
 * Ownership: the listener's. It borrows the service. Threads: the loop's. */
#pragma once

#include "net/caller.h"

enum { DEFAULT_HTTP_PORT = 7009, HTTP_NAMES_BYTES = 2048 };

struct http;

/* Takes the listening socket, even when it fails. `names` are host names, with commas or spaces
 * between them, that a request may call this machine by. */
MUST_CHECK bool http_open(struct service *service, int fd, const char *names, struct http **out,
                          struct error *err);

/* The port is free on return; run the loop until it is idle. Accepts NULL. */
void http_close(struct http *http);
