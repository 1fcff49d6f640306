/* Hashes that tell whether files are still the same. They guard against accidents, not forgery. */
#pragma once

#include "splat/scene/source.h"

struct digest {
    uint8_t bytes[32];
};

/* Folds more bytes into a digest, which may start zeroed. */
void digest_add(struct digest *digest, const void *data, size_t bytes);

/* Folds in the size and the content: all of a small file, and of a large one pieces from its start
 * to its end. An edit to a compressed image moves everything after it. */
MUST_CHECK bool digest_add_file(struct digest *digest, const struct source_file *file,
                                struct error *err);
