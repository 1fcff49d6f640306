/* AVX-512's intrinsics for any processor, so that every machine tests that variant's source.
 * SIMDe has most of them; the rest follow Intel's descriptions. */
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include <string.h>

#include "splat/kernels/layout.h"

/* Inlined, the emulated formulas take minutes to compile. */
#undef FORMULA
#define FORMULA static __attribute__((unused))

/* As far off as the instruction may be: it promises a relative error below 2^-14. */
#undef _mm512_rcp14_ps
static inline simde__m512 emulated_rcp14(simde__m512 a)
{
    return simde_mm512_div_ps(simde_mm512_set1_ps(1 - 0x1.fp-15f), a);
}
#define _mm512_rcp14_ps emulated_rcp14

#undef _mm512_rsqrt14_ps
#define _mm512_rsqrt14_ps(a) emulated_rcp14(simde_mm512_sqrt_ps(a))

#undef _mm512_cvtepu8_epi32
static inline simde__m512i emulated_widen_bytes(simde__m128i a)
{
    uint8_t bytes[16];
    int32_t words[16];
    memcpy(bytes, &a, sizeof bytes);
    for (int i = 0; i < 16; i++)
        words[i] = bytes[i];
    return simde_mm512_loadu_si512(words);
}
#define _mm512_cvtepu8_epi32 emulated_widen_bytes

#undef _mm512_alignr_epi32
static inline simde__m512i emulated_align(simde__m512i high, simde__m512i low, size_t first)
{
    const simde__m512i both[] = {low, high};
    return simde_mm512_loadu_si512((const char *)both + 4 * first);
}
#define _mm512_alignr_epi32 emulated_align

#undef _mm512_extractf32x8_ps
static inline simde__m256 emulated_extract_half(simde__m512 a, size_t half)
{
    float lanes[16];
    memcpy(lanes, &a, sizeof lanes);
    return simde_mm256_loadu_ps(lanes + 8 * half);
}
#define _mm512_extractf32x8_ps emulated_extract_half

#undef _mm512_shuffle_f32x4
static inline simde__m512 emulated_pick_quads(simde__m512 low, simde__m512 high, size_t choices)
{
    float from[2][4][4], picked[4][4];
    memcpy(from, (const simde__m512[]){low, high}, sizeof from);
    for (size_t q = 0; q < 4; q++)
        memcpy(picked[q], from[q / 2][choices >> 2 * q & 3], sizeof picked[q]);
    return simde_mm512_loadu_ps(picked);
}
#define _mm512_shuffle_f32x4 emulated_pick_quads
