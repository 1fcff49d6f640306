/* CUDA's vector types, with their alignments. */
#pragma once

#include "cuda_runtime_api.h"

#define CUDASIM_VECTORS(name, type)                                                                \
    struct alignas(2 * sizeof(type)) name##2 { type x, y; };                                       \
    struct alignas(sizeof(type) < 4 ? 4 * sizeof(type) : 16) name##4 { type x, y, z, w; };         \
    inline name##2 make_##name##2(type x, type y) { return {x, y}; }                               \
    inline name##4 make_##name##4(type x, type y, type z, type w) { return {x, y, z, w}; }

CUDASIM_VECTORS(uchar, unsigned char)
CUDASIM_VECTORS(short, short)
CUDASIM_VECTORS(ushort, unsigned short)
CUDASIM_VECTORS(int, int)
CUDASIM_VECTORS(uint, unsigned)
CUDASIM_VECTORS(ulonglong, unsigned long long)
CUDASIM_VECTORS(float, float)
CUDASIM_VECTORS(double, double)

struct int3 {
    int x, y, z;
};

struct float3 {
    float x, y, z;
};

inline int3 make_int3(int x, int y, int z) { return {x, y, z}; }
inline uint3 make_uint3(unsigned x, unsigned y, unsigned z) { return {x, y, z}; }
inline float3 make_float3(float x, float y, float z) { return {x, y, z}; }

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
