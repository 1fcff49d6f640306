/* Counts a shard's visible records by bands of rows, so that the view can be divided. */
#include "splat/kernels/cpu/append.h"
#include "splat/kernels/cpu/sharing.h"

enum { SURVEY_WAYS = 4 }; /* Neighbours share bands, and would wait for each other's sums. */

/* A group's visible members. */
struct surveyed_group {
    uint32_t first_bands[GROUP_GAUSSIANS], end_bands[GROUP_GAUSSIANS], cells[GROUP_GAUSSIANS];
    size_t count;
};

FORMULA void survey_group(const struct group *g, uint64_t visible, unsigned band_shift,
                          struct surveyed_group *to)
{
    size_t count = 0;
    for (size_t at = 0; at < GROUP_GAUSSIANS; at += LANES) {
        uints start = uints_load(g->starts + at), end = uints_load(g->ends + at);
        unsigned lanes = lanes_of(visible, at);
        lanes_append(to->first_bands + count, start >> 16 >> band_shift, lanes);
        lanes_append(to->end_bands + count, (end >> 16 >> band_shift) + 1, lanes);
        count += lanes_append(to->cells + count, CELLS_ACROSS(start & 0xffff, end & 0xffff), lanes);
    }
    to->count = count;
}

static void survey_task(void *context, size_t chunk, unsigned thread)
{
    (void)thread;
    const struct sharing *s = context;
    const struct survey_args a = *s->survey;
    /* Cells above records, so that one addition counts both. */
    uint64_t starts[MAX_BANDS + 1][SURVEY_WAYS], ends[MAX_BANDS + 1][SURVEY_WAYS];
    memset(starts, 0, (a.bands + 1) * sizeof *starts);
    memset(ends, 0, (a.bands + 1) * sizeof *ends);
    struct chunk run = blocks_of(s, chunk);
    size_t end = run.end_block * BLOCK_GROUPS;
    size_t number = next_visible_group(&a.screen, run.first_block * BLOCK_GROUPS, end);
    for (size_t next; number < end; number = next) {
        next = next_visible_group(&a.screen, number + 1, end);
        group_fill(s->groups, a.workspace->filled_groups, &a.screen, number,
                   next < end ? next : number);
        struct surveyed_group g;
        survey_group(&s->groups[number], group_visibility(&a.screen, number), a.band_shift, &g);
#pragma GCC unroll 4
        for (size_t i = 0; i < g.count; i++) {
            uint64_t both = (uint64_t)g.cells[i] << 32 | 1;
            starts[g.first_bands[i]][i % SURVEY_WAYS] += both;
            ends[g.end_bands[i]][i % SURVEY_WAYS] += both;
        }
    }
    for (unsigned band = 0; band <= a.bands; band++) {
        uint64_t started = 0, ended = 0;
        for (size_t way = 0; way < SURVEY_WAYS; way++) {
            started += starts[band][way];
            ended += ends[band][way];
        }
        tallies_of(s, chunk)[band] =
            (struct band_tally){(uint32_t)started, (uint32_t)ended,
                                (uint32_t)(started >> 32) - (uint32_t)(ended >> 32)};
    }
}

bool cpu_survey(struct stream *stream, const void *args, struct error *err)
{
    const struct survey_args *a = args;
    struct workspace *w = a->workspace;
    if (!buffer_reserve(&w->tallies, w->account, stream, chunks_for(stream) * chunk_bytes(a),
                        err) ||
        !groups_reserve(w, stream, a->screen.count, err))
        return false;
    struct sharing s = sharing_of(stream, a, NULL);
    team_run(stream_team(stream), s.chunk_count, survey_task, &s);
    w->filled_groups = 0;
    memset(a->tallies, 0, (a->bands + 1) * sizeof *a->tallies);
    for (size_t chunk = 0; chunk < s.chunk_count; chunk++) {
        const struct band_tally *own = tallies_of(&s, chunk);
        for (unsigned band = 0; band <= a->bands; band++) {
            a->tallies[band].starts += own[band].starts;
            a->tallies[band].ends += own[band].ends;
            a->tallies[band].cells += own[band].cells;
        }
    }
    return true;
}
