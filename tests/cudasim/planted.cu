#include <cub/cub.cuh>
#include <cuda_runtime.h>

#include "tests/cudasim/planted.h"

static constexpr unsigned ALL = ~0u, LAST = PLANTED_THREADS - 1;

static __global__ void copy(planted_args a) { a.out[threadIdx.x + a.faulty] = a.in[threadIdx.x]; }

static __global__ void reverse(planted_args a)
{
    __shared__ unsigned items[PLANTED_THREADS];
    items[threadIdx.x] = a.in[threadIdx.x];
    if (!a.faulty)
        __syncthreads();
    a.out[threadIdx.x] = items[LAST - threadIdx.x];
}

static __global__ void two_rounds(planted_args a)
{
    __shared__ unsigned items[PLANTED_THREADS];
    unsigned item = a.in[threadIdx.x];
    for (int round = 0; round < 2; round++) {
        items[threadIdx.x] = item;
        __syncthreads();
        item = items[LAST - threadIdx.x];
        if (!a.faulty)
            __syncthreads();
    }
    a.out[threadIdx.x] = item;
}

static __global__ void swap_pairs(planted_args a)
{
    __shared__ unsigned items[PLANTED_THREADS];
    items[threadIdx.x] = 0;
    __syncthreads();
    items[threadIdx.x] = a.in[threadIdx.x];
    if (!a.faulty)
        __syncwarp();
    a.out[threadIdx.x] = items[threadIdx.x ^ 1];
}

static __device__ unsigned sum_lanes(unsigned mask, unsigned value, int width)
{
    for (int distance = width / 2; distance; distance /= 2)
        value += __shfl_xor_sync(mask, value, distance);
    return value;
}

static __global__ void half_sums(planted_args a)
{
    unsigned sum = 0;
    if (threadIdx.x % 32 < 16)
        sum = sum_lanes(a.faulty ? ALL : 0xffff, a.in[threadIdx.x], 16);
    __syncthreads();
    a.out[threadIdx.x] = sum;
}

static __global__ void warp_sums(planted_args a)
{
    a.out[threadIdx.x] = sum_lanes(a.faulty ? ALL >> 1 : ALL, a.in[threadIdx.x], 32);
}

static __global__ void first_lane(planted_args a)
{
    unsigned item = a.in[threadIdx.x];
    if (threadIdx.x % 32 >= 16)
        item = __shfl_sync(0xffff0000, item, a.faulty ? 0 : 16);
    a.out[threadIdx.x] = item;
}

static __global__ void count_odd(planted_args a)
{
    if (a.faulty && threadIdx.x % 2)
        __syncthreads();
    a.out[threadIdx.x] = __syncthreads_count(a.in[threadIdx.x] % 2);
}

static __global__ void vectors(planted_args a)
{
    if (threadIdx.x < PLANTED_THREADS / 4)
        reinterpret_cast<uint4 *>(a.out)[threadIdx.x] =
            reinterpret_cast<const uint4 *>(a.in + a.faulty)[threadIdx.x];
}

static __global__ void warp_mix(planted_args a)
{
    __shared__ unsigned total;
    unsigned lane = threadIdx.x % 32, item = a.in[threadIdx.x], *out = a.out + threadIdx.x;
    if (threadIdx.x == 0)
        total = 0;
    *out = 0;
    if (__syncthreads_and(item < 1000) && lane >= 16)
        return;
    atomicAdd(&total, 1);
    __syncthreads();
    unsigned up = __shfl_up_sync(ALL, item, 1, 8), down = __shfl_down_sync(ALL, item, 2, 8);
    unsigned votes = __popc(__ballot_sync(ALL, lane % 4 == 0)) + __all_sync(ALL, lane < 16) +
                     __any_sync(ALL, lane > 15) + __popc(__match_any_sync(ALL, lane / 2));
    atomicMax(out, up | down << 8 | votes << 16 | total << 24);
}

cudaError_t planted_launch(planted_kernel kernel, planted_args args, uint3 grid, uint3 block,
                           cudaStream_t stream)
{
    void (*const kernels[])(planted_args) = {copy,      reverse,   two_rounds, swap_pairs,
                                             half_sums, warp_sums, first_lane, count_odd,
                                             vectors,   warp_mix};
    void *arguments[] = {&args};
    return cudaLaunchKernel(kernels[kernel], dim3(grid.x, grid.y, grid.z),
                            dim3(block.x, block.y, block.z), arguments, 0, stream);
}

cudaError_t planted_sort(planted_cub_args a, cudaStream_t stream)
{
    return cub::DeviceRadixSort::SortPairs(a.scratch, *a.scratch_bytes, a.keys[0], a.keys[1],
                                           a.values[0], a.values[1], a.count, a.begin_bit,
                                           a.end_bit, stream);
}

cudaError_t planted_scan(planted_cub_args a, bool inclusive, cudaStream_t stream)
{
    return inclusive ? cub::DeviceScan::InclusiveSum(a.scratch, *a.scratch_bytes, a.keys[0],
                                                     a.keys[1], a.count, stream)
                     : cub::DeviceScan::ExclusiveSum(a.scratch, *a.scratch_bytes, a.keys[0],
                                                     a.keys[1], a.count, stream);
}
