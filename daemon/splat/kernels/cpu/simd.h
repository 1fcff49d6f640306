/* The vector type behind `real`, as wide as the instruction set that this file is compiled for.
 * A vector is also seen as QUADS groups of four lanes, within which shuffles are cheap. */
#pragma once

#include <string.h>

#include "splat/kernels/layout.h"

#if defined(__AVX512F__) || defined(EMULATED_AVX512)
#include "splat/kernels/cpu/simd_avx512.h"
#elif defined(__AVX2__)
#include "splat/kernels/cpu/simd_avx2.h"
#elif defined(__SSE2__)
#include "splat/kernels/cpu/simd_sse2.h"
#elif defined(__aarch64__)
#include "splat/kernels/cpu/simd_neon.h"
#else
#error "gtrain's kernels need x86-64 or 64-bit Arm"
#endif

enum { QUADS = LANES / 4 };

FORMULA real real_all(float value) { return value - (real){0}; }

/* Hides that all lanes are equal. GCC would work on one, and then shuffle the result to all. */
FORMULA real real_opaque(real value)
{
    __asm__("" : "+m"(value));
    return value;
}

FORMULA real real_load(const void *from)
{
    real value;
    memcpy(&value, from, sizeof value);
    return value;
}

FORMULA void real_store(float *to, real value) { memcpy(to, &value, sizeof value); }

FORMULA uints uints_load(const uint32_t *from) { return (uints)real_load(from); }
FORMULA void uints_store(uint32_t *to, uints value) { real_store((float *)to, (real)value); }

FORMULA quad quad_load(const void *from)
{
    quad value;
    memcpy(&value, from, sizeof value);
    return value;
}

FORMULA void quad_store(void *to, quad value) { memcpy(to, &value, sizeof value); }

