/* Lists that grow by the chosen lanes of a vector. */
#pragma once

#include "splat/kernels/cpu/simd.h"

/* Both give a bit for each lane. */
FORMULA unsigned lanes_with_bit(uints value, int bit)
{
#if LANES == 16
    return _mm512_test_epi32_mask((__m512i)value, _mm512_set1_epi32(1 << bit));
#else
    return mask_bits((ints)(value << (31 - bit))); /* The sign is enough. */
#endif
}

FORMULA unsigned lanes_not_zero(uints value)
{
#if LANES == 16
    return _mm512_test_epi32_mask((__m512i)value, (__m512i)value);
#else
    return mask_bits(value != 0);
#endif
}

/* Tables with an entry for every set of lanes. */
#define SETS_4(entry, set) entry(set), entry((set) + 1), entry((set) + 2), entry((set) + 3)
#define SETS_16(entry, set)                                                                        \
    SETS_4(entry, set), SETS_4(entry, (set) + 4), SETS_4(entry, (set) + 8),                        \
        SETS_4(entry, (set) + 12)
#define SETS_64(entry, set)                                                                        \
    SETS_16(entry, set), SETS_16(entry, (set) + 16), SETS_16(entry, (set) + 32),                   \
        SETS_16(entry, (set) + 48)
#define RANK(set, lane) __builtin_popcount((set) & ((1 << (lane)) - 1))

/* Writes up to a vector, which begins with the lanes whose bits are set. Returns how many are. */
FORMULA size_t lanes_append(uint32_t *to, uints values, unsigned chosen)
{
#if LANES == 16 /* In a register, and merging: the other forms are slow on AMD's cores. */
    uints_store(
        to, (uints)_mm512_mask_compress_epi32((__m512i)values, (uint16_t)chosen, (__m512i)values));
    return (size_t)__builtin_popcountll(chosen);
#elif LANES == 8
#define SOURCE(set, lane) ((uint64_t)((set) >> (lane)&1) * (lane) << 8 * RANK(set, lane))
#define SOURCES(set)                                                                               \
    (SOURCE(set, 1) | SOURCE(set, 2) | SOURCE(set, 3) | SOURCE(set, 4) | SOURCE(set, 5) |          \
     SOURCE(set, 6) | SOURCE(set, 7))
    static const uint64_t sources[256] = {SETS_64(SOURCES, 0), SETS_64(SOURCES, 64),
                                          SETS_64(SOURCES, 128), SETS_64(SOURCES, 192)};
    __m256i from = _mm256_cvtepu8_epi32(_mm_loadu_si64(&sources[chosen]));
    uints_store(to, (uints)_mm256_permutevar8x32_epi32((__m256i)values, from));
    return (size_t)__builtin_popcountll(chosen);
#else /* A lane that is not chosen is overwritten by the next. */
#define RANKS(set)                                                                                 \
    {                                                                                              \
        RANK(set, 1), RANK(set, 2), RANK(set, 3), RANK(set, 4)                                     \
    }
    static const uint8_t ranks[16][4] = {SETS_16(RANKS, 0)};
    to[0] = values[0];
    for (int i = 1; i < LANES; i++)
        to[ranks[chosen][i - 1]] = values[i];
    return ranks[chosen][3];
#endif
}
