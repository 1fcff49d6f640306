/* A job's state between two steps, as named arrays in host memory. A kind fills one and reads one;
 * the core stores it as a checkpoint. It depends on no kind or number of devices.
 * Ownership: a snapshot owns the arrays that it has not borrowed. Threads: one at a time, or any
 * number that only read. */
#pragma once

#include "base/error.h"

enum { SNAPSHOT_MAX_ARRAYS = 64, SNAPSHOT_NAME_BYTES = 48 };

struct snapshot_array {
    char name[SNAPSHOT_NAME_BYTES];
    size_t bytes;
    void *data;
    bool is_borrowed;
};

/* Starts zeroed. */
struct snapshot {
    struct snapshot_array arrays[SNAPSHOT_MAX_ARRAYS];
    size_t count;
    bool may_borrow; /* Its maker is done with it before the job takes another step. */
};

void snapshot_close(struct snapshot *snapshot);

/* Adds an array for the caller to fill. */
MUST_CHECK bool snapshot_add(struct snapshot *snapshot, const char *name, size_t bytes, void **data,
                             struct error *err);
MUST_CHECK bool snapshot_put(struct snapshot *snapshot, const char *name, const void *from,
                             size_t bytes, struct error *err);

/* Only if it `may_borrow`. This saves a copy, but the job waits while the snapshot is written. */
MUST_CHECK bool snapshot_borrow(struct snapshot *snapshot, const char *name, void *data,
                                size_t bytes, struct error *err);
bool snapshot_has_borrowed(const struct snapshot *snapshot);

/* NULL if there is none. */
const struct snapshot_array *snapshot_find(const struct snapshot *snapshot, const char *name);

/* Fails with ERR_INPUT unless the array is there, and has that size. */
MUST_CHECK bool snapshot_get(const struct snapshot *snapshot, const char *name, size_t bytes,
                             const void **data, struct error *err);
