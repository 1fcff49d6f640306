/* Sorts a tile's pairs by depth. A key holds the leading bits of a depth above the pair's place,
 * and is a positive float, so a bitonic network orders a vector of keys with each minimum and
 * maximum. The keys lie in rows of LANES and are ordered column by column, so few steps cross the
 * lanes. */
#include <float.h>

#include "splat/kernels/cpu/lists.h"

enum {
    KEY_BITS = 30,
    LEAST_KEY = 1 << 23, /* Smaller floats are flushed to zero. */
    LEAF_ROWS = 8,       /* These fit in registers. */
    FEW_PAIRS = 12,
};

FORMULA void rows_order(real *low, real *high)
{
    real a = *low, b = *high;
    *low = real_min(a, b);
    *high = real_max(a, b);
}

/* In each run of rows, orders every row with the one that `mirror` or half the run leads to. */
FORMULA void leaf_order(real rows[LEAF_ROWS], int run, bool mirror)
{
#pragma GCC unroll 8
    for (int i = 0; i < LEAF_ROWS; i++)
        if (i % run < run / 2)
            rows_order(&rows[i], &rows[i ^ (mirror ? run - 1 : run / 2)]);
}

/* Sorts columns that are bitonic. */
static void merge_columns(real *rows, size_t count)
{
    for (size_t half = count / 2; half >= LEAF_ROWS; half /= 2)
        for (real *run = rows; run < rows + count; run += 2 * half)
            for (size_t i = 0; i < half; i += 4)
#pragma GCC unroll 4
                for (size_t j = i; j < i + 4; j++)
                    rows_order(&run[j], &run[half + j]);
    for (real *leaf = rows; leaf < rows + count; leaf += LEAF_ROWS) {
        leaf_order(leaf, 8, false);
        leaf_order(leaf, 4, false);
        leaf_order(leaf, 2, false);
    }
}

static void sort_columns(real *rows, size_t count)
{
    for (real *leaf = rows; leaf < rows + count; leaf += LEAF_ROWS) {
        leaf_order(leaf, 2, true);
        leaf_order(leaf, 4, true);
        leaf_order(leaf, 2, false);
        leaf_order(leaf, 8, true);
        leaf_order(leaf, 4, false);
        leaf_order(leaf, 2, false);
    }
    for (size_t half = LEAF_ROWS; half < count; half *= 2) {
        for (real *run = rows; run < rows + count; run += 2 * half) {
            for (size_t i = 0; i < half; i++)
                rows_order(&run[i], &run[2 * half - 1 - i]);
            merge_columns(run, half);
            merge_columns(run + half, half);
        }
    }
}

/* The lesser of each pair of lanes where the lane's number lacks `bit`, and else the greater. */
FORMULA real lanes_ordered(real own, real other, int bit)
{
    return real_select((lane_indices() & bit) == 0, real_min(own, other), real_max(own, other));
}

/* Makes one sorted sequence of each `span` columns, whose halves are sorted. */
FORMULA void merge_lanes(real *rows, size_t count, int span)
{
    for (real *top = rows, *bottom = rows + count - 1; top < bottom; top++, bottom--) {
        real a = lanes_ordered(*top, lanes_exchanged(*bottom, span - 1), span / 2);
        real b = lanes_ordered(*bottom, lanes_exchanged(*top, span - 1), span / 2);
#pragma GCC unroll 4
        for (int bit = span / 4; bit > 0; bit /= 2) {
            a = lanes_ordered(a, lanes_exchanged(a, bit), bit);
            b = lanes_ordered(b, lanes_exchanged(b, bit), bit);
        }
        *top = a;
        *bottom = b;
    }
    merge_columns(rows, count);
}

static void sort_keys(real *rows, size_t count)
{
    sort_columns(rows, count);
#pragma GCC unroll 4
    for (int span = 2; span <= LANES; span *= 2)
        merge_lanes(rows, count, span);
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

    size_t run = 0, end = 0; /* The latest pairs whose keys hold the same depth. */
    for (size_t first = 0; first < count; first += LANES) {
        uints key = uints_load(order + first) - LEAST_KEY;
        uints next = uints_load(order + first + 1) - LEAST_KEY;
        uints_store(order + first, key & ((1u << place_bits) - 1));
        mask tied =
            ((key ^ next) >> place_bits == 0) & (lane_indices() < (int32_t)(count - 1 - first));
        for (unsigned ties = exact ? 0 : mask_bits(tied); ties; ties &= ties - 1) {
            size_t at = first + (size_t)__builtin_ctz(ties);
            if (at + 1 != end) {
                sort_exactly(depth_bits, order + run, end - run);
                run = at;
            }
            end = at + 2;
        }
    }
    sort_exactly(depth_bits, order + run, end - run);
}
