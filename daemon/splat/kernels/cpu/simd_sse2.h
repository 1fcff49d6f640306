/* The operations that vector syntax lacks, for any x86-64; simd_avx2.h describes them. */
#pragma once

#include <emmintrin.h>

#define LANES 4
#include "splat/kernels/cpu/simd_types.h"

FORMULA real real_min(real a, real b) { return _mm_min_ps(a, b); }
FORMULA real real_max(real a, real b) { return _mm_max_ps(a, b); }
FORMULA real real_sqrt(real a) { return _mm_sqrt_ps(a); }
FORMULA real real_fma(real a, real b, real c) { return c + a * b; }
FORMULA real real_fnma(real a, real b, real c) { return c - a * b; }
FORMULA real real_rough_divide(real a, real b) { return a / b; }
FORMULA real real_rough_sqrt(real a) { return real_sqrt(a); }
FORMULA unsigned mask_bits(mask m) { return (unsigned)_mm_movemask_ps((real)m); }

FORMULA real real_min_if_at_least(real a, real b, real test, real limit)
{
    return _mm_and_ps(_mm_min_ps(a, b), _mm_cmpge_ps(test, limit));
}

FORMULA real real_from_bytes(const uint8_t *bytes)
{
    __m128i zero = _mm_setzero_si128();
    __m128i halves = _mm_unpacklo_epi8(_mm_loadu_si64(bytes), zero);
    return _mm_cvtepi32_ps(_mm_unpacklo_epi16(halves, zero));
}

FORMULA real quads_zip_low(real a, real b) { return _mm_unpacklo_ps(a, b); }
FORMULA real quads_zip_high(real a, real b) { return _mm_unpackhi_ps(a, b); }
FORMULA real quads_join_low(real a, real b) { return _mm_movelh_ps(a, b); }
FORMULA real quads_join_high(real a, real b) { return _mm_movehl_ps(b, a); }
FORMULA real real_from_quads(const quad parts[1]) { return parts[0]; }
FORMULA void real_to_quads(real a, quad parts[1]) { parts[0] = a; }
FORMULA quad quads_add(real a) { return a; }
