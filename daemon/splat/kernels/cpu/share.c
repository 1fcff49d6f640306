/* Records on their way to other devices, and gradients on their way back. Each span gets its
 * records in the order of the Gaussians, however they are cut into chunks. */
#include "splat/kernels/cpu/append.h"
#include "splat/kernels/cpu/groups.h"

#include "splat/kernels/share.h"

enum { CHUNKS_PER_THREAD = 4, TASK_VALUES = 1 << 14, PREFETCH_COPIES = 12 };

#define ORIGIN_FIRST 0x80000000u /* The Gaussian has no gradient before this copy's. */

struct sharing {
    const struct survey_args *survey;
    const struct deal_args *deal;
    size_t chunk_count;
    struct group *groups;
    struct band_tally *tallies;   /* [chunk][bands + 1] */
    uint32_t *firsts;             /* [chunk + 1][MAX_SPANS]: the chunk's first place in each span */
    uint32_t *origins[MAX_SPANS]; /* The Gaussian at each place. */
};

static size_t chunk_bytes(const struct survey_args *a)
{
    return (a->bands + 1) * sizeof(struct band_tally) + 2 * sizeof(uint32_t) * MAX_SPANS;
}

static size_t chunks_for(struct stream *stream)
{
    size_t threads = team_size(stream_team(stream));
    return threads == 1 ? 1 : MIN(threads * CHUNKS_PER_THREAD, MAX_CHUNKS);
}

