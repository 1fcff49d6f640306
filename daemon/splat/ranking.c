#include "splat/ranking.h"

#include <math.h>
#include <stdlib.h>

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

bool morton_order(const float (*positions)[3], size_t count, uint32_t *order, struct error *err)
{
    uint64_t *memory = calloc(2 * count + 1, sizeof *memory);
    if (!memory)
        return error_set(err, ERR_MEMORY, "no host memory to order %zu Gaussians", count);
    uint64_t *from = memory, *to = memory + count;
    for (size_t i = 0; i < count; i++)
        from[i] = morton_code(positions[i]) << INDEX_BITS | i;
    for (int shift = INDEX_BITS; shift < 64; shift += AXIS_BITS) {
        uint32_t starts[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i] >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[(from[i] >> shift) % DIGITS]++] = from[i];
        uint64_t *sorted = to;
        to = from;
        from = sorted;
    }
    for (size_t i = 0; i < count; i++)
        order[i] = (uint32_t)(from[i] & ((1u << INDEX_BITS) - 1));
    free(memory);
    return true;
}
