/* Where a scene's files come from. Loaders open nothing by any other way.
 * Names are relative to the scene, with forward slashes.
 * Ownership: whoever opens a source closes it, after the files it gave out.
 * Threads: any; each file belongs to one. */
#pragma once

#include <stdio.h>

#include "base/error.h"

struct source;

struct source_file {
    FILE *stream; /* Seekable. The caller closes it with fclose. */
    uint64_t bytes;
};

MUST_CHECK bool source_open(const char *path, struct source **out, struct error *err);
void source_close(struct source *source); /* Accepts NULL. */

/* False only if nothing has that name, so that opening it reports any other obstacle. */
bool source_has(const struct source *source, const char *name);

/* Opens regular files only, and never waits. A missing file gives ERR_NOT_FOUND.
 * The message gives the cause alone; the caller adds the name. */
MUST_CHECK bool source_open_file(const struct source *source, const char *name,
                                 struct source_file *file, struct error *err);
