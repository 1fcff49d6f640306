/* Every random choice of a job is a function of its seed, a purpose, a step and an index. */
#pragma once

#include <stddef.h>

#include "base/random.h"

enum draw { DRAW_SEEDS, DRAW_VIEW_ORDER, DRAW_BACKGROUND, DRAW_STEP, DRAW_GROWTH };

static inline struct random draw_for(uint64_t seed, enum draw purpose, int64_t step)
{
    return random_at(seed, purpose, (uint64_t)step);
}

/* For one of many items that share a draw, so that threads may take them in any order. */
static inline struct random draw_for_item(struct random draw, size_t item)
{
    return random_at(draw.state, item, 0);
}
