/* Up to 256 levels that stand for many numbers with little squared error. Threads: any. */
#pragma once

#include "splat/export/cloud.h"

enum { CODEBOOK_LEVELS = 256 };

struct codebook {
    float levels[CODEBOOK_LEVELS]; /* Rising; unused ones repeat the last. */
    float limits[CODEBOOK_LEVELS]; /* The least value that each level stands for. */
};

/* `width` neighbouring values in each of `count` rows, `stride` floats apart. */
struct columns {
    const float *first;
    size_t count, stride, width;
};

/* Uses at most `levels` of them, from 2. The values are finite. */
MUST_CHECK bool codebook_fit(struct codebook *book, struct columns values, int levels,
                             struct error *err);

static inline uint8_t codebook_find(const struct codebook *book, float value)
{
    int index = 0;
    for (int step = CODEBOOK_LEVELS / 2; step > 0; step /= 2)
        index += value >= book->limits[index + step] ? step : 0;
    return (uint8_t)index;
}
