/* Inside the library: a connected socket whose waits can be interrupted or given a deadline. */
#pragma once

#include <sys/socket.h>

#include "base/error.h"

enum { GTRAIN_CONNECT_SECONDS = 10 };

struct gtrain_stream {
    int fd;           /* -1 once closed, which any failure does. */
    int interrupt_fd; /* Or -1. */
    int timeout_ms;   /* For each wait; -1 for none. */
    bool loopback;
};

MUST_CHECK bool gtrain_stream_open_unix(struct gtrain_stream *stream, const char *path,
                                        struct error *err);
MUST_CHECK bool gtrain_stream_open_tcp(struct gtrain_stream *stream, const char *address,
                                       struct error *err);
void gtrain_stream_close(struct gtrain_stream *stream);

/* Both move all the bytes, or fail. */
MUST_CHECK bool gtrain_stream_read(struct gtrain_stream *stream, void *data, size_t bytes,
                                   struct error *err);
MUST_CHECK bool gtrain_stream_write(struct gtrain_stream *stream, const void *data, size_t bytes,
                                    struct error *err);
