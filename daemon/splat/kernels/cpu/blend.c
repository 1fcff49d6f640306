/* Blends front to back, a tile a task and a pixel a lane. A pair is drawn only on the cells that
 * its ellipse meets and that are still open. */
#include "splat/kernels/cpu/tile.h"

enum { BATCH_PAIRS = 32 }; /* Culled together; cells close between batches. */

struct blending {
    struct blend_args args;
    const struct group *groups;
    const struct posting *postings;
    struct pair *pairs;
    uint32_t *scratch; /* [thread][LIST_ARRAYS][list_room] */
    size_t list_room;
    float faintest_level;
};

/* A tile's pairs, in a thread's scratch. */
struct list {
    uint32_t *gaussians, *slots, *depth_bits;
    uint32_t *order;
    real *sort_rows;
};

enum { LIST_ARRAYS = sizeof(struct list) / sizeof(uint32_t *) };

struct cell {
    real transmittance, rgb[3];
};

/* Its order repeats the last pair for a batch. */
static struct list sorted_list(const struct blending *b, const struct tile *tile, unsigned thread)
{
    size_t room = b->list_room, count = 0;
    uint32_t *scratch = b->scratch + (size_t)thread * LIST_ARRAYS * room;
    struct list list = {scratch, scratch + room, scratch + 2 * room, scratch + 3 * room,
                        (real *)(scratch + 4 * room)};
    const struct posting *postings = b->postings + tile->first_posting;
    const struct group *groups = b->groups;
    for (size_t i = 0, end = tile->posting_count; i < end; i++) {
        const struct group *ahead = &groups[postings[MIN(i + PREFETCH_PAIRS, end - 1)].group];
        bytes_prefetch(ahead->depth_bits, sizeof ahead->depth_bits, false);
        struct posting posting = postings[i];
        const uint32_t *depth_bits = groups[posting.group].depth_bits;
        do {
            uint32_t member = (uint32_t)__builtin_ctzll(posting.members);
            list.gaussians[count] = posting.group * GROUP_GAUSSIANS + member;
            list.slots[count] = posting.first_slot++;
            list.depth_bits[count++] = depth_bits[member];
            posting.members &= posting.members - 1;
        } while (posting.members);
    }
    sort_by_depth(list.depth_bits, count, list.order, list.sort_rows);
    for (size_t i = 0; count && i < BATCH_PAIRS; i++)
        list.order[count + i] = list.order[count - 1];
    return list;
}

/* 2^(floor(x) + shift), for x from 0 to 8, wrapped to 32 bits. */
FORMULA uints bit_at(real x, int shift)
{
#if LANES == 4 && defined(__SSE2__) /* It cannot shift each lane by another count. */
    return (uints)ints_truncate((real)((ints_truncate(x) + 127) << 23)) << shift;
#else
    return ((uints){0} + (1u << shift)) << (uints)ints_truncate(x);
#endif
}

