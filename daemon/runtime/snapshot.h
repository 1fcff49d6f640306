/* A job's state between two steps, as named arrays in host memory. A kind fills one and reads one;
 * the core stores it as a checkpoint. It depends on no kind or number of devices.
 * Ownership: a snapshot owns its arrays. Threads: one at a time, or any number that only read. */
#pragma once

#include "base/error.h"

enum { SNAPSHOT_MAX_ARRAYS = 64, SNAPSHOT_NAME_BYTES = 48 };

struct snapshot_array {
    char name[SNAPSHOT_NAME_BYTES];
    size_t bytes;
    void *data;
};

/* Starts zeroed. */
struct snapshot {
    struct snapshot_array arrays[SNAPSHOT_MAX_ARRAYS];
    size_t count;
};

void snapshot_close(struct snapshot *snapshot);

/* Adds an array for the caller to fill. */
MUST_CHECK bool snapshot_add(struct snapshot *snapshot, const char *name, size_t bytes, void **data,
                             struct error *err);
MUST_CHECK bool snapshot_put(struct snapshot *snapshot, const char *name, const void *from,
                             size_t bytes, struct error *err);

/* NULL if there is none. */
const struct snapshot_array *snapshot_find(const struct snapshot *snapshot, const char *name);

/* Fails with ERR_INPUT unless the array is there, and has that size. */
MUST_CHECK bool snapshot_get(const struct snapshot *snapshot, const char *name, size_t bytes,
                             const void **data, struct error *err);
