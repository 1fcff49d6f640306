/* What outlives the daemon: the state folder, with each job's results in jobs/ID/results.
 * The queue reaches the disk through this alone.
 * Threads: any, once it is open; never the loop, since every call waits on the disk. */
#pragma once

#include "jobs/lock_file.h"

struct store {
    char folder[PATH_MAX];
    struct lock_file lock;
    int64_t first_id; /* Above every id that has a folder. */
};

/* Creates the folder if need be, and holds it against other daemons. */
MUST_CHECK bool store_open(struct store *store, const char *folder, struct error *err);
void store_close(struct store *store); /* Accepts a zeroed store. */

/* A job writes into a draft folder, which becomes its results in one step or is removed. */
MUST_CHECK bool store_begin_draft(const struct store *store, int64_t id, char draft[PATH_MAX],
                                  struct error *err);
MUST_CHECK bool store_commit_draft(const struct store *store, int64_t id, struct error *err);
void store_remove_draft(const struct store *store, int64_t id);

struct result_part {
    char *data; /* The caller frees it. */
    size_t bytes;
    uint64_t total_bytes;
};

/* Reads up to `max_bytes` of a result file. The caller vouches for `name`. */
MUST_CHECK bool store_read_result(const struct store *store, int64_t id, const char *name,
                                  uint64_t offset, size_t max_bytes, struct result_part *out,
                                  struct error *err);
