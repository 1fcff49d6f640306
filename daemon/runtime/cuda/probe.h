#pragma once

#include "runtime/cuda.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Launches an empty kernel, built for the same GPUs as all the others. */
cudaError_t probe_launch(cudaStream_t stream);

#ifdef __cplusplus
}
#endif