/* Finds the cells that each of LANES ellipses meets, as a span in every row of cells. */
FORMULA void cull_pairs(const struct record *records, struct list list, size_t start,
                        struct tile_place place, float faintest, uint32_t upper[LANES],
                        uint32_t lower[LANES])
{
    real first[4], second[4];
    for (int i = 0; i < 4; i++) {
        quad firsts[QUADS], seconds[QUADS];
        for (int q = 0; q < QUADS; q++) {
            const struct record *r = &records[list.gaussians[list.order[start + 4 * q + i]]];
            firsts[q] = quad_load(&r->x);
            seconds[q] = quad_load(&r->vy);
        }
        first[i] = real_from_quads(firsts);
        second[i] = real_from_quads(seconds);
    }
    quads_transpose(first);
    quads_transpose(second);

    /* At the height dy, the ellipse spans shear dy +- sqrt(waist - narrowing dy^2), in cells. */
    real per_u = (1.0f / CELL_WIDTH) / first[2], vy = second[0];
    real shear = -first[3] * per_u, radius_squared = kept_radius_squared(second[1], faintest);
    real stretch = per_u * per_u * 1.0003f; /* More than a rough root may lack. */
    real waist = radius_squared * stretch, narrowing = vy * vy * stretch;
    real height_squared = radius_squared / (vy * vy);
    real widest_dy = shear * height_squared / real_sqrt(waist + shear * shear * height_squared);
    /* A cell's pixel centres lie from 0.5 to 3.5, so spans are rounded inward by that much. */
    real centre = (first[0] - (float)place.left) * (1.0f / CELL_WIDTH);
    real begin_centre = centre + 0.5f / CELL_WIDTH, end_centre = centre + (1 - 0.5f / CELL_WIDTH);
    real top_dy = (float)place.top + 0.5f - first[1];

    real zero = real_all(0.0f), side = real_all(TILE_SIDE_CELLS);
    uints halves[2] = {{0}, {0}};
#pragma GCC unroll 8
    for (int row = 0; row < TILE_SIDE_CELLS; row++) {
        real low = top_dy + (float)(row * CELL_HEIGHT), high = low + (CELL_HEIGHT - 1.0f);
        real left_dy = real_min(real_max(-widest_dy, low), high);
        real right_dy = real_min(real_max(widest_dy, low), high);
        real left_squared = waist - narrowing * left_dy * left_dy;
        real right_squared = waist - narrowing * right_dy * right_dy;
        /* A row that it misses gives NaN, and so a span from 0 to 0. */
        real begin = begin_centre + shear * left_dy - real_rough_sqrt(left_squared);
        real end = end_centre + shear * right_dy + real_rough_sqrt(right_squared);
        begin = real_min(real_max(begin, zero), side);
        end = real_min(real_max(end, begin), side);
        int shift = row % 4 * TILE_SIDE_CELLS;
        halves[row / 4] += bit_at(end, shift) - bit_at(begin, shift);
    }
    memcpy(upper, &halves[0], sizeof halves[0]);
    memcpy(lower, &halves[1], sizeof halves[1]);
}

FORMULA void draw_pair(struct cell *cells, uint64_t chosen, const struct record *r,
                       struct pixel_centres centres)
{
    const real rgb[3] = {real_all(r->rgb[0]), real_all(r->rgb[1]), real_all(r->rgb[2])};
    struct stamp stamp = stamp_of(r, centres);
    do {
        struct visit visit = visit_of(&stamp, chosen);
        struct cell *cell = &cells[visit.cell];
        real weight = visit.alpha * cell->transmittance;
        cell->transmittance -= weight;
        for (int c = 0; c < 3; c++)
            cell->rgb[c] = real_fma(weight, rgb[c], cell->rgb[c]);
        chosen &= chosen - 1;
    } while (chosen);
}

FORMULA uint64_t open_cells(const struct cell *cells, float min_transmittance)
{
    uint16_t lanes[TILE_CELLS]; /* Those that are open, for a vector to test. */
#pragma GCC unroll 16
    for (size_t i = 0; i < TILE_CELLS; i++)
        lanes[i] = (uint16_t)lanes_above(cells[i].transmittance, min_transmittance);
    uint64_t open = 0;
    for (size_t i = 0; i < TILE_CELLS; i += LANES) {
        uint16_t __attribute__((vector_size(2 * LANES))) some;
        memcpy(&some, lanes + i, sizeof some);
        open |= (uint64_t)mask_bits(-__builtin_convertvector(some, ints)) << i;
    }
    return open;
}

FORMULA void tile_store(const struct cell *cells, struct tile_place place,
                        const struct blend_args *a)
{
    for (int row = 0; row < TILE_SIDE_CELLS; row++, cells += TILE_SIDE_CELLS) {
        for (int c = 0; c < 3; c++) {
            float *pixels = cell_row_pixels(place, a->image, c, row);
            for (size_t i = 0; i < TILE_SIDE_CELLS; i++) {
                real drawn = cells[i].rgb[c], clear = cells[i].transmittance;
                real behind = colour_behind(drawn, clear, a->min_transmittance, a->background[c]);
                quads_store(pixels + i * CELL_WIDTH, image_stride_bytes(a->image),
                            drawn + clear * behind);
            }
        }
    }
}

