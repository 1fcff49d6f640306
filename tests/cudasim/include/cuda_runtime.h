/* Stands in for the toolkit's header of this name, so that g++ compiles .cu files. */
#pragma once

#include <type_traits>

#include "cudasim_calls.h"
#include "cudasim_math.h"
#include "cudasim_threads.h"
#include "cudasim_vectors.h"

#define __CUDACC__ 1
#define __global__
#define __device__
#define __host__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __shared__ static /* Blocks run one at a time. */

/* Only kernels with one argument, and only through their typed pointer. */
template <typename Arguments>
cudaError_t cudaLaunchKernel(void (*kernel)(Arguments), dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream)
{
    static_assert(std::is_trivially_copyable_v<Arguments> && sizeof(Arguments) <= 4096);
    const struct cudasim_launch launch = {
        [](void (*erased)(), const void *copy) {
            reinterpret_cast<void (*)(Arguments)>(erased)(*static_cast<const Arguments *>(copy));
        },
        reinterpret_cast<void (*)()>(kernel),
        arguments[0],
        sizeof(Arguments),
        {grid.x, grid.y, grid.z},
        {block.x, block.y, block.z},
        shared_bytes,
    };
    return cudasim_launch(&launch, stream);
}
