/* Blends front to back, a tile a task and a pixel a lane. A cell stays in registers while it takes
 * all pairs of a batch that meet it, and stops once it is closed. */
#include "splat/kernels/cpu/batch.h"

enum { PAIRS_AT_ONCE = 2 }; /* A cell may close after so many. */

struct blending {
    struct blend_args args;
    char *scratch; /* [thread][thread_bytes] */
    size_t thread_bytes;
    float faintest_level;
};

struct cell {
    real transmittance, rgb[3];
};

/* The cells that end at each pair of a batch: it is the first that they do not take. */
struct endings {
    uint64_t replayed[BATCH_PAIRS], drawn[BATCH_PAIRS];
};

struct canvas {
    struct cell cells[TILE_CELLS];
    const float *corners[3]; /* The tile's first pixel in each channel. */
    size_t row_floats;
    uint64_t open;                     /* The cells that would take another pair. */
    uint64_t replayed;                 /* Those whose replay had not ended when the batch began. */
    float drawn_limit, replayed_limit; /* The transmittance at which a cell ends. */
    size_t drawn_pairs, drawn_cells;
    struct batch batch;
    struct endings endings;
};

/* A cell on its way through the entries that meet it, after which come blanks. */
struct pen {
    const uint32_t *next, *end;
    real x, y;
    /* A visit is one long chain, so the next ones are begun while these are drawn. */
    const float *pairs[PAIRS_AT_ONCE];
    real levels[PAIRS_AT_ONCE];
};

FORMULA real field_of(const float *pair, enum batch_field field)
{
    return real_all(pair[(size_t)field * BATCH_ROOM]);
}

FORMULA void pen_begin_visit(struct pen *pen, size_t i, const struct batch *batch, uint32_t entry)
{
    const float *pair = (const float *)batch->fields + (uint16_t)entry;
    __asm__("" : "+r"(pair)); /* Each indexed operand would cost Intel's cores a slot more. */
    struct stamp s = {field_of(pair, BATCH_UX), field_of(pair, BATCH_UY),
                      field_of(pair, BATCH_U0), field_of(pair, BATCH_VY),
                      field_of(pair, BATCH_V0), field_of(pair, BATCH_PEAK)};
    pen->pairs[i] = pair;
    pen->levels[i] = level_at(s.peak, stamp_u(&s, pen->x, pen->y), stamp_v(&s, pen->y));
}

/* Draws until no pixel has more light left than `limit`. Returns whether any pairs are left. */
FORMULA bool draw_until(struct cell *cell, struct pen *pen, const struct batch *batch, float limit)
{
    for (; pen->next < pen->end; pen->next += PAIRS_AT_ONCE) {
        if (!lanes_above(cell->transmittance, limit))
            return true;
#pragma GCC unroll 2
        for (size_t i = 0; i < PAIRS_AT_ONCE; i++) {
            const float *pair = pen->pairs[i];
            real alpha = alpha_from_level(pen->levels[i]), weight = alpha * cell->transmittance;
            pen_begin_visit(pen, i, batch, pen->next[PAIRS_AT_ONCE + i]);
            cell->transmittance = real_fnma(alpha, cell->transmittance, cell->transmittance);
            for (int c = 0; c < 3; c++)
                cell->rgb[c] = real_fma(weight, field_of(pair, BATCH_RED + c), cell->rgb[c]);
        }
    }
    return false;
}

FORMULA void draw_cell(struct canvas *canvas, size_t index, const uint32_t *first,
                       const uint32_t *end)
{
    struct pen pen = {.next = first, .end = end, .x = cell_x(index), .y = cell_y(index)};
    for (size_t i = 0; i < PAIRS_AT_ONCE; i++)
        pen_begin_visit(&pen, i, &canvas->batch, first[i]);
    struct cell cell = canvas->cells[index];
    if (draw_until(&cell, &pen, &canvas->batch, canvas->replayed_limit)) {
        canvas->endings.replayed[(uint16_t)*pen.next] |= (uint64_t)1 << index;
        if (draw_until(&cell, &pen, &canvas->batch, canvas->drawn_limit))
            canvas->endings.drawn[(uint16_t)*pen.next] |= (uint64_t)1 << index;
    }
    canvas->cells[index] = cell;
    canvas->open &= ~((uint64_t)!lanes_above(cell.transmittance, canvas->drawn_limit) << index);
    canvas->drawn_cells += (size_t)(MIN(pen.next, end) - first);
}

/* For tile_store. The cells that share some cache lines ask for one row of them each. */
FORMULA void pixels_prefetch(const struct canvas *canvas, size_t row, size_t x)
{
    size_t at = (row * CELL_HEIGHT + x % CELL_HEIGHT) * canvas->row_floats + x * CELL_WIDTH;
    for (int c = 0; c < 3; c++)
        __builtin_prefetch(canvas->corners[c] + at, 1);
}

