/* A buffered file being written, whose first failure is reported when it is closed.
 * Ownership: a successful open is followed by one close or discard. Threads: one at a time. */
#pragma once

#include <stdio.h>

#include "base/error.h"

struct output {
    FILE *stream;
    char *path;
    char *buffer;
    int first_errno;
};

/* Creates or empties the file. */
MUST_CHECK bool output_open(struct output *output, const char *path, struct error *err);
void output_write(struct output *output, const void *data, size_t bytes);

/* If any write failed, removes the file and says why. Does not wait for the disk. */
MUST_CHECK bool output_close(struct output *output, struct error *err);
void output_discard(struct output *output); /* Closes and removes the file. */

/* Keeps the file if all went well, and otherwise removes it. */
MUST_CHECK static inline bool output_finish(struct output *output, bool ok, struct error *err)
{
    if (ok)
        return output_close(output, err);
    output_discard(output);
    return false;
}
