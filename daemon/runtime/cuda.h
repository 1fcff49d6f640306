/* What kernels need of a CUDA device. It is C, and .cu files include it as it is.
 * Threads: inside an op on the stream, unless a function says otherwise. */
#pragma once

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "runtime/device.h"

/* A kernel as cudaLaunchKernel takes it. CUDA 12 accepts no typed pointer. */
#if CUDART_VERSION < 13000
#define CUDA_KERNEL(function) ((const void *)(function))
#else
#define CUDA_KERNEL(function) (function)
#endif

/* Also makes the stream's GPU this thread's current one. */
cudaStream_t stream_cuda(struct stream *stream);

/* Turns a failed call into an error that names the device and `what`, and clears CUDA's last
 * error. After an error that poisons the context, the device stays failed. */
MUST_CHECK bool cuda_check(struct stream *stream, cudaError_t status, const char *what,
                           struct error *err);

/* Follows every launch, CUB call, and copy that does not go through device.h. Checks it, remembers
 * it among those in flight, and in sync mode waits for it. The name is static text. */
MUST_CHECK bool cuda_launched(struct stream *stream, const char *kernel_name, struct error *err);

/* Zeroed, pinned host memory that cudaMemcpyAsync reads or fills without blocking. Both calls may
 * wait for the GPU, so keep them out of a steady step. Any thread; the second accepts NULL. */
MUST_CHECK bool cuda_host_alloc(struct stream *stream, size_t bytes, void **out, struct error *err);
void cuda_host_free(struct stream *stream, void *data);

#ifdef __cplusplus
}
#endif
