/* A snapshot on disk. A job's folder holds its newest checkpoint and the one before.
 *     header (with its own CRC-32), then for each array its name, size and bytes, then a CRC-32
 * Numbers are little-endian. Threads: one writer for a folder, and any number of readers. */
#pragma once

#include <stdio.h>

#include "runtime/snapshot.h"

enum { CHECKPOINT_VERSION = 1, CHECKPOINT_HEADER_BYTES = 32 };

/* Starts zeroed; close its snapshot, after a failed read too. */
struct checkpoint {
    int64_t step;
    double train_seconds;
    struct snapshot snapshot;
};

/* A checkpoint that is written, but neither synced nor in its place. */
struct checkpoint_draft {
    int fd, cause; /* The second is an errno, or 0. */
};

/* The snapshot is not needed afterwards. A discard must follow, or a commit, which reports any
 * failure. */
struct checkpoint_draft checkpoint_draft(const struct checkpoint *checkpoint, const char *folder);
void checkpoint_discard(struct checkpoint_draft written, const char *folder);

/* It is whole and on the disk, or the folder still has the checkpoint that was newest. */
MUST_CHECK bool checkpoint_commit(struct checkpoint_draft written, const char *folder,
                                  struct error *err);

/* Reads the newest that is intact; with none, it is ERR_NOT_FOUND. If it passed over a damaged
 * one, `damage` says so, whatever the outcome; otherwise its code is ERR_NONE. */
MUST_CHECK bool checkpoint_read(struct checkpoint *checkpoint, const char *folder,
                                struct error *damage, struct error *err);

/* Reads `bytes` of a stream. Damage is ERR_INPUT, and a newer format ERR_USAGE. */
MUST_CHECK bool checkpoint_parse(struct checkpoint *checkpoint, FILE *file, uint64_t bytes,
                                 struct error *err);

enum checkpoint_age { CHECKPOINT_NEWEST, CHECKPOINT_PREVIOUS };

void checkpoint_remove(const char *folder, enum checkpoint_age age);
void checkpoint_remove_all(const char *folder);
