/* The operations that vector syntax lacks, for 64-bit Arm; simd_avx2.h describes them. */
#pragma once

#include <arm_neon.h>

#define LANES 4
#include "splat/kernels/cpu/simd_types.h"

FORMULA real real_min(real a, real b) { return vminnmq_f32(a, b); }
FORMULA real real_max(real a, real b) { return vmaxnmq_f32(a, b); }
FORMULA real real_sqrt(real a) { return vsqrtq_f32(a); }
FORMULA real real_fma(real a, real b, real c) { return vfmaq_f32(c, a, b); }
FORMULA real real_fnma(real a, real b, real c) { return vfmsq_f32(c, a, b); }
FORMULA real real_rough_divide(real a, real b) { return a / b; }
FORMULA real real_rough_sqrt(real a) { return real_sqrt(a); }
FORMULA unsigned mask_bits(mask m) { return (unsigned)vaddvq_s32(m >> 31 & (ints){1, 2, 4, 8}); }

FORMULA real real_min_if_at_least(real a, real b, real test, real limit)
{
    return (real)((uint32x4_t)vminnmq_f32(a, b) & vcgeq_f32(test, limit));
}

FORMULA real real_from_bytes(const uint8_t *bytes)
{
    return vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vld1_u8(bytes)))));
}

FORMULA real quads_zip_low(real a, real b) { return vzip1q_f32(a, b); }
FORMULA real quads_zip_high(real a, real b) { return vzip2q_f32(a, b); }
FORMULA real quads_join_low(real a, real b) { return (real){a[0], a[1], b[0], b[1]}; }
FORMULA real quads_join_high(real a, real b) { return (real){a[2], a[3], b[2], b[3]}; }
FORMULA real real_from_quads(const quad parts[1]) { return parts[0]; }
FORMULA void real_to_quads(real a, quad parts[1]) { parts[0] = a; }
FORMULA quad quads_add(real a) { return a; }
