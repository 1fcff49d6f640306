/* The daemon's small text files: its config, its token, a report. */
#pragma once

#include "base/error.h"

/* Reads the whole file and ends it with a NUL. A missing file is ERR_NOT_FOUND; one that does not
 * fit, or holds a NUL of its own, is ERR_INPUT. */
MUST_CHECK bool text_file_read(const char *path, char *text, size_t capacity, struct error *err);

/* Writes `text` and a newline, for the owner's eyes only. The file appears whole or not at all. */
MUST_CHECK bool text_file_write(const char *path, const char *text, struct error *err);
