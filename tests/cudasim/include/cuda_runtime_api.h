/* Stands in for the toolkit's header of this name, with the part that gtrain uses. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#define CUDASIM_DEFAULT(value) = value
#else
#define CUDASIM_DEFAULT(value)
#endif

#define CUDART_VERSION 13000

#define CUDASIM_ERRORS(X)                                                                          \
    X(cudaSuccess, 0, "no error")                                                                  \
    X(cudaErrorInvalidValue, 1, "invalid argument")                                                \
    X(cudaErrorMemoryAllocation, 2, "out of memory")                                               \
    X(cudaErrorInvalidConfiguration, 9, "invalid launch shape")                                    \
    X(cudaErrorStubLibrary, 34, "the driver is a stub")                                            \
    X(cudaErrorInsufficientDriver, 35, "the driver is too old")                                    \
    X(cudaErrorDevicesUnavailable, 46, "the device is busy")                                       \
    X(cudaErrorInvalidDeviceFunction, 98, "invalid kernel")                                        \
    X(cudaErrorNoDevice, 100, "no device")                                                         \
    X(cudaErrorInvalidDevice, 101, "invalid device number")                                        \
    X(cudaErrorNoKernelImageForDevice, 209, "no code for this device")                             \
    X(cudaErrorECCUncorrectable, 214, "memory is corrupt")                                         \
    X(cudaErrorJitCompilerNotFound, 221, "no PTX compiler")                                        \
    X(cudaErrorUnsupportedPtxVersion, 222, "the PTX is too new")                                   \
    X(cudaErrorJitCompilationDisabled, 223, "the PTX compiler is off")                             \
    X(cudaErrorInvalidResourceHandle, 400, "invalid stream or event")                              \
    X(cudaErrorNotReady, 600, "not ready")                                                         \
    X(cudaErrorIllegalAddress, 700, "illegal memory access")                                       \
    X(cudaErrorLaunchOutOfResources, 701, "too many registers")                                    \
    X(cudaErrorMisalignedAddress, 716, "misaligned address")                                       \
    X(cudaErrorLaunchFailure, 719, "a kernel failed")                                              \
    X(cudaErrorSystemDriverMismatch, 803, "the driver's parts do not match")                       \
    X(cudaErrorUnknown, 999, "unknown error")

#define CUDASIM_ENUMERATOR(name, number, text) name = (number),
typedef enum cudaError { CUDASIM_ERRORS(CUDASIM_ENUMERATOR) } cudaError_t;

enum cudaMemcpyKind {
    cudaMemcpyHostToDevice = 1,
    cudaMemcpyDeviceToHost,
    cudaMemcpyDeviceToDevice,
    cudaMemcpyDefault,
};

enum { cudaStreamNonBlocking = 1, cudaEventBlockingSync = 1, cudaEventDisableTiming = 2 };
enum { cudaHostAllocDefault, cudaHostAllocPortable, cudaHostAllocMapped };

typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;

typedef struct uint3 {
    unsigned x, y, z;
} uint3;

struct cudaDeviceProp {
    char name[256];
    int major, minor;
    size_t totalGlobalMem;
};

const char *cudaGetErrorName(cudaError_t status);
const char *cudaGetErrorString(cudaError_t status);
cudaError_t cudaGetLastError(void);

cudaError_t cudaDriverGetVersion(int *version);
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device);
cudaError_t cudaSetDevice(int device);

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes);
cudaError_t cudaMalloc(void **out, size_t bytes);
cudaError_t cudaFree(void *data);
cudaError_t cudaHostAlloc(void **out, size_t bytes, unsigned flags);
cudaError_t cudaFreeHost(void *data);
cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *out, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamQuery(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event,
                                unsigned flags CUDASIM_DEFAULT(0));

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *out, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventQuery(cudaEvent_t event);
cudaError_t cudaEventSynchronize(cudaEvent_t event);

#ifdef __cplusplus
}
#endif
