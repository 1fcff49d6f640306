/* Text in the encodings that Windows saves. */
#pragma once

#include "splat/scene/source.h"

/* Like source_open_file, but a file that starts with UTF-16's byte order mark reads as UTF-8. */
MUST_CHECK bool text_file_open(const struct source *source, const char *name,
                               struct source_file *file, struct error *err);

/* Reads a name as Windows-1252, which is what "ANSI" means in the West. False if nothing changes.
 */
bool text_from_ansi(char out[PATH_MAX], const char *name);
