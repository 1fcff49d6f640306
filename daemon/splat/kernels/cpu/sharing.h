/* What survey, deal and collect share. Each span gets its records in the order of the Gaussians,
 * however they are cut into chunks. */
#pragma once

#include "splat/kernels/cpu/groups.h"

#include "splat/kernels/share.h"

enum { CHUNKS_PER_THREAD = 4 };

struct sharing {
    const struct survey_args *survey;
    const struct deal_args *deal;
    size_t chunk_count;
    struct group *groups;
    struct band_tally *tallies;   /* [chunk][bands + 1] */
    uint32_t *firsts;             /* [chunk + 1][MAX_SPANS]: the chunk's first place in each span */
    uint32_t *origins[MAX_SPANS]; /* The Gaussian at each place. */
};

static inline size_t chunk_bytes(const struct survey_args *a)
{
    return (a->bands + 1) * sizeof(struct band_tally) + 2 * sizeof(uint32_t) * MAX_SPANS;
}

static inline size_t chunks_for(struct stream *stream)
{
    size_t threads = team_size(stream_team(stream));
    return threads == 1 ? 1 : MIN(threads * CHUNKS_PER_THREAD, MAX_CHUNKS);
}

static inline struct sharing sharing_of(struct stream *stream, const struct survey_args *survey,
                                        const struct deal_args *deal)
{
    struct sharing s = {.survey = survey,
                        .deal = deal,
                        .chunk_count = chunks_for(stream),
                        .groups = buffer_data(&survey->workspace->groups),
                        .tallies = buffer_data(&survey->workspace->tallies)};
    s.firsts = (uint32_t *)(s.tallies + s.chunk_count * (survey->bands + 1));
    uint32_t *origins = buffer_data(&survey->workspace->origins);
    for (unsigned i = 0; deal && i < deal->span_count; origins += deal->spans[i++].count)
        s.origins[i] = origins;
    return s;
}

static inline struct band_tally *tallies_of(const struct sharing *s, size_t chunk)
{
    return s->tallies + chunk * (s->survey->bands + 1);
}

static inline struct chunk blocks_of(const struct sharing *s, size_t chunk)
{
    return run_blocks(chunk, s->chunk_count, s->survey->screen.count);
}
