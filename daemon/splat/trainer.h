/* One splat job, from its scene to its last step.
 * Threads: the job's runner. */
#pragma once

#include "splat/budget.h"
#include "splat/exposures.h"
#include "splat/photo_store.h"
#include "splat/start.h"
#include "splat/strategy/strategy.h"

/* A batch of steps in flight, and the loss of its last. */
struct batch {
    struct variable *arrival;
    struct loss_terms terms;
    int steps;
};

struct trainer {
    const struct job_host *host;
    const struct strategy *strategy;
    double prepare_seconds;
    struct splat_options asked; /* Before the strategy filled them in. */
    struct dataset dataset;
    struct start start;
    struct run run;
    uint32_t *view_order; /* This pass over the training views. */
    int sh_degree_in_use; /* It never falls, also when a run is given more steps. */

    struct demand demand;
    bool memory_capped, warned_of_cap; /* Memory has lowered max_gaussians. */

    struct site site;
    struct model model;
    struct pipeline pipeline;
    struct photo_store photos;
    struct exposures exposures;

    struct batch batches[2];
    int next_batch, batch_steps, steps_in_batch;
    double batch_ended_at, step_seconds, loss;
};

/* After any of these, failed or not, `trainer_close` frees what they made. */
MUST_CHECK bool trainer_prepare(struct trainer *t, const struct job_host *host, struct error *err);
MUST_CHECK bool trainer_open(struct trainer *t, const struct job_devices *devices,
                             struct error *err);
MUST_CHECK bool trainer_step(struct trainer *t, struct error *err);
void trainer_close(struct trainer *t);

/* Whether this process writes the job's files. Under MPI the others go through the same calls. */
bool trainer_leads(const struct trainer *t);
const char *trainer_kernels_name(const struct trainer *t);

/* Waits for the steps in flight. See `skipped_steps` in the kernels' table. */
MUST_CHECK bool trainer_count_skipped(struct trainer *t, size_t *steps, struct error *err);
