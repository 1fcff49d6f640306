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
    struct loss_reading loss;
    int steps;
};

/* Each pass visits all training views, in an order of its own. */
struct pass {
    int64_t end; /* The step after its last; 0 until it has an order. */
    uint32_t *order;
};

struct trainer {
    const struct job_host *host;
    const struct strategy *strategy;
    double prepare_seconds;
    struct splat_options asked; /* Before the strategy filled them in. */
    struct dataset dataset;
    struct start start;
    struct run run;
    int64_t first_step;    /* Since the job last resumed. */
    struct pass passes[2]; /* This one and the next, by their number's parity. */
    int sh_degree_in_use;  /* It never falls, also when a run is given more steps. */

    struct demand demand;
    bool memory_capped, warned_of_cap; /* Memory has lowered max_gaussians. */

    struct crew crew;
    struct model model;
    struct stepper stepper;
    struct photo_store photos[MAX_DEVICES]; /* By site. */
    struct exposures exposures;
    struct operators operators;

    struct batch batches[2];
    double step_ends_at; /* Under a time limit: when the run would end if the last push ended it. */
    int next_batch, batch_steps, steps_in_batch;
    double batch_ended_at, step_seconds, loss;
};

/* After any of these, failed or not, `trainer_close` frees what they made. */
MUST_CHECK bool trainer_prepare(struct trainer *t, const struct job_host *host, struct error *err);
MUST_CHECK bool trainer_open(struct trainer *t, const struct job_devices *devices,
                             struct error *err);
void trainer_close(struct trainer *t);

/* A step is one view. Replicas push several at once, and `trainer_advance` then counts each of
 * them, and refines the model if that is due. `trainer_step` does all of that. */
MUST_CHECK bool trainer_push(struct trainer *t, unsigned *views, struct error *err);
MUST_CHECK bool trainer_advance(struct trainer *t, struct error *err);
MUST_CHECK bool trainer_step(struct trainer *t, struct error *err);

/* Growth stops at what fits in so many bytes on each device. */
void trainer_cap_growth(struct trainer *t, size_t gaussians, size_t bytes);

/* Whether this process writes the job's files. Under MPI the others go through the same calls. */
bool trainer_leads(const struct trainer *t);
const char *trainer_kernels_name(const struct trainer *t);

/* Waits for the steps in flight. See `skipped_steps` in the kernels' table. */
MUST_CHECK bool trainer_count_skipped(struct trainer *t, size_t *steps, struct error *err);
