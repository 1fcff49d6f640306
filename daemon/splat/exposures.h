/* A learned colour map for each training view. The maps are kept at a mean of the identity, so that
 * the model, which viewers show without any, has the capture's average exposure.
 * Ownership: it borrows the pipeline. Threads: the job's runner. */
#pragma once

#include "splat/pipeline.h"
#include "splat/schedule.h"

struct exposures {
    const struct pipeline *pipeline;
    struct block *block; /* [count] struct exposure */
    struct exposure *host;
    size_t count;
};

/* `checkpoint` may be NULL. */
MUST_CHECK bool exposures_open(struct exposures *e, const struct pipeline *pipeline, size_t count,
                               const struct snapshot *checkpoint, struct error *err);
MUST_CHECK bool exposures_save(const struct exposures *e, struct snapshot *snapshot,
                               struct error *err);

/* With no op running. Also accepts half-open or zeroed ones. */
void exposures_close(struct exposures *e);

/* Adds one view's map to the next step. */
MUST_CHECK bool exposures_plan(struct exposures *e, size_t view, const struct schedule *schedule,
                               struct lesson *lesson, struct error *err);
