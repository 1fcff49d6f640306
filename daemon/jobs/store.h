/* The state folder: its lock and its format, and where each job and each user has files.
 * Threads: any, once it is open; never the loop, since every call waits on the disk. */
#pragma once

#include <cjson/cJSON.h>

#include "jobs/lock_file.h"

struct store {
    char folder[PATH_MAX];
    struct lock_file lock;
    char real_folder[PATH_MAX]; /* With no link in it. */
};

/* Creates the folder if need be, and holds it against other daemons. */
MUST_CHECK bool store_open(struct store *store, const char *folder, struct error *err);
void store_close(struct store *store); /* Accepts a zeroed store. */

/* Calls `visit` for the id of each job that has a folder. */
MUST_CHECK bool store_each_job(const struct store *store,
                               bool (*visit)(void *context, int64_t id, struct error *err),
                               void *context, struct error *err);

/* jobs/ID/NAME and users/UID/NAME. An empty name gives the folder itself. Nothing is created. */
MUST_CHECK bool store_job_path(const struct store *store, int64_t id, const char *name,
                               char out[PATH_MAX], struct error *err);
MUST_CHECK bool store_user_path(const struct store *store, uid_t uid, const char *name,
                                char out[PATH_MAX], struct error *err);

/* Results are written into an empty draft folder, which then takes the place of `folder`. */
MUST_CHECK bool store_begin_draft(const char *draft, struct error *err);
MUST_CHECK bool store_commit_draft(const char *draft, const char *folder, bool durable,
                                   struct error *err);

/* An array of {name, bytes} for the files at any depth, in name order. */
MUST_CHECK bool store_list_results(const char *folder, cJSON **out, struct error *err);

struct result_part {
    char *data; /* The caller frees it. */
    size_t bytes;
    uint64_t total_bytes;
};

/* Reads up to `max_bytes` of one of those files. Any other name is ERR_NOT_FOUND. */
MUST_CHECK bool store_read_result(const char *folder, const char *name, uint64_t offset,
                                  size_t max_bytes, struct result_part *out, struct error *err);
