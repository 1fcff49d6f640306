/* Records on their way to other devices, and gradients on their way back. */
#include "splat/kernels/cpu/sharing.h"

enum { PREFETCH_COPIES = 12 };

#define ORIGIN_FIRST 0x80000000u /* The Gaussian has no gradient before this copy's. */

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