static void blend_task(void *context, size_t task, unsigned thread)
{
    const struct blending *b = context;
    const struct blend_args a = b->args;
    const struct record *records = a.screen.records;
    struct tile_place place = tile_place_of(a.workspace, task);
    struct pair *pairs = b->pairs + place.tile->first;
    size_t count = place.tile->count, kept = 0, drawn_pairs = 0, drawn_cells = 0;
    struct list list = sorted_list(b, place.tile, thread);
    tile_prefetch(place, a.image);

    struct pixel_centres centres = first_centres(place);
    struct cell cells[TILE_CELLS];
    for (size_t i = 0; i < TILE_CELLS; i++) {
        cells[i].transmittance = real_keep(cell_inside(centres, a.image, i), real_all(1.0f));
        cells[i].rgb[0] = cells[i].rgb[1] = cells[i].rgb[2] = real_all(0.0f);
    }
    uint64_t learning = UINT64_MAX; /* The cells that the backward pass still replays. */
    for (size_t first = 0; first < count; first += BATCH_PAIRS) {
        uint64_t open = open_cells(cells, a.min_transmittance);
        if (!open)
            break;
        size_t batch = MIN(count - first, BATCH_PAIRS), drawn = kept;
        uint32_t upper[BATCH_PAIRS], lower[BATCH_PAIRS];
        for (size_t i = 0; i < batch; i += LANES)
            cull_pairs(records, list, first + i, place, b->faintest_level, upper + i, lower + i);
        for (size_t i = 0; i < batch; i++) {
            record_prefetch(&records[list.gaussians[list.order[first + i + BATCH_PAIRS]]]);
            uint64_t chosen = ((uint64_t)lower[i] << 32 | upper[i]) & open;
            uint32_t at = list.order[first + i];
            pairs[drawn] = (struct pair){list.gaussians[at], list.slots[at], chosen};
            drawn += chosen != 0;
        }
        learning &= open;
        if (learning && a.min_backward_transmittance > a.min_transmittance)
            learning = open_cells(cells, a.min_backward_transmittance);
        drawn_pairs += drawn - kept;
        for (size_t i = kept; i < drawn; i++) {
            struct pair pair = pairs[i];
            drawn_cells += (size_t)__builtin_popcountll(pair.cells);
            draw_pair(cells, pair.cells, &records[pair.gaussian], centres);
            pair.cells &= learning;
            pairs[kept] = pair;
            kept += pair.cells != 0;
        }
    }
    place.tile->count = (uint32_t)kept;
    place.tile->drawn = (uint32_t)drawn_pairs;
    place.tile->drawn_cells = (uint32_t)drawn_cells;
    tile_store(cells, place, &a);
}

bool cpu_blend(struct stream *stream, const void *args, struct error *err)
{
    struct blending b = {.args = *(const struct blend_args *)args};
    struct workspace *w = b.args.workspace;
    struct team *team = stream_team(stream);
    /* The odd cache line keeps the arrays out of each other's sets. */
    b.list_room = sort_rows(w->longest_list) * LANES + BATCH_PAIRS + 16;
    size_t scratch_bytes = b.list_room * team_seats(team) * LIST_ARRAYS * sizeof *b.scratch;
    if (!buffer_reserve(&w->scratch, w->account, stream, scratch_bytes, err) ||
        !buffer_reserve(&w->pairs, w->account, stream, w->pair_count * sizeof *b.pairs, err))
        return false;
    b.faintest_level = faintest_level_for(b.args.min_alpha);
    b.scratch = buffer_data(&w->scratch);
    b.groups = buffer_data(&w->groups);
    b.postings = buffer_data(&w->postings);
    b.pairs = buffer_data(&w->pairs);
    team_run_with_guest(team, (size_t)w->tiles_across * w->tiles_down, blend_task, &b);
    return true;
}
