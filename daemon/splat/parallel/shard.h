/* One device's part in a sharded step, after Grendel-GS:
 *
 *     project its Gaussians -> send each record to the spans of rows that it meets
 *       -> bin, blend its span -> trade the rows that SSIM needs -> loss -> blend backward
 *       -> send the records' gradients home -> update its Gaussians
 *
 * Sizes are known only as the step runs, so its ops reserve the buffers, the pipeline's too.
 * Ownership: it borrows the pipeline. Threads: the device's worker, but for the functions here. */
#pragma once

#include "splat/parallel/division.h"
#include "splat/pipeline.h"

struct shard {
    struct pipeline *pipeline; /* Its image variable stands for all that is here. */
    struct rank *rank;
    unsigned number, ranks;
    struct band_tally *host_tallies; /* [ranks][MAX_BANDS + 1] */
    struct buffer tallies, span_visible;

    /* Of the current step. */
    struct division division;
    struct survey_args own;
    struct blend_args span;
    struct record *outbox; /* For other ranks, and then their gradients; idle in shared memory. */
    struct rows window;    /* The rows that its loss sees. */
};

MUST_CHECK bool shard_open(struct shard *s, struct pipeline *pipeline, const struct crew *crew,
                           struct error *err);
void shard_close(struct shard *s); /* With no op running. Also accepts a zeroed one. */

/* Frees what grows with the model, until the next step. It waits for the steps in flight. */
MUST_CHECK bool shard_release(struct shard *s, struct error *err);

/* These take arrays by site. The tasks are all of one view. */
MUST_CHECK bool shards_train(struct shard *shards, const struct model *model,
                             const struct task *tasks, struct error *err);

/* Rank 0 gets the whole image and the terms, in its pipeline. Only its shot needs a target. */
MUST_CHECK bool shards_score(struct shard *shards, const struct model *model,
                             const struct shot *shot, struct error *err);
