/* Which rank holds which Gaussian of a sharded model: blocks go round the ranks in turn. Blocks are
 * compact in space, so every view loads the ranks evenly. Threads: any. */
#pragma once

#include "splat/model.h"

static inline unsigned share_owner(size_t gaussian, unsigned ranks)
{
    return (uint32_t)(gaussian / BLOCK_GAUSSIANS) % ranks;
}

/* Its index on its owner. */
static inline uint32_t share_index(size_t gaussian, unsigned ranks)
{
    return (uint32_t)(gaussian / BLOCK_GAUSSIANS) / ranks * BLOCK_GAUSSIANS +
           (uint32_t)(gaussian % BLOCK_GAUSSIANS);
}

static inline size_t share_count(size_t count, unsigned rank, unsigned ranks)
{
    size_t round = (size_t)ranks * BLOCK_GAUSSIANS, rest = count % round;
    size_t before = MIN(rest, (size_t)rank * BLOCK_GAUSSIANS);
    return count / round * BLOCK_GAUSSIANS + MIN(rest - before, BLOCK_GAUSSIANS);
}

/* One rank's part in a change of the model. It gathers what each rank needs of its share into a run
 * of whole blocks, the ranks exchange those, and it gathers its next share from what it got. */
struct move {
    uint32_t *outgoing;                          /* Indices in its share, run after run. */
    size_t sent[MAX_RANKS], received[MAX_RANKS]; /* The runs' lengths. */
    size_t sent_count, received_count;
    struct model_change change; /* Of what it received. The lists are the move's own. */
};

/* Fills moves[site]. Free them with moves_free, failed or not. */
MUST_CHECK bool moves_plan(struct move *moves, const struct crew *crew,
                           const struct model_change *change, struct error *err);
void moves_free(struct move *moves, const struct crew *crew);