FORMULA ints lane_indices(void)
{
    static const int32_t indices[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    ints value;
    memcpy(&value, indices, sizeof value);
    return value;
}

FORMULA mask mask_from_bits(unsigned bits)
{
    static const int32_t powers[16] = {1,   2,   4,    8,    16,   32,   64,    128,
                                       256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    ints value;
    memcpy(&value, powers, sizeof value);
    return (value & (int32_t)bits) != 0;
}

FORMULA real real_from_ints(ints value) { return __builtin_convertvector(value, real); }
FORMULA ints ints_truncate(real value) { return __builtin_convertvector(value, ints); }
FORMULA uints real_bits(real value) { return (uints)value; }
FORMULA real real_from_bits(uints bits) { return (real)bits; }
FORMULA real real_keep(mask keep, real value) { return (real)(keep & (ints)value); }
FORMULA real real_abs(real value) { return (real)((ints)value & 0x7fffffff); }

FORMULA real real_select(mask choose, real yes, real no)
{
    return (real)((choose & (ints)yes) | (~choose & (ints)no));
}

/* Both for values within 2^31. */
FORMULA real real_floor(real value)
{
#if LANES == 16
    return _mm512_roundscale_ps(value, _MM_FROUND_TO_NEG_INF);
#elif LANES == 8
    return _mm256_floor_ps(value);
#else
    ints whole = ints_truncate(value);
    return real_from_ints(whole + (real_from_ints(whole) > value));
#endif
}

FORMULA real real_ceil(real value) { return -real_floor(-value); }

/* To 2e-7, for positive, finite numbers. */
FORMULA real real_rsqrt(real x)
{
#if LANES == 16 /* A root and a division would take the divider for 30 cycles. */
    real guess = real_rough_rsqrt(x);
    return real_fma(0.5f * guess, real_fnma(x * guess, guess, real_all(1.0f)), guess);
#else
    return 1.0f / real_sqrt(x);
#endif
}

/* A bit for each lane. */
FORMULA unsigned lanes_above(real value, float limit)
{
#if LANES == 16 /* GCC would spread the comparison's bits to a vector, and gather them again. */
    return _mm512_cmp_ps_mask(value, real_all(limit), _CMP_GT_OQ);
#else
    return mask_bits(value > limit);
#endif
}

FORMULA float real_sum(real value)
{
    quad sum = quads_add(value);
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

/* Lane i takes lane from[i] of `low` followed by `high`. */
FORMULA real lanes_pick(real low, real high, ints from)
{
#ifdef __clang__
    real picked = {0};
    for (int i = 0; i < LANES; i++)
        picked[i] = from[i] < LANES ? low[from[i] % LANES] : high[from[i] % LANES];
    return picked;
#else
    return __builtin_shuffle(low, high, from);
#endif
}

/* Lane i takes lane i ^ pattern. */
FORMULA real lanes_exchanged(real value, int pattern)
{
    return lanes_pick(value, value, lane_indices() ^ pattern);
}

FORMULA float real_least(real value)
{
#pragma GCC unroll 4
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        value = real_min(value, lanes_exchanged(value, distance));
    return value[0];
}

/* To 3e-7 + 8e-8 |x|, relatively. It levels off beyond e^-80 and e^80. */
FORMULA real real_exp(real x)
{
    const float rounder =
        12582912.0f; /* 1.5 * 2^23: adding it leaves the integer in the low bits. */
    x = real_min(real_max(x, real_all(-80.0f)), real_all(80.0f));
    real shifted = x * 1.44269504f + rounder, twos = shifted - rounder;
    real f = x * 1.44269504f - twos, ff = f * f; /* A minimax fit of 2^f, in three short chains. */
    real series = (0.240222421f + f * 0.0555073374f) + ff * (0.00967151267f + f * 0.00132647268f);
    return (real)((uints)((1.0f + f * 0.693146978f) + ff * series) + ((uints)shifted << 23));
}

/* For positive, normal numbers. */
FORMULA real real_log(real x)
{
    const uint32_t root_half = 0x3f3504f3;
    ints twos = (ints)((uints)x - root_half) >> 23;
    real mantissa = (real)((uints)x - ((uints)twos << 23));
    real t = (mantissa - 1.0f) / (mantissa + 1.0f), tt = t * t;
    return real_from_ints(twos) * 0.693147181f +
           t * (2.0f + tt * (2.0f / 3 + tt * (2.0f / 5 + tt * (2.0f / 7))));
}

#if LANES < 16
/* To 0.2%. Before AVX-512, the processors' own estimates differ by vendor, which would change a
 * model's bytes. */
FORMULA real real_rough_rsqrt(real x)
{
    real guess = (real)(0x5f375a86u - ((uints)x >> 1));
    return guess * (1.5f - 0.5f * x * guess * guess);
}
#endif

/* Transposes four vectors within each quad. */
FORMULA void quads_transpose(real v[4])
{
    real low01 = quads_zip_low(v[0], v[1]), high01 = quads_zip_high(v[0], v[1]);
    real low23 = quads_zip_low(v[2], v[3]), high23 = quads_zip_high(v[2], v[3]);
    v[0] = quads_join_low(low01, low23);
    v[1] = quads_join_high(low01, low23);
    v[2] = quads_join_low(high01, high23);
    v[3] = quads_join_high(high01, high23);
}

/* In each quad, the sums of a, b, c and d. */
FORMULA real quads_sum4(real a, real b, real c, real d)
{
    real ab = quads_zip_low(a, b) + quads_zip_high(a, b);
    real cd = quads_zip_low(c, d) + quads_zip_high(c, d);
    return quads_join_low(ab, cd) + quads_join_high(ab, cd);
}

/* Stores quads_add of each, one after the other. */
FORMULA void quads_add_three(real a, real b, real c, void *to)
{
#if LANES == 16
    real ab = QUADS_FROM(a, b, 0, 1, 0, 1) + QUADS_FROM(a, b, 2, 3, 2, 3);
    c += QUADS_FROM(c, c, 2, 3, 0, 1);
    real sums = QUADS_FROM(ab, c, 0, 2, 0, 2) + QUADS_FROM(ab, c, 1, 3, 1, 3);
    memcpy(to, &sums, 2 * sizeof(quad));
    quad_store((quad *)to + 2, _mm512_extractf32x4_ps(sums, 2));
#else
    memcpy(to, (const quad[]){quads_add(a), quads_add(b), quads_add(c)}, 3 * sizeof(quad));
#endif
}

/* Quad q comes from, or goes to, `first` + q * stride_bytes. */
FORMULA real quads_load(const void *first, size_t stride_bytes)
{
    quad parts[QUADS];
    for (size_t q = 0; q < QUADS; q++)
        parts[q] = quad_load((const char *)first + q * stride_bytes);
    return real_from_quads(parts);
}

FORMULA void quads_store(void *first, size_t stride_bytes, real value)
{
    quad parts[QUADS];
    real_to_quads(value, parts);
    for (size_t q = 0; q < QUADS; q++)
        quad_store((char *)first + q * stride_bytes, parts[q]);
}

/* Moves four adjacent fields of LANES consecutive structs to one vector a field, and back. */
FORMULA void fields_load(const void *first, size_t struct_bytes, real fields[4])
{
    for (size_t i = 0; i < 4; i++)
        fields[i] = quads_load((const char *)first + i * struct_bytes, 4 * struct_bytes);
    quads_transpose(fields);
}

FORMULA void fields_store(void *first, size_t struct_bytes, real a, real b, real c, real d)
{
    real fields[4] = {a, b, c, d};
    quads_transpose(fields);
    for (size_t i = 0; i < 4; i++)
        quads_store((char *)first + i * struct_bytes, 4 * struct_bytes, fields[i]);
}
