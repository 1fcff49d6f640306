#include <cuda_runtime.h>

#include "needles.h"

enum { BLOCK_THREADS = 128 };

static __global__ void penalise(needle_penalty penalty)
{
    size_t gaussian = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (gaussian < penalty.gaussians.count)
        needle_add_gradient(&penalty, gaussian);
}

int needles_launch(const needle_penalty *penalty, void *cuda_stream)
{
    void *arguments[] = {const_cast<needle_penalty *>(penalty)};
    dim3 grid((unsigned)(penalty->gaussians.count / BLOCK_THREADS + 1));
    return cudaLaunchKernel(penalise, grid, dim3(BLOCK_THREADS), arguments, 0,
                            static_cast<cudaStream_t>(cuda_stream));
}
