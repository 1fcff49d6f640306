/* Sorts a tile's pairs by depth. A key holds the leading bits of a depth above the pair's place,
 * and is a positive float, so a bitonic network orders a vector of keys with each minimum and
 * maximum. The keys lie in rows of LANES and are ordered column by column, so few steps cross the
 * lanes. */
#include <float.h>

#include "splat/kernels/cpu/lists.h"

enum {
    KEY_BITS = 30,
    LEAST_KEY = 1 << 23, /* Smaller floats are flushed to zero. */
    LEAF_ROWS = 8,
    HELD_ROWS = LANES == 16 ? 16 : 8, /* These fit in registers. */
    FEW_PAIRS = 12,
};

FORMULA void rows_order(real *low, real *high)
{
    real a = *low, b = *high;
    *low = real_min(a, b);
    *high = real_max(a, b);
}

/* In each run of rows, orders every row with the one that `mirror` or half the run leads to. */
FORMULA void held_order(real *held, int count, int run, bool mirror)
{
#pragma GCC unroll 16
    for (int i = 0; i < count; i++)
        if (i % run < run / 2)
            rows_order(&held[i], &held[i ^ (mirror ? run - 1 : run / 2)]);
}

/* Sorts each run, whose halves are sorted with `mirror`, and which is bitonic without. */
FORMULA void held_merge(real *held, int count, int run, bool mirror)
{
    held_order(held, count, run, mirror);
#pragma GCC unroll 4
    for (int step = 1; step < __builtin_ctz(run); step++)
        held_order(held, count, run >> step, false);
}

/* The first steps of held_merge, which leave each run in `parts` bitonic parts. Stores limit the
 * network, so a row takes all of these steps while it is in a register. */
FORMULA void runs_split(real *rows, size_t count, size_t run, int parts, bool mirror)
{
    ptrdiff_t stride = (ptrdiff_t)run / parts, back = mirror ? -stride : stride;
    for (real *first = rows; first < rows + count; first += run) {
        for (ptrdiff_t i = 0; i < stride; i++) {
            real *low = first + i, *high = first + run / 2 + (mirror ? stride - 1 - i : i);
            const real *from = mirror ? first + run - 1 - i : high;
            real held[HELD_ROWS];
#pragma GCC unroll 8
            for (int p = 0; p < parts / 2; p++) {
                held[p] = low[p * stride];
                held[parts / 2 + p] = from[p * back];
            }
            held_merge(held, parts, parts, false);
#pragma GCC unroll 8
            for (int p = 0; p < parts / 2; p++) {
                low[p * stride] = held[p];
                high[p * stride] = held[parts / 2 + p];
            }
        }
    }
}

/* As held_merge, for runs of LEAF_ROWS or more. */
static void runs_merge(real *rows, size_t count, size_t run, bool mirror)
{
    for (; run > LEAF_ROWS * (HELD_ROWS / 2); run /= HELD_ROWS, mirror = false)
        runs_split(rows, count, run, HELD_ROWS, mirror);
    if (run == 8 * LEAF_ROWS)
        runs_split(rows, count, run, 8, mirror);
    else if (run == 4 * LEAF_ROWS)
        runs_split(rows, count, run, 4, mirror);
    else if (run == 2 * LEAF_ROWS)
        runs_split(rows, count, run, 2, mirror);
    runs_split(rows, count, LEAF_ROWS, LEAF_ROWS, false);
}

static void sort_leaves(real *rows, size_t count)
{
    for (real *leaf = rows; leaf < rows + count; leaf += LEAF_ROWS)
#pragma GCC unroll 3
        for (int step = 0; step < __builtin_ctz(LEAF_ROWS); step++)
            held_merge(leaf, LEAF_ROWS, 2 << step, true);
}

/* In each span of lanes, interleaves one half of `a` with that of `b`. */
FORMULA ints zip_sources(int span, int half)
{
    ints lane = lane_indices();
    return (lane & -span) + half * (span / 2) + ((lane & (span - 1)) >> 1) + (lane & 1) * LANES;
}

/* Makes each `span` columns, whose halves are sorted, bitonic and ordered among each other. A zip
 * brings the lanes to compare into two vectors, and one zip more restores their places. */
FORMULA void merge_lanes(real *rows, size_t count, int span)
{
    ints low = zip_sources(span, 0), high = zip_sources(span, 1);
    for (real *top = rows, *bottom = rows + count - 1; top < bottom; top++, bottom--) {
        real a = lanes_pick(*top, *bottom, low), b = lanes_pick(*bottom, *top, low ^ (span - 1));
#pragma GCC unroll 4
        for (int step = 0; step < __builtin_ctz(span); step++) {
            real least = real_min(a, b), most = real_max(a, b);
            a = lanes_pick(least, most, low);
            b = lanes_pick(least, most, high);
        }
        *top = a;
        *bottom = b;
    }
}

