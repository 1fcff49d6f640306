/* What dealing a record to a span of rows means, on either target. */
#pragma once

#include "splat/kernels/kernels.h"

/* For one box, or for a vector of them. */
#define CELLS_ACROSS(left, right) ((right) / TALLY_CELL_WIDTH - (left) / TALLY_CELL_WIDTH + 1)

FORMULA struct record record_within(struct record r, int top, int end)
{
    r.y -= (float)top;
    r.top = (uint16_t)(MAX((int)r.top, top) - top);
    r.bottom = (uint16_t)(MIN((int)r.bottom, end - 1) - top);
    return r;
}

/* Where the records that arrive begin, in the screen that is blended. */
FORMULA size_t first_arrival(size_t own_count)
{
    return (own_count + BLOCK_GAUSSIANS - 1) / BLOCK_GAUSSIANS * BLOCK_GAUSSIANS;
}

/* The records that meet the bands from `first` to before `end`, of which there is at least one. */
FORMULA uint32_t tallies_count(const struct band_tally *tallies, unsigned first, unsigned end)
{
    uint32_t count = 0;
    for (unsigned band = 0; band < end; band++)
        count += tallies[band].starts - (band <= first ? tallies[band].ends : 0);
    return count;
}

static inline size_t dealt_count(const struct deal_args *a)
{
    size_t total = 0;
    for (unsigned i = 0; i < a->span_count; i++)
        total += a->spans[i].count;
    return total;
}
