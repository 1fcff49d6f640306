#include <cuda_runtime.h>

#include "runtime/cuda/probe.h"

static __global__ void probe(int) {}

cudaError_t probe_launch(cudaStream_t stream)
{
    int unused = 0;
    void *arguments[] = {&unused};
    return cudaLaunchKernel(CUDA_KERNEL(probe), dim3(1), dim3(1), arguments, 0, stream);
}
