/* CUDA's barriers, warp operations and atomics. */
#pragma once

#include "cudasim_calls.h"
#include "cudasim_math.h"

#define threadIdx (cudasim_thread_index())
#define blockIdx (cudasim_block_index())
#define blockDim (cudasim_block_size())
#define gridDim (cudasim_grid_size())
constexpr int warpSize = 32;

inline void __syncthreads(int line = __builtin_LINE()) { cudasim_barrier(false, line); }

inline int __syncthreads_count(int agrees, int line = __builtin_LINE())
{
    return cudasim_barrier(agrees, line).agreed;
}

inline int __syncthreads_and(int agrees, int line = __builtin_LINE())
{
    return cudasim_barrier(!agrees, line).agreed == 0;
}

inline void __syncwarp(unsigned mask = ~0u) { cudasim_warp(CUDASIM_SYNC, mask, 0, 0); }

inline unsigned __ballot_sync(unsigned mask, int agrees)
{
    return unsigned(cudasim_warp(CUDASIM_BALLOT, mask, agrees != 0, 0));
}

inline int __any_sync(unsigned mask, int agrees) { return __ballot_sync(mask, agrees) != 0; }
inline int __all_sync(unsigned mask, int agrees) { return __ballot_sync(mask, !agrees) == 0; }

template <typename T> inline unsigned __match_any_sync(unsigned mask, T value)
{
    return unsigned(cudasim_warp(CUDASIM_MATCH, mask, cudasim_bits<uint64_t>(value), 0));
}

template <typename T> inline T __shfl_sync(unsigned mask, T value, int lane, int width = warpSize)
{
    static_assert(std::is_arithmetic_v<T>);
    int source = (cudasim_lane() & -width) | (lane & (width - 1));
    return cudasim_bits<T>(
        cudasim_warp(CUDASIM_SHUFFLE, mask, cudasim_bits<uint64_t>(value), source));
}

template <typename T>
inline T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize)
{
    unsigned lane = cudasim_lane() & (width - 1);
    return __shfl_sync(mask, value, lane >= delta ? lane - delta : lane, width);
}

template <typename T>
inline T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize)
{
    unsigned lane = cudasim_lane() & (width - 1);
    return __shfl_sync(mask, value, lane + delta < unsigned(width) ? lane + delta : lane, width);
}

/* A lane may read an earlier group of `width` lanes, but not a later one. */
template <typename T>
inline T __shfl_xor_sync(unsigned mask, T value, int flipped, int width = warpSize)
{
    int lane = cudasim_lane(), source = lane ^ flipped;
    return __shfl_sync(mask, value, source > (lane | (width - 1)) ? lane : source);
}

/* Threads switch only at barriers and warp operations, so a plain update is atomic. */
#define CUDASIM_ATOMIC(name, result)                                                               \
    template <typename T>                                                                          \
    __attribute__((no_sanitize("thread"), noinline)) T name(T *address,                            \
                                                            std::common_type_t<T> value)           \
    {                                                                                              \
        cudasim_atomic(address, sizeof(T));                                                        \
        T old = *address;                                                                          \
        *address = (result);                                                                       \
        return old;                                                                                \
    }

CUDASIM_ATOMIC(atomicAdd, old + value)
CUDASIM_ATOMIC(atomicSub, old - value)
CUDASIM_ATOMIC(atomicMax, value > old ? value : old)
