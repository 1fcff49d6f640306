/* Judges `survey`, `deal`, `collect` and `accumulate` on one device. The values are small whole
 * numbers, so every sum is exact in any order. A record's depth is its Gaussian's number. */
#include <stdio.h>
#include <string.h>

#include "splat/selftest/trial.h"

enum { BAND_SHIFT = 2, BAND_ROWS = 1 << BAND_SHIFT, SPANS = 3, ARRIVALS = 70 };
enum { GRADIENT_FLOATS = sizeof(struct record_gradient) / sizeof(float) };
enum { TOUCHED = offsetof(struct record_gradient, touched) / sizeof(float) };

struct sharing {
    struct rig *rig;
    size_t count;
    struct record *projected; /* [count] */
    struct mirror records, gradients, visible, blended_visible, tallies;
    struct mirror copies[SPANS]; /* Records on the way out, and gradients on the way back. */
    struct deal_args args;
};

static bool is_shown(const struct sharing *t, size_t i)
{
    return i < t->count && visibility_has(t->visible.host, i);
}

static bool meets(const struct sharing *t, size_t i, int top, int end)
{
    return is_shown(t, i) && top < end && t->projected[i].top < end &&
           t->projected[i].bottom >= top;
}

static bool is_kept(const struct sharing *t, size_t i)
{
    return meets(t, i, t->args.own_top, t->args.own_end);
}

static void draw_extent(struct random *r, int side, uint16_t *first, uint16_t *last)
{
    *first = (uint16_t)random_below(r, (uint32_t)side);
    *last = (uint16_t)(*first + random_below(r, (uint32_t)(side - *first)));
}

/* The second block is wholly out of view. */
static void draw_records(struct sharing *t, const struct recipe *recipe)
{
    struct random *r = &t->rig->random;
    struct block_visibility *blocks = t->visible.host;
    for (size_t i = 0; i < t->count; i++) {
        struct record *record = &t->projected[i];
        *record = (struct record){1, 2, 3, 4, 5, 6, .rgb = {7, 8, 9}, .depth = (float)i};
        draw_extent(r, recipe->width, &record->left, &record->right);
        draw_extent(r, recipe->height, &record->top, &record->bottom);
        if (i / BLOCK_GAUSSIANS != 1 && random_below(r, 4))
            blocks[i / BLOCK_GAUSSIANS].words[i % BLOCK_GAUSSIANS / 64] |= (uint64_t)1 << i % 64;
    }
    memcpy(t->records.host, t->projected, t->count * sizeof *t->projected);
    rig_upload(t->rig, t->records);
    rig_upload(t->rig, t->visible);
}

/* Cuts the rows into spans, of which number `own`, if there is one, is the device's. */
static void divide_rows(struct sharing *t, int height, int own)
{
    struct deal_args *a = &t->args;
    for (int s = 0; s < SPANS; s++) {
        int bands = (int)a->surveyed.bands;
        struct row_span span = {.top = s * bands / SPANS * BAND_ROWS,
                                .end = MIN((s + 1) * bands / SPANS * BAND_ROWS, height)};
        if (s == own) {
            a->own_top = span.top;
            a->own_end = span.end;
            continue;
        }
        for (size_t i = 0; i < t->count; i++)
            span.count += meets(t, i, span.top, span.end);
        t->copies[a->span_count] = rig_mirror(t->rig, span.count * sizeof(struct record));
        span.records = t->copies[a->span_count].device;
        a->spans[a->span_count++] = span;
    }
}

static void sharing_open(struct sharing *t, struct rig *rig, const struct recipe *recipe, int own)
{
    size_t count = recipe->count, blended = padded_count(count) + ARRIVALS;
    unsigned bands = DIV_UP((unsigned)recipe->height, BAND_ROWS);
    *t = (struct sharing){
        .rig = rig,
        .count = count,
        .projected = rig_host(rig, count, sizeof *t->projected),
        .records = rig_mirror(rig, padded_count(blended) * sizeof(struct record)),
        .gradients = rig_mirror(rig, padded_count(blended) * sizeof(struct record_gradient)),
        .visible = rig_mirror(rig, visibility_bytes(count)),
        .blended_visible = rig_mirror(rig, visibility_bytes(blended)),
        .tallies = rig_mirror(rig, (bands + 1) * sizeof(struct band_tally))};
    if (rig->stopped)
        return;
    struct screen screen = {t->records.device, t->gradients.device, t->visible.device, count};
    t->args = (struct deal_args){
        .surveyed = {rig->workspace, screen, bands, BAND_SHIFT, t->tallies.device},
        .blended = {screen.records, screen.gradients, t->blended_visible.device, blended}};
    draw_records(t, recipe);
    divide_rows(t, recipe->height, own);
}

