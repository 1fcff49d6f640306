/* The simulated driver and its devices, errors and faults. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "sim.h"

struct sim sim;
extern char __executable_start[];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int current_device;
static _Thread_local cudaError_t last_error;

static long number_or(const char *text, long otherwise)
{
    return text ? strtol(text, NULL, 10) : otherwise;
}

__attribute__((constructor)) static void sim_open(void)
{
    sim.machine = (struct cudasim_machine){
        .device_count = (int)number_or(getenv("CUDASIM_DEVICES"), 1),
        .driver_version = (int)number_or(getenv("CUDASIM_DRIVER"), CUDART_VERSION),
        .capability = 90,
        .memory_bytes = (size_t)2 << 30,
    };
    static const char *const points[CUDASIM_POINTS] = {
        [CUDASIM_LAUNCH] = "launch:",
        [CUDASIM_KERNEL] = "kernel:",
        [CUDASIM_COPY] = "copy:",
        [CUDASIM_MALLOC] = "malloc:",
        [CUDASIM_HOST_ALLOC] = "host_alloc:",
        [CUDASIM_NCCL_ERROR] = "nccl_error:",
        [CUDASIM_NCCL_STALL] = "nccl_stall:",
    };
    const char *wanted = getenv("CUDASIM_FAIL");
    for (size_t i = 0; wanted && i < COUNT_OF(points); i++)
        if (strncmp(wanted, points[i], strlen(points[i])) == 0)
            sim.injections[i] = (struct injection){number_or(strchr(wanted, ':') + 1, 0),
                                                   number_or(strrchr(wanted, ':') + 1, 0)};
    memory_open();
}

void sim_lock(void) { pthread_mutex_lock(&lock); }

cudaError_t sim_unlock(cudaError_t status)
{
    pthread_mutex_unlock(&lock);
    if (status != cudaSuccess)
        last_error = status;
    return status;
}

void *sim_calloc(size_t bytes)
{
    void *data;
    if (posix_memalign(&data, 64, MAX(bytes, 1)) != 0)
        abort();
    return memset(data, 0, bytes);
}

void *sim_map(size_t bytes, int protection)
{
    void *data = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (data == MAP_FAILED) {
        perror("cudasim: mmap");
        abort();
    }
    return data;
}

/* Reads CUDA_VISIBLE_DEVICES as a list of numbers, up to its first bad entry. */
static int visible_count(void)
{
    int present = MIN(sim.machine.device_count, SIM_DEVICES), count = 0;
    const char *at = getenv("CUDA_VISIBLE_DEVICES");
    if (!at)
        return present;
    for (char *end; count < present; at = end + (*end == ','), count++) {
        long number = strtol(at, &end, 10);
        if (end == at || number < 0 || number >= present)
            break;
    }
    return count;
}

static cudaError_t driver_status(void)
{
    if (sim.machine.driver_version / 1000 < CUDART_VERSION / 1000)
        return cudaErrorInsufficientDriver;
    return visible_count() ? cudaSuccess : cudaErrorNoDevice;
}

static cudaError_t number_status(int device)
{
    if (driver_status() != cudaSuccess)
        return driver_status();
    return device >= 0 && device < visible_count() ? cudaSuccess : cudaErrorInvalidDevice;
}

int sim_current_device(void) { return current_device; }

cudaError_t sim_status(void)
{
    cudaError_t status = driver_status();
    return status != cudaSuccess ? status : sim.poison[current_device];
}

cudaError_t sim_injected(enum cudasim_point point)
{
    struct injection *injection = &sim.injections[point];
    cudaError_t status = injection->status;
    if (injection->spared-- > 0)
        return cudaSuccess;
    injection->status = cudaSuccess;
    return status;
}

void sim_fault(cudaError_t status, const char *format, ...)
{
    char text[256], place[160] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (sim_thread) {
        uint3 block = cudasim_block_index();
        snprintf(place, sizeof place, ", in thread %u of block (%u, %u, %u); addr2line -Cfie %#tx",
                 sim_thread->now.thread, block.x, block.y, block.z,
                 (const char *)sim_thread->code - 1 - __executable_start);
    }
    fprintf(stderr, "cudasim: %s%s\n", text, place);
    if (!sim.fault[0])
        snprintf(sim.fault, sizeof sim.fault, "%s%s", text, place);
    sim.poison[sim.running ? sim.running->device : current_device] = status;
    if (sim_thread)
        threads_abandon();
}

void cudasim_restart(struct cudasim_machine machine)
{
    sim_lock();
    sim = (struct sim){.machine = machine, .counts.live_objects = sim.counts.live_objects};
    current_device = 0;
    last_error = sim_unlock(cudaSuccess);
}

void cudasim_inject(enum cudasim_point point, long spared, cudaError_t status)
{
    sim_lock();
    sim.injections[point] = (struct injection){spared, status};
    sim_unlock(cudaSuccess);
}

const char *cudasim_fault(void) { return sim.fault; }

struct cudasim_counts cudasim_counts(void)
{
    sim_lock();
    struct cudasim_counts counts = sim.counts;
    sim_unlock(cudaSuccess);
    return counts;
}

#define NAME_CASE(name, number, text)                                                              \
    case name:                                                                                     \
        return #name;
#define TEXT_CASE(name, number, text)                                                              \
    case name:                                                                                     \
        return text;

const char *cudaGetErrorName(cudaError_t status)
{
    switch (status) {
        CUDASIM_ERRORS(NAME_CASE)
    }
    return "unknown code";
}

const char *cudaGetErrorString(cudaError_t status)
{
    switch (status) {
        CUDASIM_ERRORS(TEXT_CASE)
    }
    return "unknown code";
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t status = last_error;
    last_error = cudaSuccess;
    return status;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    sim_lock();
    *version = sim.machine.driver_version;
    return sim_unlock(cudaSuccess);
}

cudaError_t cudaGetDeviceCount(int *count)
{
    sim_lock();
    if (driver_status() == cudaSuccess)
        *count = visible_count();
    return sim_unlock(driver_status());
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    sim_lock();
    *properties = (struct cudaDeviceProp){"Simulated GPU", sim.machine.capability / 10,
                                          sim.machine.capability % 10, sim.machine.memory_bytes};
    return sim_unlock(number_status(device));
}

cudaError_t cudaSetDevice(int device)
{
    sim_lock();
    if (number_status(device) == cudaSuccess)
        current_device = device;
    return sim_unlock(number_status(device));
}
