/* Records on their way to other devices, and gradients on their way back. Each span gets its
 * records in the order of the Gaussians, however they are cut into chunks, and collect retraces
 * that. */
#include "splat/kernels/cpu/cpu.h"

#include "splat/kernels/share.h"

enum { CHUNKS_PER_THREAD = 4, TASK_VALUES = 1 << 14 };

struct sharing {
    const struct survey_args *survey;
    const struct deal_args *deal;
    size_t chunk_count;
    struct band_tally *tallies; /* [chunk][bands + 1] */
    uint32_t *firsts;           /* [chunk][MAX_SPANS]: the chunk's first place in each span */
};

static size_t chunk_bytes(const struct survey_args *a)
{
    return (a->bands + 1) * sizeof(struct band_tally) + MAX_SPANS * sizeof(uint32_t);
}

static size_t chunks_for(struct stream *stream)
{
    size_t threads = team_size(stream_team(stream));
    return threads == 1 ? 1 : MIN(threads * CHUNKS_PER_THREAD, MAX_CHUNKS);
}

static struct sharing sharing_of(struct stream *stream, const struct survey_args *survey,
                                 const struct deal_args *deal)
{
    struct sharing s = {survey, deal, chunks_for(stream), buffer_data(&survey->workspace->tallies),
                        NULL};
    s.firsts = (uint32_t *)(s.tallies + s.chunk_count * (survey->bands + 1));
    return s;
}

static struct band_tally *tallies_of(const struct sharing *s, size_t chunk)
{
    return s->tallies + chunk * (s->survey->bands + 1);
}

FORMULA struct visible_walk walk_of(const struct sharing *s, size_t chunk)
{
    struct chunk range = run_blocks(chunk, s->chunk_count, s->survey->screen.count);
    return visible_walk_of(&s->survey->screen, &range);
}

static void survey_task(void *context, size_t chunk, unsigned thread)
{
    (void)thread;
    const struct sharing *s = context;
    const struct survey_args a = *s->survey;
    struct band_tally *tallies = tallies_of(s, chunk);
    memset(tallies, 0, (a.bands + 1) * sizeof *tallies);
    struct visible_walk walk = walk_of(s, chunk);
    for (size_t gaussian; visible_walk_next(&walk, &gaussian);) {
        const struct record *r = &a.screen.records[gaussian];
        struct band_tally *first = &tallies[r->top >> a.band_shift];
        struct band_tally *after = &tallies[(r->bottom >> a.band_shift) + 1];
        uint32_t cells = record_cells_across(r);
        first->starts++;
        first->cells += cells;
        after->ends++;
        after->cells -= cells;
    }
}

bool cpu_survey(struct stream *stream, const void *args, struct error *err)
{
    const struct survey_args *a = args;
    struct workspace *w = a->workspace;
    if (!buffer_reserve(&w->tallies, w->account, stream, chunks_for(stream) * chunk_bytes(a), err))
        return false;
    struct sharing s = sharing_of(stream, a, NULL);
    team_run(stream_team(stream), s.chunk_count, survey_task, &s);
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

/* Neighbours in Morton order are mostly in the same span, so the search starts at the last. */
FORMULA unsigned first_span_of(const struct record *r, const struct row_span *spans, unsigned last)
{
    while (r->top < spans[last].top)
        last--;
    while (r->top >= spans[last].end)
        last++;
    return last;
}

static void deal_task(void *context, size_t chunk, unsigned thread)
{
    (void)thread;
    const struct sharing *s = context;
    const struct row_span *spans = s->deal->spans;
    const struct record *records = s->survey->screen.records;
    uint32_t places[MAX_SPANS];
    memcpy(places, s->firsts + chunk * MAX_SPANS, sizeof places);
    struct visible_walk walk = walk_of(s, chunk);
    unsigned first = 0;
    for (size_t gaussian; visible_walk_next(&walk, &gaussian);) {
        const struct record *r = &records[gaussian];
        unsigned i = first = first_span_of(r, spans, first);
        do
            spans[i].records[places[i]++] = record_within(*r, spans[i].top, spans[i].end);
        while (r->bottom >= spans[i++].end);
    }
}

static void mark_all_visible(struct screen screen)
{
    for (size_t word = 0; word < 2 * block_count(screen.count); word++) {
        size_t bits = screen.count - MIN(64 * word, screen.count);
        screen.visible[word / 2].words[word % 2] =
            bits < 64 ? ((uint64_t)1 << bits) - 1 : UINT64_MAX;
    }
}

bool cpu_deal(struct stream *stream, const void *args, struct error *err)
{
    (void)err;
    const struct deal_args *a = args;
    struct sharing s = sharing_of(stream, &a->surveyed, a);
    unsigned shift = a->surveyed.band_shift;
    memset(s.firsts, 0, MAX_SPANS * sizeof *s.firsts);
    for (size_t chunk = 0; chunk + 1 < s.chunk_count; chunk++) {
        uint32_t *firsts = s.firsts + chunk * MAX_SPANS;
        for (unsigned i = 0; i < a->span_count; i++)
            firsts[MAX_SPANS + i] =
                firsts[i] + tallies_count(tallies_of(&s, chunk), (unsigned)a->spans[i].top >> shift,
                                          ((unsigned)(a->spans[i].end - 1) >> shift) + 1);
    }
    team_run(stream_team(stream), s.chunk_count, deal_task, &s);
    mark_all_visible(a->inbox);
    return true;
}

static void collect_task(void *context, size_t chunk, unsigned thread)
{
    (void)thread;
    const struct sharing *s = context;
    const struct row_span *spans = s->deal->spans;
    const struct screen screen = s->survey->screen;
    uint32_t places[MAX_SPANS];
    memcpy(places, s->firsts + chunk * MAX_SPANS, sizeof places);
    struct visible_walk walk = walk_of(s, chunk);
    unsigned first = 0;
    for (size_t gaussian; visible_walk_next(&walk, &gaussian);) {
        const struct record *r = &screen.records[gaussian];
        unsigned i = first = first_span_of(r, spans, first);
        screen.gradients[gaussian] = spans[i].gradients[places[i]++];
        while (r->bottom >= spans[i++].end)
            gradient_add(&screen.gradients[gaussian], &spans[i].gradients[places[i]++]);
    }
}

bool cpu_collect(struct stream *stream, const void *args, struct error *err)
{
    (void)err;
    const struct deal_args *a = args;
    struct sharing s = sharing_of(stream, &a->surveyed, a);
    team_run(stream_team(stream), s.chunk_count, collect_task, &s);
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
