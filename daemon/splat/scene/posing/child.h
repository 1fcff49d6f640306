/* Runs an installed program, which ends when the job is cancelled or the daemon dies, however it
 * dies. Ownership: a child that starts is finished. Threads: one at a time. */
#pragma once

#include <sys/types.h>

#include "runtime/job_kind.h"

enum { CHILD_LINE_BYTES = 400 };

struct child {
    /* Set by the caller. */
    const struct job_host *host;
    const char *package; /* What to install if the program is missing. */
    int input;           /* A descriptor for its standard input, or 0 for none. */
    bool yields_data;    /* Its standard output is for child_read, not lines of text. */
    void (*on_line)(void *context, const char *line); /* May be NULL. */
    void *context;

    const char *name;
    pid_t guard, pid;
    int lifeline, data, messages;
    char line[CHILD_LINE_BYTES], last_line[CHILD_LINE_BYTES];
    size_t line_bytes;
};

/* A program that is not installed gives ERR_NOT_FOUND. */
MUST_CHECK bool child_start(struct child *child, const char *const *arguments, struct error *err);

/* Gets fewer bytes only at the end of its output. */
MUST_CHECK bool child_read(struct child *child, void *out, size_t bytes, size_t *got,
                           struct error *err);

/* If all is `ok` so far, waits for it, and gives ERR_INPUT with its last words if it failed.
 * Otherwise kills it, and returns false. */
MUST_CHECK bool child_finish(struct child *child, bool ok, struct error *err);

MUST_CHECK bool child_run(struct child *child, const char *const *arguments, struct error *err);
