/* Brings 8-bit photographs to the job's device. As many training photographs as fit stay there
 * from their first use. The others pass through a few slots, on the copy stream: the runner pushes
 * steps ahead of the device, so each copy overlaps the steps before the one that needs it.
 * A CPU device reads the dataset's own memory.
 * Ownership: it borrows the site and the dataset. Threads: the job's runner. */
#pragma once

#include "splat/dataset.h"
#include "splat/pipeline.h"

/* About the steps in flight, so that a copy seldom has to wait for its slot. */
enum { PASSING_SLOTS = 8 };

struct photo_slot {
    struct variable *variable; /* NULL if the slot has no memory. */
    size_t offset;
    const struct photo *held;
};

struct photo_store {
    const struct site *site;
    const struct dataset *dataset;
    struct block *memory;
    struct photo_slot *resident; /* [view]; NULL on a CPU device */
    struct photo_slot passing[PASSING_SLOTS];
    size_t resident_count, passed_count;
};

/* Leaves `spare_bytes` of the device's memory for what the job has yet to allocate. */
MUST_CHECK bool photo_store_open(struct photo_store *store, const struct site *site,
                                 const struct dataset *dataset, size_t spare_bytes,
                                 struct error *err);

/* With no op running. Also accepts a half-open or zeroed store. */
void photo_store_close(struct photo_store *store);

/* Points the shot's target at the device's copy of the view's photograph. That holds for the ops
 * that are pushed before the next fetch. */
MUST_CHECK bool photo_store_fetch(struct photo_store *store, size_t view, struct shot *shot,
                                  struct error *err);
