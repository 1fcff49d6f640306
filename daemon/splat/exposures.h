/* A learned colour map for each training view. The maps are kept at a mean of the identity, so that
 * the model, which viewers show without any, has the capture's average exposure.
 * Each device has all the maps. A pass uses each once, so they are merged only between passes.
 * Ownership: it borrows the stepper. Threads: the job's runner. */
#pragma once

#include "splat/parallel/stepper.h"
#include "splat/schedule.h"

struct exposures {
    const struct stepper *stepper;
    struct block *blocks[MAX_DEVICES]; /* By site: [count] struct exposure */
    struct exposure *host;             /* [2][count]: merged, and one rank's */
    size_t count;
};

/* `checkpoint` may be NULL. */
MUST_CHECK bool exposures_open(struct exposures *e, const struct stepper *stepper, size_t count,
                               const struct snapshot *checkpoint, struct error *err);
MUST_CHECK bool exposures_save(const struct exposures *e, struct snapshot *snapshot,
                               struct error *err);

/* With no op running. Also accepts half-open or zeroed ones. */
void exposures_close(struct exposures *e);

/* Comes before each step is planned. */
MUST_CHECK bool exposures_begin_step(struct exposures *e, const struct schedule *schedule,
                                     struct error *err);

/* Adds one view's map on one site to a lesson. */
void exposures_plan(const struct exposures *e, size_t place, size_t view,
                    const struct schedule *schedule, struct lesson *lesson);
