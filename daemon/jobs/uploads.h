/* Scenes that a user has sent, each under a key of the client's choosing: users/UID/uploads/KEY,
 * and KEY.part until it is whole. Threads: any but the loop's. */
#pragma once

#include "jobs/queue.h"

struct upload {
    struct queue *queue;
    uid_t owner;
    char folder[PATH_MAX], part[PATH_MAX];
    bool is_complete; /* Then the calls below do nothing. */
};

/* It needs no close. */
MUST_CHECK bool upload_find(struct upload *upload, struct queue *queue, uid_t owner,
                            const char *key, struct error *err);

/* Refuses at once if that many bytes would pass the user's share of the disk, or leave the jobs too
 * little of it. A write that finds no room discards the upload. */
MUST_CHECK bool upload_begin(const struct upload *upload, uint64_t total_bytes, struct error *err);
MUST_CHECK bool upload_write(const struct upload *upload, const char *name, uint64_t offset,
                             const void *data, size_t bytes, struct error *err);
MUST_CHECK bool upload_finish(struct upload *upload, struct error *err);

/* Removes those of a user's uploads that no job names, and that were last asked for a day ago or
 * before `unwanted_before` (seconds since 1970). One that is still arriving stays. */
void uploads_tidy(struct queue *queue, uid_t owner, double unwanted_before);
