/* Every random choice of a job is a function of its seed, a purpose and a step. */
#pragma once

#include "base/random.h"

enum draw { DRAW_SEEDS, DRAW_VIEW_ORDER, DRAW_BACKGROUND, DRAW_STEP, DRAW_GROWTH };

static inline struct random draw_for(uint64_t seed, enum draw purpose, int64_t step)
{
    return random_at(seed, purpose, (uint64_t)step);
}