/* Deals a row's entries to its cells, and draws the open ones. */
OWN_REGISTERS void draw_row(struct canvas *canvas, size_t row)
{
    uint64_t open = canvas->open & (uint64_t)0xff << row * TILE_SIDE_CELLS;
    if (!open)
        return;
    uint32_t entries[TILE_SIDE_CELLS][BATCH_ROOM], *ends[TILE_SIDE_CELLS];
    for (size_t x = 0; x < TILE_SIDE_CELLS; x++)
        ends[x] = entries[x];
    const uint32_t *at = canvas->batch.rows[row], *end = at + canvas->batch.row_lengths[row];
    for (; at < end; at += LANES) {
        uints some = uints_load(at);
#pragma GCC unroll 8
        for (int x = 0; x < TILE_SIDE_CELLS; x++)
            ends[x] += lanes_append(ends[x], some, lanes_with_bit(some, FIRST_COLUMN_SHIFT + x));
    }
    for (size_t x = 0; x < TILE_SIDE_CELLS; x++)
        for (int i = 0; i < 2 * PAIRS_AT_ONCE; i++)
            ends[x][i] = BLANK_PAIR;
    for (; open; open &= open - 1) {
        size_t index = (size_t)__builtin_ctzll(open), x = index % TILE_SIDE_CELLS;
        pixels_prefetch(canvas, row, x);
        draw_cell(canvas, index, entries[x], ends[x]);
    }
}

/* Writes the batch's pairs that are to be replayed, and returns their end. `open` has the cells
 * that were so when it began. */
OWN_REGISTERS struct pair *keep_pairs(struct canvas *canvas, const struct listing *listings,
                                      size_t count, uint64_t open, struct pair *to)
{
    uint64_t replayed = canvas->replayed;
    size_t drawn = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t met = canvas->batch.cells[i];
        open &= ~canvas->endings.drawn[i];
        replayed &= ~canvas->endings.replayed[i];
        __builtin_prefetch(to + LISTINGS_AHEAD, 1);
        memcpy(&to->listing, &listings[i], sizeof *listings); /* As one word. */
        to->cells = met & replayed;
        to += (met & replayed) != 0;
        drawn += (met & open) != 0;
    }
    canvas->replayed = replayed & canvas->open;
    canvas->drawn_pairs += drawn;
    return to;
}

FORMULA void tile_store(const struct cell *cells, struct tile_place place,
                        const struct blend_args *a)
{
    for (int first = 0; first < place.rows * TILE_SIDE_CELLS; first += QUADS, cells += QUADS) {
        for (int c = 0; c < 3; c++) {
            real values[QUADS];
            for (size_t i = 0; i < QUADS; i++) {
                real drawn = cells[i].rgb[c], clear = cells[i].transmittance;
                values[i] = drawn + clear * colour_behind(drawn, clear, a->min_transmittance,
                                                          a->background[c]);
            }
            cells_store(place, a->image, c, first, values);
        }
    }
}

static void canvas_clear(struct canvas *canvas, struct tile_place place, const struct blend_args *a)
{
    for (int c = 0; c < 3; c++)
        canvas->corners[c] = cell_pixels(place, a->image, c, 0);
    canvas->row_floats = image_padded(a->image.width);
    canvas->open = 0;
    for (size_t i = 0; i < (size_t)place.rows * TILE_SIDE_CELLS; i++) {
        real light = first_transmittance(place, a->image, cell_x(i), cell_y(i));
        canvas->cells[i] = (struct cell){.transmittance = light};
        canvas->open |= (uint64_t)(lanes_above(light, 0) != 0) << i;
    }
    canvas->replayed = canvas->open;
    canvas->drawn_limit = a->min_transmittance;
    canvas->replayed_limit = MAX(a->min_backward_transmittance, a->min_transmittance);
    canvas->drawn_pairs = canvas->drawn_cells = 0;
}

static void blend_task(void *context, size_t task, unsigned thread)
{
    const struct blending *b = context;
    const struct blend_args a = b->args;
    struct tile_place place = tile_place_of(a.workspace, task);
    struct tile *tile = place.tile;
    const struct listing *listings =
        list_by_depth(a.workspace, tile, b->scratch + thread * b->thread_bytes);
    struct canvas canvas;
    canvas_clear(&canvas, place, &a);
    struct pair *pairs = (struct pair *)buffer_data(&a.workspace->pairs) + tile->first,
                *kept = pairs;
    for (size_t left = tile->count, count; left && canvas.open; left -= count, listings += count) {
        count = MIN(left, ROUND_UP(left / DIV_UP(left, BATCH_PAIRS), LANES)); /* Of even sizes. */
        batch_fill(&canvas.batch, a.screen.records, listings, count, place, b->faintest_level);
        memset(canvas.endings.replayed, 0, count * sizeof *canvas.endings.replayed);
        memset(canvas.endings.drawn, 0, count * sizeof *canvas.endings.drawn);
        uint64_t open = canvas.open;
        for (size_t row = 0; row < TILE_SIDE_CELLS; row++)
            draw_row(&canvas, row);
        kept = keep_pairs(&canvas, listings, count, open, kept);
    }
    tile->count = (uint32_t)(kept - pairs);
    tile->drawn = (uint32_t)canvas.drawn_pairs;
    tile->drawn_cells = (uint32_t)canvas.drawn_cells;
    tile_store(canvas.cells, place, &a);
}

bool cpu_blend(struct stream *stream, const void *args, struct error *err)
{
    struct blending b = {.args = *(const struct blend_args *)args};
    struct workspace *w = b.args.workspace;
    struct team *team = stream_team(stream);
    b.thread_bytes = listing_scratch_bytes(w->longest_list);
    if (!buffer_reserve(&w->scratch, w->account, stream, b.thread_bytes * team_seats(team), err) ||
        !buffer_reserve(&w->pairs, w->account, stream, w->pair_count * sizeof(struct pair), err))
        return false;
    b.faintest_level = faintest_level_for(b.args.min_alpha);
    b.scratch = buffer_data(&w->scratch);
    team_run_with_guest(team, tile_count(w), blend_task, &b);
    return true;
}
