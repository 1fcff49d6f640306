/* Blends front to back, a tile a task and a pixel a lane. A pair is drawn only on the cells that
 * its ellipse meets and that are still open. */
#include "splat/kernels/cpu/tile.h"

enum {
    BATCH_PAIRS = 32, /* Culled together; cells close between batches. */
    RADIX_BITS = 8,
    RADIX = 1 << RADIX_BITS,
    SORT_PASSES = 3,
    INSERTION_SORT_PAIRS = 20,
};

struct blending {
    struct blend_args args;
    struct pair *pairs;
    struct pair *scratch; /* [thread][2][scratch_pairs] */
    size_t scratch_pairs;
    float faintest_level;
};

struct cell {
    real x, y;
    real transmittance, rgb[3];
    real padding[2]; /* A power of two is indexed by a shift. */
};

/* Stable, on the leading 24 bits of the list's range of depths. That is exact while the farthest is
 * within 4 times the nearest, and to 1 part in 500,000 at worst. */
static void sort_by_depth(const struct pair *list, size_t count, struct pair *sorted,
                          struct pair *spare)
{
    if (count <= INSERTION_SORT_PAIRS) {
        for (size_t i = 0; i < count; i++) {
            size_t at = i;
            for (; at > 0 && sorted[at - 1].depth_bits > list[i].depth_bits; at--)
                sorted[at] = sorted[at - 1];
            sorted[at] = list[i];
        }
        return;
    }
    uint64_t nearest = UINT64_MAX, farthest = 0;
    for (size_t i = 0; i < count; i++) {
        nearest = MIN(nearest, list[i].depth_bits);
        farthest = MAX(farthest, list[i].depth_bits);
    }
    unsigned shift = 0;
    while ((farthest - nearest) >> shift >> SORT_PASSES * RADIX_BITS)
        shift++;

    uint32_t starts[SORT_PASSES][RADIX] = {{0}}, totals[SORT_PASSES] = {0};
    for (size_t i = 0; i < count; i++) {
        uint64_t key = (list[i].depth_bits - nearest) >> shift;
        for (int pass = 0; pass < SORT_PASSES; pass++)
            starts[pass][key >> pass * RADIX_BITS & (RADIX - 1)]++;
    }
    for (size_t digit = 0; digit < RADIX; digit++) {
        for (int pass = 0; pass < SORT_PASSES; pass++) {
            uint32_t here = starts[pass][digit];
            starts[pass][digit] = totals[pass];
            totals[pass] += here;
        }
    }
    for (int pass = 0; pass < SORT_PASSES; pass++, shift += RADIX_BITS) {
        struct pair *to = pass == 1 ? spare : sorted;
        for (size_t i = 0; i < count; i++)
            to[starts[pass][(list[i].depth_bits - nearest) >> shift & (RADIX - 1)]++] = list[i];
        list = to;
    }
}

/* 2^floor(x), for x from 0 to 8. */
FORMULA real power_of_two(real x) { return (real)((ints_truncate(x) + 127) << 23); }

