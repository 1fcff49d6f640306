/* A step with the whole model and a view of its own on each device. Gradients and statistics go
 * into one flat buffer and are summed, so the replicas never differ by a bit. Ownership: it borrows
 * the model and the pipelines. Threads: the job's runner. */
#pragma once

#include "runtime/reducer.h"
#include "splat/pipeline.h"

/* In a snapshot: the gradients of the geometry, then of the colour, and then the statistics. */
#define PENDING_SUM "pending_gradients"

/* What applying a batch's gradients needs. */
struct batch_rule {
    struct optimiser optimiser;
    int sh_degree;
};

struct replicas {
    const struct model *model;
    struct pipeline *pipelines;
    struct reducer reducer;
    struct batch_rule rules[REDUCER_SLOTS];
};

/* `checkpoint` may be NULL. */
MUST_CHECK bool replicas_open(struct replicas *r, const struct model *model,
                              struct pipeline *pipelines, bool double_buffer,
                              const struct snapshot *checkpoint, struct error *err);
void replicas_close(struct replicas *r); /* With no op running. Also accepts zeroed ones. */

/* The floats that a buffer has for each Gaussian. */
size_t replicas_fields(int sh_degree);

/* The optimiser of a view, for the sum of so many that end with it. With double buffering, the
 * sum is applied one batch late. */
struct optimiser optimiser_for_batch(struct optimiser o, unsigned views, bool is_late);

/* tasks[rank] is there for the first `views` ranks, and the others add nothing. */
MUST_CHECK bool replicas_train(struct replicas *r, const struct task *tasks, unsigned views,
                               struct error *err);

/* Applies the gradients that double buffering holds back, and frees the buffers for a while. */
MUST_CHECK bool replicas_settle(struct replicas *r, struct error *err);

/* Gradients that are held back are part of the state, since applying them early would change it. */
MUST_CHECK bool replicas_save(const struct replicas *r, struct snapshot *snapshot,
                              struct error *err);
