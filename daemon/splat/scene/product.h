/* A folder of files that we make from a user's input, by unpacking or posing. It lies in the cache,
 * so that a later job finds it made; failing that in the job's own folder, or a temporary one.
 *     PLACE/KIND-KEY/files/   PLACE/KIND-KEY/complete
 * Ownership: a lock on KIND-KEY is held until the close: exclusive while it is made, then shared.
 */
#pragma once

#include "splat/scene/digest.h"

struct product {
    char folder[PATH_MAX], files[PATH_MAX];
    int lock;
    bool is_open, is_temporary;
    bool is_complete; /* Otherwise `files` is empty, to be filled and then completed. */
};

/* `kind` includes a version, such as "posed1". Waits while another job makes the same one. */
MUST_CHECK bool product_open(struct product *product, const struct job_host *host, const char *kind,
                             const struct digest *key, struct error *err);
MUST_CHECK bool product_complete(struct product *product, struct error *err);

/* Removes one that is temporary or incomplete. Also accepts a zeroed product. */
void product_close(struct product *product);

/* The path of a file in it, with the folders above that made. */
MUST_CHECK bool product_path(const struct product *product, const char *name, char path[PATH_MAX],
                             struct error *err);
