/* The operations that vector syntax lacks, for AVX-512; simd_avx2.h describes them. */
#pragma once

#ifndef EMULATED_AVX512 /* The tests bring their own intrinsics. */
#include <immintrin.h>
#endif

#define LANES 16
#include "splat/kernels/cpu/simd_types.h"

FORMULA real real_min(real a, real b) { return _mm512_min_ps(a, b); }
FORMULA real real_max(real a, real b) { return _mm512_max_ps(a, b); }
FORMULA real real_sqrt(real a) { return _mm512_sqrt_ps(a); }
FORMULA real real_fma(real a, real b, real c) { return _mm512_fmadd_ps(a, b, c); }
FORMULA real real_fnma(real a, real b, real c) { return _mm512_fnmadd_ps(a, b, c); }

/* A 512-bit division takes as long as the rest of a cell's backward pass. */
FORMULA real real_rough_divide(real a, real b) { return a * _mm512_rcp14_ps(b); }
FORMULA real real_rough_rsqrt(real a) { return _mm512_rsqrt14_ps(a); }
FORMULA real real_rough_sqrt(real a) { return a * _mm512_rsqrt14_ps(a); }
FORMULA unsigned mask_bits(mask m) { return _mm512_movepi32_mask((__m512i)m); }

FORMULA real real_min_if_at_least(real a, real b, real test, real limit)
{
    return _mm512_maskz_min_ps(_mm512_cmp_ps_mask(test, limit, _CMP_GE_OQ), a, b);
}

FORMULA real real_from_bytes(const uint8_t *bytes)
{
    ints wide = (ints)_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)bytes));
    return __builtin_convertvector(wide, real);
}

/* The lanes of `low` from a constant `first` on, and then those of `high`. */
#define LANES_FROM(low, high, first)                                                               \
    ((real)_mm512_alignr_epi32((__m512i)(high), (__m512i)(low), first))

/* Two quads of `a` and then two of `b`, by constant numbers. */
#define QUADS_FROM(a, b, i, j, k, l)                                                               \
    _mm512_shuffle_f32x4(a, b, (i) | (j) << 2 | (k) << 4 | (l) << 6)

FORMULA real quads_zip_low(real a, real b) { return _mm512_unpacklo_ps(a, b); }
FORMULA real quads_zip_high(real a, real b) { return _mm512_unpackhi_ps(a, b); }
FORMULA real quads_join_low(real a, real b) { return _mm512_shuffle_ps(a, b, 0x44); }
FORMULA real quads_join_high(real a, real b) { return _mm512_shuffle_ps(a, b, 0xee); }

FORMULA real real_from_quads(const quad parts[4])
{
    real a = _mm512_castps128_ps512(parts[0]);
    a = _mm512_insertf32x4(a, parts[1], 1);
    a = _mm512_insertf32x4(a, parts[2], 2);
    return _mm512_insertf32x4(a, parts[3], 3);
}

FORMULA void real_to_quads(real a, quad parts[4])
{
    parts[0] = _mm512_castps512_ps128(a);
    parts[1] = _mm512_extractf32x4_ps(a, 1);
    parts[2] = _mm512_extractf32x4_ps(a, 2);
    parts[3] = _mm512_extractf32x4_ps(a, 3);
}

FORMULA quad quads_add(real a)
{
    __m256 half = _mm512_castps512_ps256(a) + _mm512_extractf32x8_ps(a, 1);
    return _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1);
}
