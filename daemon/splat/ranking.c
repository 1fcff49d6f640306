#include "splat/ranking.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { AXIS_BITS = 11, DIGITS = 1 << AXIS_BITS, INDEX_BITS = 64 - 3 * AXIS_BITS };

#define HALF_RANGE 10.0f /* Half of the grid lies within this distance of the origin. */

float nth_smallest(float *values, size_t count, size_t n)
{
    ptrdiff_t low = 0, high = (ptrdiff_t)count - 1, wanted = (ptrdiff_t)n;
    while (low < high) {
        float pivot = values[low + (high - low) / 2];
        ptrdiff_t i = low, j = high;
        while (i <= j) {
            while (values[i] < pivot)
                i++;
            while (values[j] > pivot)
                j--;
            if (i <= j) {
                float swapped = values[i];
                values[i++] = values[j];
                values[j--] = swapped;
            }
        }
        if (j < wanted)
            low = i;
        if (wanted < i)
            high = j;
    }
    return values[n];
}

/* Puts two zeros after each bit. */
static uint64_t spread_bits(uint64_t bits)
{
    bits = (bits | bits << 16) & 0xff0000ff;
    bits = (bits | bits << 8) & 0x0f00f00f;
    bits = (bits | bits << 4) & 0xc30c30c3;
    return (bits | bits << 2) & 0x49249249;
}

static uint64_t morton_code(const float position[3])
{
    uint64_t code = 0;
    for (int axis = 0; axis < 3; axis++) {
        float unit = position[axis] / (fabsf(position[axis]) + HALF_RANGE);
        code |= spread_bits(fabsf(unit) < 1 ? (uint64_t)((unit + 1) * (0.5f * (DIGITS - 1))) : 0)
                << axis;
    }
    return code;
}

/* One pass of a stable radix sort, in which each range of keys has its own place for each digit. */
struct sorting {
    const float (*positions)[3];
    uint64_t *from, *to;
    uint32_t (*places)[DIGITS], *order;
    int shift;
};

static void make_keys(void *context, size_t first, size_t end)
{
    const struct sorting *s = context;
    for (size_t i = first; i < end; i++)
        s->from[i] = morton_code(s->positions[i]) << INDEX_BITS | i;
}

static void count_digits(void *context, size_t first, size_t end)
{
    const struct sorting s = *(const struct sorting *)context;
    uint32_t *counts = memset(s.places[first / SPREAD_RANGE], 0, sizeof *s.places);
    for (size_t i = first; i < end; i++)
        counts[(s.from[i] >> s.shift) % DIGITS]++;
}

/* Turns the counts into places. One thread does it, so it reads them in the order of memory. */
static void place_digits(uint32_t (*places)[DIGITS], size_t ranges)
{
    uint32_t next[DIGITS + 1] = {0};
    for (size_t range = 0; range < ranges; range++)
        for (size_t digit = 0; digit < DIGITS; digit++)
            next[digit + 1] += places[range][digit];
    for (size_t digit = 1; digit < DIGITS; digit++)
        next[digit] += next[digit - 1];
    for (size_t range = 0; range < ranges; range++) {
        for (size_t digit = 0; digit < DIGITS; digit++) {
            uint32_t count = places[range][digit];
            places[range][digit] = next[digit];
            next[digit] += count;
        }
    }
}

static void move_keys(void *context, size_t first, size_t end)
{
    const struct sorting s = *(const struct sorting *)context;
    uint32_t *places = s.places[first / SPREAD_RANGE];
    bool last_pass = s.shift + AXIS_BITS >= 64;
    for (size_t i = first; i < end; i++) {
        uint32_t place = places[(s.from[i] >> s.shift) % DIGITS]++;
        if (last_pass)
            s.order[place] = (uint32_t)(s.from[i] & ((1u << INDEX_BITS) - 1));
        else
            s.to[place] = s.from[i];
    }
}

bool morton_order(struct team *team, const float (*positions)[3], size_t count, uint32_t *order,
                  struct error *err)
{
    size_t ranges = DIV_UP(count, SPREAD_RANGE);
    uint64_t *memory = malloc(2 * count * sizeof *memory + (ranges + 1) * sizeof(uint32_t[DIGITS]));
    if (!memory)
        return error_set(err, ERR_MEMORY, "no host memory to order %zu Gaussians", count);
    struct sorting s = {.positions = positions,
                        .from = memory,
                        .to = memory + count,
                        .places = (void *)(memory + 2 * count),
                        .order = order};
    spread_on(team, count, make_keys, &s);
    for (s.shift = INDEX_BITS; s.shift < 64; s.shift += AXIS_BITS) {
        spread_on(team, count, count_digits, &s);
        place_digits(s.places, ranges);
        spread_on(team, count, move_keys, &s);
        uint64_t *sorted = s.to;
        s.to = s.from;
        s.from = sorted;
    }
    free(memory);
    return true;
}

/* Positive floats sort as their bits do, so a digit of the answer is found in each pass. */
struct selecting {
    const float *values;
    uint64_t prefix;
    int shift;
    _Atomic uint32_t counts[DIGITS];
};

static void count_candidates(void *context, size_t first, size_t end)
{
    struct selecting *s = context;
    uint32_t counts[DIGITS] = {0};
    for (size_t i = first; i < end; i++) {
        uint32_t bits;
        memcpy(&bits, &s->values[i], sizeof bits);
        counts[(bits >> s->shift) % DIGITS] +=
            s->values[i] > 0 && (bits >> s->shift) / DIGITS == s->prefix;
    }
    for (size_t digit = 0; digit < DIGITS; digit++)
        if (counts[digit])
            atomic_fetch_add(&s->counts[digit], counts[digit]);
}

float nth_largest_positive(struct team *team, const float *values, size_t count, size_t n)
{
    uint32_t bits = 0;
    for (int shift = 2 * AXIS_BITS; shift >= 0; shift -= AXIS_BITS) {
        struct selecting s = {.values = values, .prefix = bits, .shift = shift};
        spread_on(team, count, count_candidates, &s);
        int digit = DIGITS - 1;
        for (; digit >= 0 && s.counts[digit] <= n; digit--)
            n -= s.counts[digit];
        if (digit < 0)
            return 0;
        bits = bits * DIGITS + (uint32_t)digit;
    }
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}
