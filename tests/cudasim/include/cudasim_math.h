/* CUDA's intrinsics for numbers and bits. The fast ones are exact here. */
#pragma once

#include <math.h>
#include <string.h>
#include <type_traits>

template <typename To, typename From> inline To cudasim_bits(From from)
{
    To to{};
    memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

#define rsqrtf(x) (1.0f / sqrtf(x))

inline float __fdividef(float a, float b) { return a / b; }
inline unsigned __float_as_uint(float x) { return cudasim_bits<unsigned>(x); }
inline float __uint_as_float(unsigned x) { return cudasim_bits<float>(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }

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
