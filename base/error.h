/* An error is a value. Whoever ends the job or the request reports it, once. */
#pragma once

#include "base/common.h"

enum error_code {
    ERR_NONE,
    ERR_USAGE,     /* A bad flag, option or request. */
    ERR_INPUT,     /* A user's file cannot be used. */
    ERR_IO,        /* The system refused a file or socket call. */
    ERR_MEMORY,    /* Host or device memory ran out. */
    ERR_DEVICE,    /* A device is missing or failed. */
    ERR_CANCELLED, /* Stopped on request. */
    ERR_NOT_FOUND,
    ERR_DENIED,
};

struct error {
    enum error_code code;
    char text[512]; /* Inline, so that running out of memory can be reported. */
};

void error_format(struct error *err, enum error_code code, const char *format, ...) PRINTF_LIKE(3);
void error_format_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2);

static inline bool error_false(void) { return false; }

/* Both yield false, for `return error_set(...)`; as macros, static analysis can see that.
 * `error_set` states the cause, and `error_prefix` puts "context: " before it.
 * Text that is too long loses its middle, so that the cause at its end survives a long path. */
#define error_set(...) (error_format(__VA_ARGS__), error_false())
#define error_prefix(...) (error_format_prefix(__VA_ARGS__), error_false())
