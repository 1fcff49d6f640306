/* A frame is a 4-byte little-endian length, then that many bytes of JSON. No I/O here. */
#pragma once

#include <cjson/cJSON.h>

#include "base/error.h"

enum {
    FRAME_HEADER_BYTES = 4,
    FRAME_MAX_REQUEST_BYTES = 64 << 10, /* What a daemon accepts. */
    FRAME_MAX_REPLY_BYTES = 64 << 20,   /* What a client should accept. */
};

/* Reads a header. An empty frame, or one over `max_bytes`, is ERR_USAGE. */
MUST_CHECK bool frame_length(const void *header, size_t max_bytes, size_t *bytes,
                             struct error *err);

/* Parses the bytes after a header, which need no NUL. The caller deletes *out. */
MUST_CHECK bool frame_parse(const char *body, size_t bytes, cJSON **out, struct error *err);

/* Header and body in one buffer, which the caller frees. NULL for NULL, or without memory. */
char *frame_encode(const cJSON *message, size_t *bytes);
char *frame_of_text(const char *text, size_t *bytes);
