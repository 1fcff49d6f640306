/* The image's gradient to the records'. It replays blend's pairs front to back. */
#include "splat/kernels/cpu/slots.h"
#include "splat/kernels/cpu/tile.h"

struct replay {
    struct blend_args args;
    const struct pair *pairs;
    struct record_gradient *slots;
    uint32_t stamp;
};

struct cell {
    real transmittance;
    real behind; /* The gradient times the colour still to come, background included. */
    real gradient[3];
    real x, y;
};

/* A record on the first of some cells. */
struct visit {
    struct cell *cell;
    real u, v, alpha;
};

struct sums {
    real h, hu, hv, huu, huv, hvv, abs_h, weight, rgb[3];
};

FORMULA struct stamp record_stamp(const struct record *r, real left, real top)
{
    return stamp_of(left - r->x, top - r->y, real_all(r->ux), real_all(r->uy), real_all(r->vy),
                    real_all(r->peak));
}

FORMULA struct visit visit_of(const struct stamp *s, struct cell *cells, uint64_t chosen)
{
    struct cell *cell = &cells[__builtin_ctzll(chosen)];
    real u = stamp_u(s, cell->x, cell->y), v = stamp_v(s, cell->y);
    return (struct visit){cell, u, v, alpha_from_level(level_at(s->peak, u, v))};
}

FORMULA void replay_visit(struct visit visit, const real rgb[3], bool statistics, struct sums *sums)
{
    struct cell *cell = visit.cell;
    real odds = real_rough_divide(visit.alpha, 1.0f - visit.alpha);
    real weight = visit.alpha * cell->transmittance;
    cell->transmittance = real_fnma(visit.alpha, cell->transmittance, cell->transmittance);
    real own = cell->gradient[0] * rgb[0];
    own = real_fma(cell->gradient[1], rgb[1], own);
    own = real_fma(cell->gradient[2], rgb[2], own) * weight;
    for (int c = 0; c < 3; c++)
        sums->rgb[c] = real_fma(weight, cell->gradient[c], sums->rgb[c]);
    cell->behind -= own;
    real h = real_fnma(odds, cell->behind, own), hu = h * visit.u, hv = h * visit.v;
    sums->h += h;
    sums->hu += hu;
    sums->hv += hv;
    sums->huu = real_fma(hu, visit.u, sums->huu);
    sums->huv = real_fma(hu, visit.v, sums->huv);
    sums->hvv = real_fma(hv, visit.v, sums->hvv);
    if (statistics) {
        sums->abs_h += real_abs(h);
        sums->weight += weight;
    }
}

FORMULA void sums_store(const struct sums *s, uint32_t touched, struct record_gradient *slot)
{
    quads_add_three(quads_sum4(s->h, s->hu, s->hv, s->huu),
                    quads_sum4(s->huv, s->hvv, s->abs_h, s->weight),
                    quads_sum4(s->rgb[0], s->rgb[1], s->rgb[2], s->rgb[2]), slot);
    slot->touched = touched;
}

static void cells_open(struct cell *restrict cells, struct tile_place place,
                       const struct blend_args *a)
{
    for (int first = 0; first < place.rows * TILE_SIDE_CELLS; first += QUADS, cells += QUADS) {
        real gradients[3][QUADS], colours[3][QUADS];
        for (int c = 0; c < 3; c++) {
            cells_load(place, a->gradient, c, first, gradients[c]);
            cells_load(place, a->image, c, first, colours[c]);
        }
#pragma GCC unroll 4
        for (size_t i = 0; i < QUADS; i++) {
            struct cell cell = {.x = cell_x((size_t)first + i), .y = cell_y((size_t)first + i)};
            cell.transmittance = first_transmittance(place, a->image, cell.x, cell.y);
            for (int c = 0; c < 3; c++) {
                cell.gradient[c] = real_keep(cell.transmittance > 0.0f, gradients[c][i]);
                cell.behind += cell.gradient[c] * colours[c][i];
            }
            cells[i] = cell;
        }
    }
}

/* For cells_open. A line is a tile's row of pixels in one channel. */
FORMULA void line_prefetch(const struct blend_args *a, struct tile_place place, unsigned line)
{
    int channel = (int)(line % 3), y = place.top + (int)(line / 3);
    for (int x = 0; x < TILE_WIDTH; x += 64 / sizeof(float)) {
        __builtin_prefetch(image_row(a->image, channel, y) + place.left + x, 0, 2);
        __builtin_prefetch(image_row(a->gradient, channel, y) + place.left + x, 0, 2);
    }
}