/* Finds the cells that each of LANES ellipses meets, as a span in every row of cells. */
FORMULA void cull_pairs(const struct record *records, const struct pair *pairs,
                        struct tile_place place, float faintest, uint32_t upper[LANES],
                        uint32_t lower[LANES])
{
    real first[4], second[4];
    for (int i = 0; i < 4; i++) {
        quad firsts[QUADS], seconds[QUADS];
        for (int q = 0; q < QUADS; q++) {
            const struct record *r = &records[pairs[4 * q + i].gaussian];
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
    real waist = radius_squared * per_u * per_u, narrowing = vy * vy * per_u * per_u;
    real height_squared = radius_squared / (vy * vy);
    real widest_dy = shear * height_squared / real_sqrt(waist + shear * shear * height_squared);
    /* A cell's pixel centres lie from 0.5 to 3.5, so spans are rounded inward by that much. */
    real centre = (first[0] - (float)place.left) * (1.0f / CELL_WIDTH);
    real begin_centre = centre + 0.5f / CELL_WIDTH, end_centre = centre + (1 - 0.5f / CELL_WIDTH);
    real top_dy = (float)place.top + 0.5f - first[1];

    real zero = real_all(0.0f), side = real_all(TILE_SIDE_CELLS);
    uints halves[2] = {{0}, {0}};
    for (int row = 0; row < TILE_SIDE_CELLS; row++) {
        real low = top_dy + (float)(row * CELL_HEIGHT), high = low + (CELL_HEIGHT - 1.0f);
        real left_dy = real_min(real_max(-widest_dy, low), high);
        real right_dy = real_min(real_max(widest_dy, low), high);
        real left_squared = waist - narrowing * left_dy * left_dy;
        real right_squared = waist - narrowing * right_dy * right_dy;
        real begin = begin_centre + shear * left_dy - real_sqrt(real_max(left_squared, zero));
        real end = end_centre + shear * right_dy + real_sqrt(real_max(right_squared, zero));
        real bits = power_of_two(real_min(real_max(end, zero), side)) -
                    power_of_two(real_min(real_max(begin, zero), side));
        bits = real_keep(real_max(left_squared, right_squared) >= 0.0f, real_max(bits, zero));
        halves[row / 4] |= (uints)ints_truncate(bits) << row % 4 * TILE_SIDE_CELLS;
    }
    memcpy(upper, &halves[0], sizeof halves[0]);
    memcpy(lower, &halves[1], sizeof halves[1]);
}

FORMULA void draw_pair(struct cell *cells, uint64_t chosen, const struct stamp *s)
{
    do {
        struct cell *cell = &cells[__builtin_ctzll(chosen)];
        real alpha = alpha_at(s->peak, stamp_u(s, cell->x, cell->y), stamp_v(s, cell->y));
        real weight = alpha * cell->transmittance;
        cell->transmittance -= weight;
        for (int c = 0; c < 3; c++)
            cell->rgb[c] = real_fma(weight, s->rgb[c], cell->rgb[c]);
        chosen &= chosen - 1;
    } while (chosen);
}

FORMULA uint64_t open_cells(const struct cell *cells, float min_transmittance)
{
    uint64_t open = 0;
    for (int i = TILE_CELLS - 1; i >= 0; i--)
        open = 2 * open + (mask_bits(cells[i].transmittance > min_transmittance) != 0);
    return open;
}

static void blend_task(void *context, size_t task, unsigned thread)
{
    const struct blending *b = context;
    const struct blend_args a = b->args;
    const struct record *records = a.screen.records;
    struct tile_place place = tile_place_of(a.workspace, task);
    struct pair *list = b->pairs + place.tile->first;
    struct pair *sorted = b->scratch + 2 * b->scratch_pairs * thread;
    size_t count = place.tile->count, drawn = 0;
    sort_by_depth(list, count, sorted, sorted + b->scratch_pairs);
    for (size_t i = count; count && i < count + BATCH_PAIRS; i++)
        sorted[i] = sorted[count - 1];

    struct cell cells[TILE_CELLS];
    for (int i = 0; i < TILE_CELLS; i++) {
        cells[i].x = cell_x(i);
        cells[i].y = cell_y(i);
        cells[i].transmittance = real_keep(cell_inside(place, a.image, i), real_all(1.0f));
        cells[i].rgb[0] = cells[i].rgb[1] = cells[i].rgb[2] = real_all(0.0f);
    }
    real left = real_all((float)place.left), top = real_all((float)place.top);
    for (size_t first = 0; first < count; first += BATCH_PAIRS) {
        uint64_t open = open_cells(cells, a.min_transmittance);
        if (!open)
            break;
        size_t batch = MIN(count - first, BATCH_PAIRS), batch_start = drawn;
        uint32_t upper[BATCH_PAIRS], lower[BATCH_PAIRS];
        for (size_t i = 0; i < batch; i += LANES)
            cull_pairs(records, sorted + first + i, place, b->faintest_level, upper + i, lower + i);
        for (size_t i = 0; i < batch; i++) {
            record_prefetch(&records[sorted[first + i + BATCH_PAIRS].gaussian]);
            uint64_t chosen = ((uint64_t)lower[i] << 32 | upper[i]) & open;
            list[drawn] = sorted[first + i];
            list[drawn].cells = chosen;
            drawn += chosen != 0;
        }
        for (size_t i = batch_start; i < drawn; i++) {
            struct stamp stamp = stamp_of(&records[list[i].gaussian], left, top);
            draw_pair(cells, list[i].cells, &stamp);
        }
    }
    place.tile->count = (uint32_t)drawn;

    for (int row = 0; row < TILE_SIDE_CELLS; row++) {
        const struct cell *cell = cells + row * TILE_SIDE_CELLS;
        for (int c = 0; c < 3; c++) {
            float *pixels = cell_row_pixels(place, a.image, c, row);
            for (size_t i = 0; i < TILE_SIDE_CELLS; i++)
                quads_store(pixels + i * CELL_WIDTH, image_stride_bytes(a.image),
                            cell[i].rgb[c] + cell[i].transmittance * a.background[c]);
        }
    }
}

bool cpu_blend(struct stream *stream, const void *args, struct error *err)
{
    struct blending b = {.args = *(const struct blend_args *)args};
    struct workspace *w = b.args.workspace;
    struct team *team = stream_team(stream);
    b.scratch_pairs = ROUND_UP(w->longest_list, BATCH_PAIRS) + BATCH_PAIRS;
    if (!buffer_reserve(&w->scratch, w->account, stream,
                        2 * b.scratch_pairs * team_size(team) * sizeof(struct pair), err))
        return false;
    b.faintest_level = faintest_level_for(b.args.min_alpha);
    b.scratch = buffer_data(&w->scratch);
    b.pairs = buffer_data(&w->pairs);
    team_run(team, (size_t)w->tiles_across * w->tiles_down, blend_task, &b);
    return true;
}
