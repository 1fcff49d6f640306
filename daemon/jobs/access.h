/* Which files the daemon opens for a user: those in the user's own part of the state folder, and
 * those under a data root that the user could read. With no data roots, the daemon's own user may
 * name any file. Threads: any, once it is open; never the loop. */
#pragma once

#include "jobs/rights.h"
#include "jobs/store.h"

enum { ACCESS_OWN_FOLDERS = 3 };

struct file_access {
    bool is_free;
    struct identity identity;
    char roots[PATH_MAX];                   /* With no links in them, and ':' between. */
    char own[ACCESS_OWN_FOLDERS][PATH_MAX]; /* Uploads, cache, and a job's work folder. */
    const char *state_folder;
};

/* `roots` are absolute paths with ':' between them. `job_id` is 0 for none. It needs no close. */
MUST_CHECK bool access_open(struct file_access *access, const struct store *store,
                            const char *roots, uid_t uid, int64_t job_id, struct error *err);

/* As job_open_input. A refusal is ERR_DENIED. */
MUST_CHECK bool access_open_input(const struct file_access *access, const char *path, int *fd,
                                  struct error *err);

/* Fails unless `path` can be opened, and all that it holds. `info` describes `path`. */
MUST_CHECK bool access_probe(const struct file_access *access, const char *path, struct stat *info,
                             struct error *err);
