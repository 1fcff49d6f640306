/* Finds and starts GPUs, and says in a user's words why one cannot be used.
 * The CUDA runtime reads CUDA_VISIBLE_DEVICES itself, and numbers what is left from 0. */
#include <stdio.h>
#include <stdlib.h>

#include "runtime/cuda/gpu.h"
#include "runtime/cuda/probe.h"

/* The driver takes more as it loads kernels, and a desktop on the same GPU needs some too. */
enum { HEADROOM_BYTES = 256 << 20, HEADROOM_PERCENT = 2, OLDEST_CAPABILITY = 75 };

/* A generous guess at what the driver keeps for itself and for our context. */
enum { CONTEXT_BYTES = 768 << 20 };

static bool report_driver(int driver, struct error *err)
{
    return error_set(
        err, ERR_DEVICE,
        "the NVIDIA driver supports CUDA %d.%d, and this build uses CUDA %d.%d; update "
        "the driver, or build with a toolkit that it supports",
        driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
}

static int driver_version(void)
{
    int version = 0;
    return cudaDriverGetVersion(&version) == cudaSuccess ? version : 0;
}

/* A kernel that loads, or ranks that connect, at first use would do so while a collective pends,
 * and can deadlock with it. This comes before CUDA's first call, and before any job's threads. */
static void load_eagerly(void)
{
    static const char *const settings[][2] = {
        {"CUDA_MODULE_LOADING", "EAGER"},
        {"NCCL_RUNTIME_CONNECT", "0"},
        {"NCCL_RAS_ENABLE", "0"}}; /* It would listen on a port. */
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        setenv(settings[i][0], settings[i][1], false);
}

bool cuda_count_gpus(int *count, bool *unexpected, struct error *err)
{
    load_eagerly();
    *count = 0;
    *unexpected = false;
    cudaError_t status = cudaGetDeviceCount(count);
    if (status == cudaSuccess && *count > 0)
        return true;
    (void)cudaGetLastError();

    /* CUDA's own text blames the driver's version even when there is no driver. */
    int driver = driver_version();
    if (status == cudaErrorStubLibrary || (status == cudaErrorInsufficientDriver && !driver))
        return error_set(err, ERR_DEVICE, "no NVIDIA driver is installed");
    if (status == cudaSuccess || status == cudaErrorNoDevice) {
        const char *visible = getenv("CUDA_VISIBLE_DEVICES");
        return visible ? error_set(err, ERR_DEVICE,
                                   "CUDA_VISIBLE_DEVICES is '%s', which leaves no GPU", visible)
                       : error_set(err, ERR_DEVICE, "the NVIDIA driver finds no GPU");
    }
    *unexpected = true;
    if (status == cudaErrorInsufficientDriver)
        return report_driver(driver, err);
    return error_set(err, ERR_DEVICE,
                     "the NVIDIA driver does not start: %s (%s); see what nvidia-smi says",
                     cudaGetErrorString(status), cudaGetErrorName(status));
}

static bool check_number(int number, struct error *err)
{
    int count;
    bool unexpected;
    if (!cuda_count_gpus(&count, &unexpected, err))
        return false;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return number < count || error_set(err, ERR_DEVICE, "%s %d GPU%s, numbered from cuda:0",
                                       visible ? "CUDA_VISIBLE_DEVICES leaves" : "this machine has",
                                       count, count == 1 ? "" : "s");
}

static bool report_start(cudaError_t status, const struct cudaDeviceProp *gpu, struct error *err)
{
    (void)cudaGetLastError();
    int capability = 10 * gpu->major + gpu->minor;
    switch (status) {
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorUnsupportedPtxVersion: /* The driver is too old to compile the PTX. */
    case cudaErrorJitCompilerNotFound:
    case cudaErrorJitCompilationDisabled:
        if (capability < OLDEST_CAPABILITY)
            return error_set(err, ERR_DEVICE, "%s is sm_%d, and gtrain needs sm_%d or later",
                             gpu->name, capability, OLDEST_CAPABILITY);
        return error_set(err, ERR_DEVICE,
                         "this build has no code for %s (%s); run ./dev build -Dgpu_targets=sm_%d",
                         gpu->name, cudaGetErrorName(status), capability);
    case cudaErrorDevicesUnavailable:
        return error_set(err, ERR_DEVICE, "another program has exclusive use of it");
    case cudaErrorMemoryAllocation:
        return error_set(err, ERR_MEMORY,
                         "too little GPU or host memory is free to start it; nvidia-smi shows who "
                         "holds the GPU's");
    default:
        return error_set(err, ERR_DEVICE, "it does not start: %s (%s)", cudaGetErrorString(status),
                         cudaGetErrorName(status));
    }
}

static cudaError_t open_channels(struct gpu *gpu)
{
    cudaError_t status = cudaSetDevice(gpu->number);
    for (int role = 0; role < STREAM_ROLES && status == cudaSuccess; role++) {
        status = cudaStreamCreateWithFlags(&gpu->channels[role].stream, cudaStreamNonBlocking);
        if (status == cudaSuccess && role != STREAM_COLLECTIVE)
            status = staging_open(&gpu->channels[role]);
    }
    return status;
}

void gpu_stop(struct gpu *gpu)
{
    for (int role = 0; role < STREAM_ROLES && gpu->channels[role].stream; role++) {
        struct channel *channel = &gpu->channels[role];
        gpu_enter(gpu);
        (void)cudaStreamSynchronize(channel->stream);
        staging_close(channel);
        (void)cudaStreamDestroy(channel->stream);
        *channel = (struct channel){0};
    }
    (void)cudaGetLastError();
}

static bool start_alone(struct gpu *gpu, struct error *err)
{
    struct cudaDeviceProp properties = {0};
    cudaError_t status = cudaGetDeviceProperties(&properties, gpu->number);
    if (status == cudaSuccess)
        status = open_channels(gpu);
    if (status == cudaSuccess)
        status = probe_launch(gpu->channels[STREAM_COMPUTE].stream);
    if (status == cudaSuccess)
        status = cudaStreamSynchronize(gpu->channels[STREAM_COMPUTE].stream);
    if (status != cudaSuccess) {
        gpu_stop(gpu);
        return report_start(status, &properties, err);
    }
    gpu->started = true;
    return true;
}

bool gpu_start(struct gpu *gpu, struct error *err)
{
    if (gpu->started)
        return true;
    pthread_mutex_lock(&gpu->start_lock);
    bool ok = gpu->started;
    if (!ok && gpu_hold_collectives(gpu)) {
        ok = start_alone(gpu, err);
        gate_leave(gpu->gate);
    } else if (!ok) {
        error_format(err, ERR_DEVICE, "it cannot start: a collective does not end");
    }
    pthread_mutex_unlock(&gpu->start_lock);
    return ok;
}

static size_t less(size_t bytes, size_t taken) { return bytes - MIN(taken, bytes); }

size_t gpu_available_bytes(void *context)
{
    struct gpu *gpu = context;
    struct error full;
    size_t free_bytes, total_bytes;
    if (!gpu_start(gpu, &full))
        return 0;
    gpu_enter(gpu);
    if (cudaMemGetInfo(&free_bytes, &total_bytes) == cudaSuccess)
        return less(free_bytes, gpu->headroom_bytes);
    (void)cudaGetLastError();
    return 0;
}

bool gpu_discover(struct gpu *gpu, struct device_spec *spec, struct error *err)
{
    if (!check_number(gpu->number, err))
        return false;
    struct cudaDeviceProp properties = {0};
    cudaError_t status = cudaGetDeviceProperties(&properties, gpu->number);
    if (status != cudaSuccess)
        return report_start(status, &properties, err);
    gpu->headroom_bytes = MAX(HEADROOM_BYTES, properties.totalGlobalMem / 100 * HEADROOM_PERCENT);
    if (!gpu_start(gpu, err) && err->code != ERR_MEMORY)
        return false;

    /* Other programs may leave later, but an arena is taken now. */
    size_t most = gpu_available_bytes(gpu);
    size_t when_alone = less(properties.totalGlobalMem, CONTEXT_BYTES + gpu->headroom_bytes);
    if (spec->allocator != ALLOCATOR_RESERVE)
        most = MAX(most, when_alone);
    if (!most)
        return report_start(cudaErrorMemoryAllocation, &properties, err);
    snprintf(spec->model, sizeof spec->model, "%.127s", properties.name);
    if (!spec->limit_bytes || spec->limit_bytes > most)
        spec->limit_bytes = most;
    return true;
}