static void judge_survey(struct sharing *t)
{
    RIG_RUN(t->rig, survey, &t->args.surveyed);
    rig_download(t->rig, t->tallies);
    const struct band_tally *got = t->tallies.host;
    struct band_tally running = {0};
    for (size_t band = 0; !t->rig->stopped && band <= t->args.surveyed.bands; band++) {
        int top = (int)band * BAND_ROWS;
        uint32_t begun = 0, present = 0, cells = 0;
        for (size_t i = 0; i < t->count; i++) {
            const struct record *r = &t->projected[i];
            begun += meets(t, i, 0, top + BAND_ROWS);
            if (!meets(t, i, top, top + BAND_ROWS))
                continue;
            present++;
            for (int x = r->left; x <= r->right; x++)
                cells += x == r->left || x % TALLY_CELL_WIDTH == 0;
        }
        running.starts += got[band].starts;
        running.ends += got[band].ends;
        running.cells += got[band].cells;
        rig_compare(t->rig, LABEL("the starts up to band %zu", band), running.starts, begun, 0);
        rig_compare(t->rig, LABEL("the ends up to band %zu", band), running.ends, begun - present,
                    0);
        rig_compare(t->rig, LABEL("the cells in band %zu", band), running.cells, cells, 0);
    }
}

struct call {
    kernel *run;
    const struct deal_args *args; /* Too large for an op to carry. */
};

static bool run_call(struct stream *stream, const void *args, struct error *err)
{
    const struct call *call = args;
    return call->run(stream, call->args, err);
}

static void run_and_wait(struct sharing *t, const char *name, kernel *run)
{
    struct call call = {run, &t->args};
    rig_push(t->rig, name, run_call, &call, sizeof call);
    rig_wait(t->rig);
}

static void judge_cut(struct sharing *t, const struct record *got, size_t i, int top, int end)
{
    struct record want = t->projected[i];
    want.y -= (float)top;
    want.top = (uint16_t)MAX(want.top - top, 0);
    want.bottom = (uint16_t)MIN(want.bottom - top, end - top - 1);
    rig_require(t->rig, LABEL("record %zu is cut wrongly from row %zu", i, (size_t)top),
                memcmp((const char *)got, (const char *)&want, sizeof want) == 0);
}

/* The span has as many places as records meet it, so none is missing if none is there twice. */
static void judge_copies(struct sharing *t, unsigned s)
{
    const struct row_span *span = &t->args.spans[s];
    const struct record *copies = t->copies[s].host;
    bool *seen = rig_host(t->rig, t->count, sizeof *seen);
    rig_download(t->rig, t->copies[s]);
    for (size_t place = 0; !t->rig->stopped && place < span->count; place++) {
        float depth = copies[place].depth;
        size_t i = depth >= 0 && depth < (float)t->count ? (size_t)depth : t->count;
        bool belongs = meets(t, i, span->top, span->end) && !seen[i];
        rig_require(t->rig, LABEL("place %zu of span %zu holds a stray record", place, s), belongs);
        if (!belongs)
            return;
        seen[i] = true;
        judge_cut(t, &copies[place], i, span->top, span->end);
    }
}

