/* Reads a row of a photograph as the loss sees it. */
#pragma once

#include "splat/kernels/cpu/cpu.h"

#define MASKED (-1.0f) /* A row holds this where the photograph is masked. */

enum { MAX_PICKED_STRIDE = 8 };

FORMULA size_t photo_plane(const struct target *t) { return (size_t)t->width * (size_t)t->height; }

/* The place in a plane at which the loss's row y begins. */
FORMULA size_t photo_row_start(const struct target *t, int y)
{
    return (size_t)(t->top + y * t->stride) * (size_t)t->width + (size_t)t->left;
}

/* From 0 to 255. */
FORMULA real photo_values(const struct target *t, int channel, size_t at)
{
    size_t plane = photo_plane(t);
    real value = real_from_bytes(t->planes + (size_t)channel * plane + at);
    if (t->channels == 3)
        return value;
    real behind = real_all(255.0f * t->background[channel]);
    return behind + (value - behind) * (real_from_bytes(t->planes + 3 * plane + at) * (1 / 255.0f));
}

static inline void reduce_across(const float *restrict from, float *restrict to, int width,
                                 int stride, int box)
{
    for (int x = 0; x < width; x++) {
        float sum = from[(size_t)x * stride];
        for (int i = 1; i < box; i++)
            sum += from[(size_t)x * stride + i];
        to[x] = sum;
    }
}

/* The common case: single pixels, of which a vector's worth lie in two vectors of bytes. */
FORMULA void pick_pixels(const uint8_t *from, float *to, int width, int stride)
{
    ints byte = lane_indices() * stride;
    for (int x = 0; x < width; x += LANES, from += (size_t)stride * LANES) {
        /* Within the photograph's spare bytes. */
        uints words = (uints)lanes_pick(real_load(from), real_load(from + sizeof(real)), byte >> 2);
        real_store(to + x,
                   real_from_ints((ints)(words >> (uints)(byte & 3) * 8 & 255)) * (1 / 255.0f));
    }
}

/* `summed` has room for a row of the photograph. */
FORMULA void photo_row_read(const struct target *t, int channel, int y, int width, float *summed,
                            float *to)
{
    size_t first = photo_row_start(t, y);
    int span = (width - 1) * t->stride + t->box;
    if (t->stride <= MAX_PICKED_STRIDE && t->box == 1 && t->channels == 3) {
        pick_pixels(t->planes + (size_t)channel * photo_plane(t) + first, to, width, t->stride);
        return;
    }
    float unit = 1.0f / (255.0f * (float)(t->box * t->box));
    summed = t->stride == 1 ? to : summed;
    for (int x = 0; x < span; x += LANES) {
        real sum = photo_values(t, channel, first + (size_t)x);
        for (int i = 1; i < t->box; i++)
            sum += photo_values(t, channel, first + (size_t)i * (size_t)t->width + (size_t)x);
        real_store(summed + x, sum * unit);
    }
    if (t->stride > 1)
        reduce_across(summed, to, width, t->stride, t->box);
}

FORMULA void target_row_read(const struct target *t, int channel, int y, int width, float *summed,
                             float *to)
{
    photo_row_read(t, channel, y, width, summed, to);
    if (!t->masked)
        return;
    const uint8_t *counts =
        t->planes + (size_t)t->channels * photo_plane(t) + photo_row_start(t, y);
    for (size_t x = 0; x < (size_t)width; x++)
        to[x] = counts[x * (size_t)t->stride] < 128 ? MASKED : to[x];
}
