/* The small ZIP archive that holds a SOG. */
#pragma once

#include "splat/export/codec.h"

struct zip_entry {
    const char *name;
    uint8_t *data;
    size_t bytes;
};

/* Stores the entries as they are, with no dates, so that equal entries give equal files. */
MUST_CHECK bool zip_write(const char *path, const struct zip_entry *entries, size_t count,
                          struct error *err);

/* Fills in the first entry that has this name, in any folder, unless it is over `most_bytes`.
 * The caller frees its data, also after a failure. Messages leave out the name. */
MUST_CHECK bool zip_read(const struct intake *in, struct zip_entry *entry, uint64_t most_bytes,
                         struct error *err);
