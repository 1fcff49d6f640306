/* Brings 8-bit photographs to the job's device. As many training photographs as fit stay there
 * from their first use. The others pass through a few slots, on the copy stream: the runner pushes
 * steps ahead of the device, so each copy overlaps the steps before the one that needs it.
 * A CPU device reads the scene's own cache.
 * Ownership: it borrows the site and the dataset. Threads: the job's runner. */
#pragma once

#include "splat/dataset.h"
#include "splat/pipeline.h"

/* About the steps in flight, so that a copy seldom has to wait for its slot. */
enum { PASSING_SLOTS = 8 };

struct photo_slot {
    struct variable *variable; /* NULL if the slot has no memory. */
    size_t offset;
    size_t view;
    struct photo photo; /* On the device; it has no planes while the slot is empty. */
};

/* A photograph that passes through the scene's cache, and that ops may still read. */
struct photo_loan {
    size_t view;
    struct variable *variable; /* NULL if there is no loan. */
};

struct photo_store {
    const struct site *site;
    const struct dataset *dataset;
    struct block *memory;
    struct photo_slot *resident; /* [view]; NULL on a CPU device */
    struct photo_slot passing[PASSING_SLOTS];
    struct photo_loan loans[PASSING_SLOTS];
    size_t resident_count, passed_count, loan_count;
};

/* Leaves `spare_bytes` of the device's memory for what the job has yet to allocate. */
MUST_CHECK bool photo_store_open(struct photo_store *store, const struct site *site,
                                 const struct dataset *dataset, size_t spare_bytes,
                                 struct error *err);

/* With no op running. Also accepts a half-open or zeroed store. */
void photo_store_close(struct photo_store *store);

/* Has the view decoded in the background, for a fetch about PHOTOS_AHEAD from now. */
void photo_store_expect(struct photo_store *store, size_t view);

/* Points the shot's target at the device's copy of the view's photograph. That holds for the ops
 * that are pushed before the next fetch, if they read the shot's photo_variable. */
MUST_CHECK bool photo_store_fetch(struct photo_store *store, size_t view, struct shot *shot,
                                  struct error *err);