static void judge_deal(struct sharing *t)
{
    const struct deal_args *a = &t->args;
    run_and_wait(t, "deal", t->rig->kernels->deal);
    rig_download(t->rig, t->records);
    rig_download(t->rig, t->blended_visible);
    for (size_t i = 0; !t->rig->stopped && i < padded_count(a->blended.count); i++) {
        bool arrives = i >= padded_count(t->count) && i < a->blended.count;
        rig_compare(t->rig, LABEL("whether record %zu is blended", i),
                    visibility_has(t->blended_visible.host, i), is_kept(t, i) || arrives, 0);
        if (is_kept(t, i))
            judge_cut(t, (const struct record *)t->records.host + i, i, a->own_top, a->own_end);
    }
    for (unsigned s = 0; s < a->span_count; s++)
        judge_copies(t, s);
}

/* Some reached no open pixel. Also adds it to `total`. */
static void draw_gradient(struct random *r, void *gradient, float total[GRADIENT_FLOATS])
{
    float values[GRADIENT_FLOATS];
    bool touched = random_below(r, 3);
    for (int f = 0; f < GRADIENT_FLOATS; f++)
        total[f] += values[f] = touched ? (float)(1 + random_below(r, 99)) : 0;
    memcpy(gradient, values, sizeof values);
}

static void judge_collect(struct sharing *t)
{
    struct rig *rig = t->rig;
    float(*want)[GRADIENT_FLOATS] = rig_host(rig, t->count, sizeof *want);
    float(*own)[GRADIENT_FLOATS] = t->gradients.host;
    if (rig->stopped)
        return;
    memset(own, 0xff, t->gradients.bytes); /* Blending sets only those that it had. */
    for (size_t i = 0; i < t->count; i++)
        if (is_kept(t, i))
            draw_gradient(&rig->random, own[i], want[i]);
    rig_upload(rig, t->gradients);
    for (unsigned s = 0; s < t->args.span_count; s++) {
        struct record *copies = t->copies[s].host;
        for (size_t place = 0; place < t->args.spans[s].count; place++)
            draw_gradient(&rig->random, &copies[place], want[(size_t)copies[place].depth]);
        rig_upload(rig, t->copies[s]);
    }
    run_and_wait(t, "collect", rig->kernels->collect);
    rig_download(rig, t->gradients);
    for (size_t i = 0; i < t->count; i++) {
        if (!is_shown(t, i))
            continue;
        for (size_t f = 0; f < TOUCHED; f++)
            rig_compare(rig, LABEL("sum %zu of record %zu", f, i), own[i][f], want[i][f], 0);
        rig_require(rig, LABEL("record %zu has the wrong `touched`", i),
                    want[i][TOUCHED] ? own[i][TOUCHED] > 0 : own[i][TOUCHED] == 0);
    }
}

void check_dealing(struct rig *rig, const struct recipe *recipe)
{
    for (int own = 0; own <= SPANS && rig->verdict.worst <= 1; own++) {
        struct recipe sized = *recipe;
        const size_t counts[SPANS + 1] = {BLOCK_GAUSSIANS, recipe->count, 0, 300};
        sized.count = counts[own];
        snprintf(rig->context, sizeof rig->context, "%zu records, own span %d: ", sized.count, own);
        struct sharing t;
        sharing_open(&t, rig, &sized, own);
        judge_survey(&t);
        if (rig->verdict.worst <= 1) /* Wrong places could send the next kernel astray. */
            judge_deal(&t);
        if (rig->verdict.worst <= 1)
            judge_collect(&t);
    }
}

/* The last block is left out of the sum, and must stay as it is. */
void check_accumulate(struct rig *rig, const struct recipe *recipe)
{
    size_t count = padded_count(recipe->count), all = count + BLOCK_GAUSSIANS;
    struct mirror to = rig_mirror(rig, all * sizeof(float)), from = rig_mirror(rig, to.bytes);
    if (rig->stopped)
        return;
    float *sums = to.host, *terms = from.host;
    for (size_t i = 0; i < all; i++) {
        sums[i] = (float)i;
        terms[i] = (float)(1 + random_below(&rig->random, 99));
    }
    rig_upload(rig, to);
    rig_upload(rig, from);
    struct accumulate_args args = {to.device, from.device, count};
    RIG_RUN(rig, accumulate, &args);
    rig_download(rig, to);
    for (size_t i = 0; i < all; i++)
        rig_compare(rig, LABEL("sum %zu", i), sums[i], (double)i + (i < count ? terms[i] : 0), 0);
}