FORMULA void replay_tile(const struct replay *r, size_t task, bool statistics)
{
    const struct blend_args a = r->args;
    struct tile_place place = tile_place_of(a.workspace, task);
    const struct pair *list = r->pairs + place.tile->first;
    size_t count = place.tile->count;
    if (count == 0)
        return;

    struct cell cells[TILE_CELLS];
    cells_open(cells, place, &a);
    real corner_x = real_opaque(real_all((float)place.left)),
         corner_y = real_opaque(real_all((float)place.top));
    struct record_gradient *slots = r->slots;
    const struct record *records = a.screen.records;
    uint32_t touched = r->stamp, visits = 0;
    struct tile_place later =
        tile_place_of(a.workspace, MIN(task + 1, tile_count(a.workspace) - 1));
    unsigned lines = 3 * (unsigned)later.rows * CELL_HEIGHT;
    /* A visit is one long chain, so the next one's alpha is found before this one is replayed. */
    struct stamp stamp = record_stamp(&records[list->listing.gaussian], corner_x, corner_y);
    struct visit visit = visit_of(&stamp, cells, list->cells), next;
    for (const struct pair *pair = list, *last = list + count - 1; pair <= last;
         pair++, visit = next) {
        const struct pair *ahead = MIN(pair + PREFETCH_PAIRS, last),
                          *following = MIN(pair + 1, last);
        record_prefetch(&records[ahead->listing.gaussian]);
        __builtin_prefetch(&slots[ahead->listing.slot], 1);
        __builtin_prefetch(&slots[ahead->listing.slot].touched, 1);
        if (lines)
            line_prefetch(&a, later, --lines);
        const float *colour = records[pair->listing.gaussian].rgb;
        const real rgb[3] = {real_all(colour[0]), real_all(colour[1]), real_all(colour[2])};
        struct sums sums = {0};
        for (uint64_t left = pair->cells; left &= left - 1; visit = next) {
            next = visit_of(&stamp, cells, left);
            replay_visit(visit, rgb, statistics, &sums);
        }
        stamp = record_stamp(&records[following->listing.gaussian], corner_x, corner_y);
        next = visit_of(&stamp, cells, following->cells);
        replay_visit(visit, rgb, statistics, &sums);
        sums_store(&sums, touched + pair->listing.gaussian % GROUP_GAUSSIANS,
                   &slots[pair->listing.slot]);
        visits += (uint32_t)__builtin_popcountll(pair->cells);
    }
    place.tile->replayed_cells = visits;
}

static void replay_task(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct replay *r = context;
    if (r->args.statistics)
        replay_tile(r, task, true);
    else
        replay_tile(r, task, false);
}

static void collect_task(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct blend_args *a = context;
    const struct workspace *w = a->workspace;
    const struct chunk *chunk = &w->chunks[chunk_of_task(w, task)];
    struct slots slots = slots_of(w);
    size_t end = chunk->end_block * BLOCK_GROUPS;
    size_t number = next_visible_group(&a->screen, chunk->first_block * BLOCK_GROUPS, end);
    for (size_t next; number < end; number = next) {
        next = next_visible_group(&a->screen, number + 1, end);
        struct group_sums sums;
        group_collect(slots, number, &sums);
        for (uint64_t left = group_visibility(&a->screen, number); left; left &= left - 1) {
            size_t member = (size_t)__builtin_ctzll(left);
            __builtin_prefetch(&a->screen.gradients[next * GROUP_GAUSSIANS + member], 1);
            a->screen.gradients[number * GROUP_GAUSSIANS + member] = sums.members[member].gradient;
        }
    }
}

static void tally_work(struct workspace *w, const struct blend_args *a)
{
    const struct tile *tiles = buffer_data(&w->tiles);
    for (size_t t = 0; t < tile_count(w); t++) {
        w->done.drawn_pairs += tiles[t].drawn;
        w->done.fragments += (uint64_t)tiles[t].drawn_cells * LANES;
        w->done.replayed_pairs += tiles[t].count;
        w->done.replayed_fragments += (uint64_t)tiles[t].replayed_cells * LANES;
        w->done.weighed_pairs += a->statistics ? tiles[t].count : 0;
        w->done.weighed_fragments += a->statistics ? (uint64_t)tiles[t].replayed_cells * LANES : 0;
    }
    w->done.gaussians += a->screen.count;
    w->done.pairs += w->pair_count;
    w->done.pixels += (uint64_t)a->image.width * (uint64_t)a->image.height;
}

bool cpu_blend_backward(struct stream *stream, const void *args, struct error *err)
{
    struct replay r = {.args = *(const struct blend_args *)args};
    struct workspace *w = r.args.workspace;
    size_t held_bytes = buffer_bytes(&w->slots);
    if (!buffer_reserve(&w->slots, w->account, stream, (w->pair_count + 1) * sizeof *r.slots, err))
        return false;
    r.slots = buffer_data(&w->slots);
    /* A new stamp voids every slot; only new memory, or a stamp that wraps, needs clearing. */
    if (buffer_bytes(&w->slots) != held_bytes || w->stamp == LAST_STAMP) {
        memset(r.slots, 0, buffer_bytes(&w->slots));
        w->stamp = FIRST_STAMP;
    }
    r.stamp = w->stamp += GROUP_GAUSSIANS;
    r.pairs = buffer_data(&w->pairs);
    team_run_with_guest(stream_team(stream), tile_count(w), replay_task, &r);
    w->slots_are_uncollected = r.args.update_follows;
    if (!w->slots_are_uncollected)
        team_run_with_guest(stream_team(stream), w->chunk_count, collect_task, &r.args);
    tally_work(w, &r.args);
    return true;
}
