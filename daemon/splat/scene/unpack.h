/* Unpacks a .zip or .tar.* archive: regular files only, none outside the folder, and not too much.
 * Messages give the cause alone; the caller adds the archive's name. */
#pragma once

#include "splat/scene/product.h"

/* All that an archive holds may take this many times its own size, and this much more. */
enum { UNPACK_MAX_RATIO = 50, UNPACK_FREE_BYTES = 256 << 20, UNPACK_MAX_ENTRIES = 200000 };

bool unpack_recognises(const struct source_file *file);

/* Fills and completes the product. With `skim`, each photograph gets only its start. */
MUST_CHECK bool unpack(const struct source_file *file, const struct job_host *host, bool skim,
                       struct product *product, struct error *err);
