#include "splat/parallel/shares.h"

#include <stdlib.h>

/* For each pair of ranks. */
struct runs {
    uint32_t counts[MAX_RANKS][MAX_RANKS];                                     /* From, to. */
    uint32_t sent_at[MAX_RANKS][MAX_RANKS], received_at[MAX_RANKS][MAX_RANKS]; /* The next place. */
};

static bool move_open(struct move *m, struct runs *runs, unsigned rank, unsigned ranks,
                      const struct model_change *change)
{
    for (unsigned peer = 0; peer < ranks; peer++) {
        runs->sent_at[rank][peer] = (uint32_t)m->sent_count;
        runs->received_at[peer][rank] = (uint32_t)m->received_count;
        m->sent_count += m->sent[peer] =
            ROUND_UP((size_t)runs->counts[rank][peer], BLOCK_GAUSSIANS);
        m->received_count += m->received[peer] =
            ROUND_UP((size_t)runs->counts[peer][rank], BLOCK_GAUSSIANS);
    }
    size_t edits = 0;
    for (size_t i = 0; i < change->edit_count; i++)
        edits += share_owner(change->edits[i].gaussian, ranks) == rank;
    m->change.count = share_count(change->count, rank, ranks);
    m->outgoing = calloc(m->sent_count + 1, sizeof *m->outgoing);
    m->change.sources = malloc((m->change.count + 1) * sizeof *m->change.sources);
    struct geometry_edit *own = malloc((edits + 1) * sizeof *own);
    m->change.edits = own;
    for (size_t i = 0; own && i < change->edit_count; i++) {
        if (share_owner(change->edits[i].gaussian, ranks) == rank) {
            own[m->change.edit_count] = change->edits[i];
            own[m->change.edit_count++].gaussian = share_index(change->edits[i].gaussian, ranks);
        }
    }
    return m->outgoing && m->change.sources && own;
}

bool moves_plan(struct move *moves, const struct crew *crew, const struct model_change *change,
                struct error *err)
{
    unsigned ranks = crew->ranks;
    struct move *by_rank[MAX_RANKS] = {NULL};
    for (size_t i = 0; i < crew->count; i++)
        *(by_rank[crew->first_rank + i] = &moves[i]) = (struct move){0};
    struct runs *runs = calloc(1, sizeof *runs);
    bool ok = runs != NULL;
    for (size_t i = 0; ok && i < change->count; i++)
        runs->counts[share_owner(change->sources[i] & ~SOURCE_FRESH, ranks)]
                    [share_owner(i, ranks)]++;
    for (unsigned rank = 0; ok && rank < ranks; rank++)
        ok = !by_rank[rank] || move_open(by_rank[rank], runs, rank, ranks, change);

    for (size_t i = 0; ok && i < change->count; i++) {
        uint32_t source = change->sources[i] & ~SOURCE_FRESH,
                 fresh = change->sources[i] & SOURCE_FRESH;
        unsigned from = share_owner(source, ranks), to = share_owner(i, ranks);
        if (by_rank[from])
            by_rank[from]->outgoing[runs->sent_at[from][to]++] = share_index(source, ranks);
        if (by_rank[to])
            ((uint32_t *)by_rank[to]->change.sources)[share_index(i, ranks)] =
                runs->received_at[from][to]++ | fresh;
    }
    free(runs);
    return ok || error_set(err, ERR_MEMORY, "no host memory to move %zu Gaussians", change->count);
}

void moves_free(struct move *moves, const struct crew *crew)
{
    for (size_t i = 0; i < crew->count; i++) {
        free(moves[i].outgoing);
        free((void *)moves[i].change.sources);
        free((void *)moves[i].change.edits);
    }
}
