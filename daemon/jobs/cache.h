/* Removes entries from a user's cache, users/UID/cache, but none that a job is using.
 * Threads: one at a time, and never the loop. */
#pragma once

#include <sys/types.h>

#include "jobs/store.h"

/* Those unused for longest go, until it holds `allowed` bytes; 0 allows any number. */
void cache_trim(const struct store *store, uid_t uid, uint64_t allowed);

void cache_drop_spares(const struct store *store, uid_t uid); /* See JOB_CACHE_SPARE. */
