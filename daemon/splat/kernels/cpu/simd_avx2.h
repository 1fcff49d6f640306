/* The operations that vector syntax lacks, for AVX2 with FMA. The other simd_*.h match this one. */
#pragma once

#include <immintrin.h>

#define LANES 8
#include "splat/kernels/cpu/simd_types.h"

/* If only a is a quiet NaN, both give b. With any other NaN, Arm and x86 differ. */
FORMULA real real_min(real a, real b) { return _mm256_min_ps(a, b); }
FORMULA real real_max(real a, real b) { return _mm256_max_ps(a, b); }

FORMULA real real_sqrt(real a) { return _mm256_sqrt_ps(a); }
FORMULA real real_fma(real a, real b, real c) { return _mm256_fmadd_ps(a, b, c); }   /* c + a b */
FORMULA real real_fnma(real a, real b, real c) { return _mm256_fnmadd_ps(a, b, c); } /* c - a b */
FORMULA real real_rough_divide(real a, real b) { return a / b; }                     /* To 1e-4. */

/* It reads the signs only. */
FORMULA unsigned mask_bits(mask m) { return (unsigned)_mm256_movemask_ps((real)m); }

/* To 1e-4; NaN below zero, and maybe at zero. */
FORMULA real real_rough_sqrt(real a) { return _mm256_sqrt_ps(a); }

/* test >= limit ? min(a, b) : 0 */
FORMULA real real_min_if_at_least(real a, real b, real test, real limit)
{
    return (real)((ints)real_min(a, b) & (test >= limit));
}

FORMULA real real_from_bytes(const uint8_t *bytes)
{
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(bytes)));
}

/* In each quad: a0 b0 a1 b1, a2 b2 a3 b3, a0 a1 b0 b1 and a2 a3 b2 b3. */
FORMULA real quads_zip_low(real a, real b) { return _mm256_unpacklo_ps(a, b); }
FORMULA real quads_zip_high(real a, real b) { return _mm256_unpackhi_ps(a, b); }
FORMULA real quads_join_low(real a, real b) { return _mm256_shuffle_ps(a, b, 0x44); }
FORMULA real quads_join_high(real a, real b) { return _mm256_shuffle_ps(a, b, 0xee); }

FORMULA real real_from_quads(const quad parts[2]) { return _mm256_set_m128(parts[1], parts[0]); }

FORMULA void real_to_quads(real a, quad parts[2])
{
    parts[0] = _mm256_castps256_ps128(a);
    parts[1] = _mm256_extractf128_ps(a, 1);
}

FORMULA quad quads_add(real a) { return _mm256_castps256_ps128(a) + _mm256_extractf128_ps(a, 1); }