static void sort_keys(real *rows, size_t count)
{
    sort_leaves(rows, count);
    for (size_t run = (size_t)2 * LEAF_ROWS; run <= count; run *= 2)
        runs_merge(rows, count, run, true);
#pragma GCC unroll 4
    for (int step = 0; step < __builtin_ctz(LANES); step++) {
        merge_lanes(rows, count, 2 << step);
        runs_merge(rows, count, count, false);
    }
}

static unsigned bit_length(size_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

size_t sort_rows(size_t pairs)
{
    return MAX((size_t)1 << bit_length((MAX(pairs, 1) - 1) / LANES), LEAF_ROWS);
}

FORMULA uint64_t rank_of(const uint32_t *depth_bits, uint32_t place)
{
    return (uint64_t)depth_bits[place] << 32 | place;
}

/* Shell's method, for the short runs that keys cannot tell apart. */
static void sort_exactly(const uint32_t *depth_bits, uint32_t *order, size_t count)
{
    size_t gap = 1;
    while (gap * FEW_PAIRS < count)
        gap = 3 * gap + 1;
    for (; gap; gap /= 3) {
        for (size_t i = gap; i < count; i++) {
            uint64_t rank = rank_of(depth_bits, order[i]);
            size_t at = i;
            for (; at >= gap && rank_of(depth_bits, order[at - gap]) > rank; at -= gap)
                order[at] = order[at - gap];
            order[at] = (uint32_t)rank;
        }
    }
}

/* `ties` are the places in `order` whose key holds the same depth as the next one's. Most stand
 * alone, and need no branch that could be mispredicted. */
static void break_ties(const uint32_t *depth_bits, uint32_t *order, uint32_t *ties, size_t count)
{
    ties[count] = 0; /* It follows no place, and so ends the last run. */
    for (size_t i = 0; i < count; i++) {
        uint32_t *run = order + ties[i];
        size_t length = 2;
        for (; ties[i + 1] == ties[i] + 1; i++)
            length++;
        if (length > 2) {
            sort_exactly(depth_bits, run, length);
            continue;
        }
        uint64_t a = rank_of(depth_bits, run[0]), b = rank_of(depth_bits, run[1]);
        run[0] = (uint32_t)MIN(a, b);
        run[1] = (uint32_t)MAX(a, b);
    }
}

/* Returns whether the keys hold whole depths. */
static bool make_keys(const uint32_t *depth_bits, size_t count, unsigned place_bits, real *rows)
{
    uint32_t nearest = UINT32_MAX, farthest = 0;
    for (size_t i = 0; i < count; i++) {
        nearest = MIN(nearest, depth_bits[i]);
        farthest = MAX(farthest, depth_bits[i]);
    }
    unsigned shift = MAX(bit_length(farthest - nearest) + place_bits, KEY_BITS) - KEY_BITS;
    size_t row = 0;
    for (ints place = lane_indices(); row * LANES < count; row++, place += LANES) {
        uints depth = (uints_load(depth_bits + row * LANES) - nearest) >> shift;
        rows[row] = real_select(place < (int32_t)count,
                                (real)((depth << place_bits | (uints)place) + LEAST_KEY),
                                real_all(FLT_MAX));
    }
    for (size_t end = sort_rows(count); row < end; row++)
        rows[row] = real_all(FLT_MAX);
    return shift == 0;
}

void sort_by_depth(const uint32_t *depth_bits, size_t count, uint32_t *order, real *rows)
{
    if (count <= FEW_PAIRS) {
        for (size_t i = 0; i < count; i++)
            order[i] = (uint32_t)i;
        sort_exactly(depth_bits, order, count);
        return;
    }
    size_t row_count = sort_rows(count);
    unsigned place_bits = bit_length(count - 1);
    bool exact = make_keys(depth_bits, count, place_bits, rows);
    sort_keys(rows, row_count);
    for (size_t r = 0; r < row_count; r += 4)
        fields_store(order + r, row_count * sizeof *order, rows[r], rows[r + 1], rows[r + 2],
                     rows[r + 3]);

    uint32_t *ties = (uint32_t *)rows;
    size_t tie_count = 0;
    for (size_t first = 0; first < count; first += LANES) {
        uints key = uints_load(order + first) - LEAST_KEY;
        uints next = uints_load(order + first + 1) - LEAST_KEY;
        uints_store(order + first, key & ((1u << place_bits) - 1));
        mask tied =
            ((key ^ next) >> place_bits == 0) & (lane_indices() < (int32_t)(count - 1 - first));
        tie_count += lanes_append(ties + tie_count, (uints)lane_indices() + (uint32_t)first,
                                  mask_bits(tied));
    }
    if (!exact)
        break_ties(depth_bits, order, ties, tie_count);
}