static struct sharing sharing_of(struct stream *stream, const struct survey_args *survey,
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

static struct band_tally *tallies_of(const struct sharing *s, size_t chunk)
{
    return s->tallies + chunk * (s->survey->bands + 1);
}

static struct chunk blocks_of(const struct sharing *s, size_t chunk)
{
    return run_blocks(chunk, s->chunk_count, s->survey->screen.count);
}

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

FORMULA uint64_t members_meeting(const struct group *g, uint64_t visible, int top, int end)
{
    return top < end ? visible & members_within(g, 16, top, end - top) : 0;
}

/* As record_within does to the records. The boxes that miss those rows become any. */
FORMULA void group_cut(struct group *g, uint32_t top, uint32_t end)
{
    for (size_t i = 0; i < GROUP_GAUSSIANS; i++) {
        g->starts[i] = ((MAX(g->starts[i] >> 16, top) - top) << 16) | (g->starts[i] & 0xffff);
        g->ends[i] = ((MIN(g->ends[i] >> 16, end - 1) - top) << 16) | (g->ends[i] & 0xffff);
    }
}

/* `to` may be `from`. */
FORMULA void record_cut(struct record *to, const struct record *from, int top, int end)
{
    struct record cut = record_within(*from, top, end);
    if (to != from)
        *to = *from;
    to->y = cut.y;
    to->top = cut.top;
    to->bottom = cut.bottom;
}

/* Returns the members that the device's own span keeps. */
FORMULA uint64_t deal_group(const struct sharing *s, size_t first, uint64_t visible,
                            uint32_t places[MAX_SPANS])
{
    const struct deal_args *a = s->deal;
    struct record *records = a->surveyed.screen.records + first;
    struct group *g = &s->groups[first / GROUP_GAUSSIANS];
    group_boxes_prefetch(g + 1);
    const int top = a->own_top, end = a->own_end;
    uint64_t kept = members_meeting(g, visible, top, end), served = kept;
    for (unsigned i = 0; i < a->span_count; i++) {
        const struct row_span span = a->spans[i];
        uint64_t members = members_meeting(g, visible, span.top, span.end);
        uint32_t place = places[i], *origins = s->origins[i];
        for (uint64_t left = members; left; left &= left - 1, place++) {
            unsigned member = (unsigned)__builtin_ctzll(left);
            __builtin_prefetch(&span.records[place + 2 * PREFETCH_COPIES], 1);
            __builtin_prefetch(&records[GROUP_GAUSSIANS + member]);
            record_cut(&span.records[place], &records[member], span.top, span.end);
            origins[place] = (uint32_t)(first + member) | (served >> member & 1 ? 0 : ORIGIN_FIRST);
        }
        places[i] = place;
        served |= members;
    }
    /* From row 0, only those that reach past the end change. */
    uint64_t changed = top ? kept : kept & members_meeting(g, visible, end, UINT16_MAX + 1);
    for (; changed; changed &= changed - 1) {
        struct record *r = &records[__builtin_ctzll(changed)];
        __builtin_prefetch(&r[GROUP_GAUSSIANS], 1);
        record_cut(r, r, top, end);
    }
    if (kept)
        group_cut(g, (uint32_t)top, (uint32_t)end);
    return kept;
}

static void deal_task(void *context, size_t chunk, unsigned thread)
{
    (void)thread;
    const struct sharing *s = context;
    const struct screen *own = &s->survey->screen;
    uint32_t places[MAX_SPANS];
    memcpy(places, s->firsts + chunk * MAX_SPANS, sizeof places);
    struct chunk run = blocks_of(s, chunk);
    for (size_t g = run.first_block * BLOCK_GROUPS; g < run.end_block * BLOCK_GROUPS; g++) {
        uint64_t visible = group_visibility(own, g);
        s->deal->blended.visible[g / BLOCK_GROUPS].words[g % BLOCK_GROUPS] =
            visible ? deal_group(s, g * GROUP_GAUSSIANS, visible, places) : 0;
    }
}

static void mark_arrivals(const struct deal_args *a)
{
    size_t count = a->blended.count, end = block_count(count) * BLOCK_GROUPS;
    for (size_t g = first_arrival(a->surveyed.screen.count) / GROUP_GAUSSIANS; g < end; g++) {
        size_t bits = count - MIN(g * GROUP_GAUSSIANS, count);
        a->blended.visible[g / BLOCK_GROUPS].words[g % BLOCK_GROUPS] =
            bits < GROUP_GAUSSIANS ? ((uint64_t)1 << bits) - 1 : UINT64_MAX;
    }
}

bool cpu_deal(struct stream *stream, const void *args, struct error *err)
{
    const struct deal_args *a = args;
    struct workspace *w = a->surveyed.workspace;
    if (!buffer_reserve(&w->origins, w->account, stream, dealt_count(a) * sizeof(uint32_t), err))
        return false;
    struct sharing s = sharing_of(stream, &a->surveyed, a);
    unsigned shift = a->surveyed.band_shift;
    memset(s.firsts, 0, MAX_SPANS * sizeof *s.firsts);
    for (size_t chunk = 0; chunk < s.chunk_count; chunk++) {
        uint32_t *firsts = s.firsts + chunk * MAX_SPANS;
        for (unsigned i = 0; i < a->span_count; i++)
            firsts[MAX_SPANS + i] =
                firsts[i] + tallies_count(tallies_of(&s, chunk), (unsigned)a->spans[i].top >> shift,
                                          ((unsigned)(a->spans[i].end - 1) >> shift) + 1);
    }
    team_run(stream_team(stream), s.chunk_count, deal_task, &s);
    mark_arrivals(a);
    w->filled_groups = first_arrival(a->surveyed.screen.count) / GROUP_GAUSSIANS;
    return true;
}

/* *sum = *always + (counts ? *maybe : 0), with no branch. `touched` adds up as a float. */
FORMULA void gradient_add_if(struct record_gradient *sum, const struct record_gradient *always,
                             const struct record_gradient *maybe, bool counts)
{
    typedef int32_t quad_mask __attribute__((vector_size(16)));
    quad_mask keep = (quad_mask){0} - (int32_t)counts;
    for (size_t at = 0; at < sizeof *sum; at += sizeof(quad)) {
        quad more = (quad)((quad_mask)quad_load((const char *)maybe + at) & keep);
        quad_store((char *)sum + at, quad_load((const char *)always + at) + more);
    }
}

static void collect_task(void *context, size_t chunk, unsigned thread)
{
    (void)thread;
    const struct sharing *s = context;
    struct record_gradient *sums = s->survey->screen.gradients;
    for (unsigned i = 0; i < s->deal->span_count; i++) {
        const struct record_gradient *copies = s->deal->spans[i].gradients;
        const uint32_t *origins = s->origins[i], *first = s->firsts + chunk * MAX_SPANS + i;
        for (size_t at = first[0], end = first[MAX_SPANS]; at < end; at++) {
            __builtin_prefetch(&sums[origins[MIN(at + PREFETCH_COPIES, end - 1)] & ~ORIGIN_FIRST],
                               1);
            __builtin_prefetch(&copies[at + 2 * PREFETCH_COPIES]);
            struct record_gradient *sum = &sums[origins[at] & ~ORIGIN_FIRST];
            gradient_add_if(sum, &copies[at], sum, !(origins[at] & ORIGIN_FIRST));
        }
    }
}

bool cpu_collect(struct stream *stream, const void *args, struct error *err)
{
    (void)err;
    const struct deal_args *a = args;
    struct sharing s = sharing_of(stream, &a->surveyed, a);
    team_run(stream_team(stream), s.chunk_count, collect_task, &s);
    a->surveyed.workspace->filled_groups = 0; /* An empty span is never binned. */
    return true;
}

static void accumulate_task(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct accumulate_args a = *(const struct accumulate_args *)context;
    for (size_t i = task * TASK_VALUES; i < MIN((task + 1) * TASK_VALUES, a.count); i += LANES)
        real_store(a.to + i, real_load(a.to + i) + real_load(a.from + i));
}

bool cpu_accumulate(struct stream *stream, const void *args, struct error *err)
{
    (void)err;
    struct accumulate_args a = *(const struct accumulate_args *)args;
    team_run(stream_team(stream), DIV_UP(a.count, TASK_VALUES), accumulate_task, &a);
    return true;
}
