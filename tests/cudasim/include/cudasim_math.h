/* CUDA's intrinsics for numbers and bits. The fast ones are exact here. */
#pragma once

#include <limits>
#include <math.h>
#include <string.h>
#include <type_traits>

template <typename To, typename From> inline To cudasim_bits(From from)
{
    To to{};
    memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

/* A GPU clamps where the host's cast is undefined. */
template <typename To> inline To cudasim_saturate(double whole)
{
    using limits = std::numeric_limits<To>;
    return whole != whole ? 0 : To(fmin(fmax(whole, limits::min()), limits::max()));
}

/* glibc declares functions with these names and does not export them. */
#define __expf(x) expf(x)
#define __logf(x) logf(x)
#define __log2f(x) log2f(x)
#define __powf(x, y) powf(x, y)
#define __sinf(x) sinf(x)
#define __cosf(x) cosf(x)
#define __sincosf(x, sine, cosine) sincosf(x, sine, cosine)
#define rsqrtf(x) (1.0f / sqrtf(x))

inline float __fdividef(float a, float b) { return a / b; }
inline float __frcp_rn(float x) { return 1.0f / x; }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0.0f), 1.0f); }

inline int __float2int_rd(float x) { return cudasim_saturate<int>(floorf(x)); }
inline int __float2int_ru(float x) { return cudasim_saturate<int>(ceilf(x)); }
inline int __float2int_rn(float x) { return cudasim_saturate<int>(nearbyintf(x)); }
inline int __float2int_rz(float x) { return cudasim_saturate<int>(truncf(x)); }
inline unsigned __float2uint_rn(float x) { return cudasim_saturate<unsigned>(nearbyintf(x)); }
inline unsigned __float2uint_rz(float x) { return cudasim_saturate<unsigned>(truncf(x)); }
inline int __float_as_int(float x) { return cudasim_bits<int>(x); }
inline unsigned __float_as_uint(float x) { return cudasim_bits<unsigned>(x); }
inline float __int_as_float(int x) { return cudasim_bits<float>(x); }
inline float __uint_as_float(unsigned x) { return cudasim_bits<float>(x); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }

inline unsigned __brev(unsigned x)
{
    unsigned reversed = 0;
    for (int bit = 0; bit < 32; bit++)
        reversed |= (x >> bit & 1) << (31 - bit);
    return reversed;
}

template <typename A, typename B, typename C = decltype(A() + B())> inline C min(A a, B b)
{
    if constexpr (std::is_floating_point_v<C>)
        return fmin(C(a), C(b));
    return C(a) < C(b) ? C(a) : C(b);
}

template <typename A, typename B, typename C = decltype(A() + B())> inline C max(A a, B b)
{
    if constexpr (std::is_floating_point_v<C>)
        return fmax(C(a), C(b));
    return C(a) > C(b) ? C(a) : C(b);
}

template <typename T> inline T __ldg(const T *address) { return *address; }
