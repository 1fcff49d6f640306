/* The cuda:N backend, and what runtime/cuda.h promises to kernels. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/cuda/gpu.h"
#include "runtime/device_internal.h"

struct event {
    cudaEvent_t handle;
    enum stream_role role;           /* Set by the first record; an event keeps to one stream. */
    _Atomic uint64_t launched_count; /* On that stream, before the latest record. */
};

static void gpu_close(void *context)
{
    struct gpu *gpu = context;
    gpu_stop(gpu);
    struct gpu *before = gpu;
    while (before->next != gpu)
        before = before->next;
    before->next = gpu->next;
    gate_close(gpu->gate);
    pthread_mutex_destroy(&gpu->lock);
    pthread_mutex_destroy(&gpu->start_lock);
    free(gpu);
}

static void gpu_bind_thread(void *context) { gpu_enter(context); }

static void *gpu_raw_alloc(void *context, size_t bytes)
{
    struct gpu *gpu = context;
    void *data;
    if (gpu_available_bytes(gpu) < bytes || !gpu_hold_collectives(gpu))
        return NULL;
    cudaError_t status = cudaMalloc(&data, bytes);
    gate_leave(gpu->gate);
    (void)cudaGetLastError();
    return status == cudaSuccess ? data : NULL;
}

static void gpu_raw_free(void *context, void *data, size_t bytes)
{
    (void)bytes;
    struct gpu *gpu = context;
    if (!gpu_hold_collectives(gpu))
        return;
    if (cudaFree(data) != cudaSuccess)
        (void)cudaGetLastError(); /* The context is poisoned, which the next op reports. */
    gate_leave(gpu->gate);
}

static bool gpu_copy(void *context, enum stream_role role, void *to, const void *from, size_t bytes,
                     struct error *err)
{
    struct gpu *gpu = context;
    gpu_enter(gpu);
    cudaError_t status =
        cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, gpu->channels[role].stream);
    return gpu_check(gpu, status, "copy", 0, err);
}

static bool gpu_zero(void *context, enum stream_role role, void *to, size_t bytes,
                     struct error *err)
{
    struct gpu *gpu = context;
    gpu_enter(gpu);
    return gpu_check(gpu, cudaMemsetAsync(to, 0, bytes, gpu->channels[role].stream), "zero", 0,
                     err);
}

static bool event_make(struct gpu *gpu, struct event *event, struct error *err)
{
    if (!gpu_start(gpu, err))
        return false;
    gpu_enter(gpu);
    cudaError_t status = cudaEventCreateWithFlags(&event->handle, cudaEventDisableTiming);
    return gpu_check(gpu, status, "making an event", 0, err);
}

/* On a GPU that has not started, the event's first record makes it. */
static bool event_open(void *context, void **out, struct error *err)
{
    struct event *event = calloc(1, sizeof *event);
    if (!event)
        return error_set(err, ERR_MEMORY, "no memory for an event");
    struct gpu *gpu = context;
    if (gpu->started && !event_make(gpu, event, err)) {
        free(event);
        return false;
    }
    *out = event;
    return true;
}

static void event_close(void *context, void *opened)
{
    struct event *event = opened;
    gpu_enter(context);
    if (event->handle)
        (void)cudaEventDestroy(event->handle);
    free(event);
}

static bool event_record(void *context, void *opened, enum stream_role role, struct error *err)
{
    struct gpu *gpu = context;
    struct event *event = opened;
    if (!event->handle && !event_make(gpu, event, err))
        return false;
    uint64_t count = gpu_launched_count(gpu, role);
    gpu_enter(gpu);
    cudaError_t status = cudaEventRecord(event->handle, gpu->channels[role].stream);
    if (!gpu_check_order(gpu, status, "recording an event", err))
        return false;
    if (count && !event->launched_count)
        event->role = role;
    event->launched_count = count;
    return true;
}

/* `count` was read before CUDA was asked, as another thread may record the event again. */
static void event_note_ended(struct gpu *gpu, const struct event *event, uint64_t count)
{
    if (count)
        gpu_note_ended(gpu, event->role, count);
    staging_deliver(gpu);
}

static bool event_has_ended(void *context, void *opened)
{
    struct event *event = opened;
    uint64_t count = event->launched_count;
    struct error failure;
    gpu_enter(context);
    if (!event_is_complete(event->handle))
        return false;
    event_note_ended(context, event, count);
    return gpu_check_service(context, &failure); /* Else its downloads were dropped. */
}

static bool event_follow(void *context, void *opened, enum stream_role role, struct error *err)
{
    struct gpu *gpu = context;
    const struct event *event = opened;
    gpu_enter(gpu);
    cudaError_t status = cudaStreamWaitEvent(gpu->channels[role].stream, event->handle, 0);
    return gpu_check(gpu, status, "following another stream", 0, err);
}

static bool event_synchronize(void *context, void *opened, struct error *err)
{
    struct event *event = opened;
    uint64_t count = event->launched_count;
    gpu_enter(context);
    if (!gpu_check_order(context, cudaEventSynchronize(event->handle), "waiting", err))
        return false;
    event_note_ended(context, event, count);
    return gpu_check_service(context, err);
}

static const struct backend_events gpu_events = {
    .open = event_open,
    .close = event_close,
    .record = event_record,
    .has_ended = event_has_ended,
    .follow = event_follow,
    .synchronize = event_synchronize,
};

static void *gpu_native_stream(struct stream *stream) { return stream_cuda(stream); }

static bool gpu_check_native(struct stream *stream, int status, const char *what, struct error *err)
{
    return cuda_check(stream, (cudaError_t)status, what, err);
}

static const struct backend gpu_backend = {
    .type = DEVICE_CUDA,
    .close = gpu_close,
    .bind_thread = gpu_bind_thread,
    .raw_alloc = gpu_raw_alloc,
    .raw_free = gpu_raw_free,
    .raw_available = gpu_available_bytes,
    .upload = staging_upload,
    .download = staging_download,
    .copy = gpu_copy,
    .zero = gpu_zero,
    .issued = gpu_issued,
    .check = gpu_check_service,
    .native_stream = gpu_native_stream,
    .check_native = gpu_check_native,
    .events = &gpu_events,
};

bool cuda_backend_open(struct device_spec *spec, int number, const struct device_list *list,
                       struct error *err)
{
    struct gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu)
        return error_set(err, ERR_MEMORY, "no memory for a device");
    gpu->number = number;
    gpu->next = gpu;
    pthread_mutex_init(&gpu->lock, NULL);
    pthread_mutex_init(&gpu->start_lock, NULL);
    for (size_t i = 0; i < list->count && gpu->next == gpu; i++) {
        if (list->devices[i]->spec.backend == &gpu_backend) {
            struct gpu *other = list->devices[i]->spec.context;
            gpu->next = other->next;
            other->next = gpu;
        }
    }
    gpu->gate = gpu->next == gpu ? gate_open() : gate_share(gpu->next->gate);
    if (!(gpu->gate ? gpu_discover(gpu, spec, err)
                    : error_set(err, ERR_MEMORY, "no memory for a device"))) {
        gpu_close(gpu);
        return false;
    }
    spec->backend = &gpu_backend;
    spec->context = gpu;
    return true;
}

static struct gpu *gpu_of(const struct stream *stream)
{
    assert(stream->device->backend == &gpu_backend);
    return stream->device->context;
}

cudaStream_t stream_cuda(struct stream *stream)
{
    gpu_enter(gpu_of(stream));
    return gpu_of(stream)->channels[stream->role].stream;
}

bool cuda_check(struct stream *stream, cudaError_t status, const char *what, struct error *err)
{
    return status == cudaSuccess ||
           gpu_check(gpu_of(stream), status, what, stream->terms.step, err);
}

bool cuda_launched(struct stream *stream, const char *kernel_name, struct error *err)
{
    return stream_issued(stream, kernel_name, err);
}

bool cuda_host_alloc(struct stream *stream, size_t bytes, void **out, struct error *err)
{
    struct gpu *gpu = gpu_of(stream);
    void *data;
    if (!gpu_hold_collectives(gpu))
        return error_set(err, ERR_DEVICE, "cannot pin host memory: a collective does not end");
    cudaError_t status = cudaHostAlloc(&data, MAX(bytes, 1), cudaHostAllocPortable);
    gate_leave(gpu->gate);
    if (!gpu_check(gpu, status, "pinning host memory", 0, err))
        return false;
    *out = memset(data, 0, bytes);
    return true;
}

void cuda_host_free(struct stream *stream, void *data)
{
    if (!data)
        return;
    (void)cudaStreamSynchronize(stream_cuda(stream)); /* A copy may still be filling it. */
    if (gpu_hold_collectives(gpu_of(stream))) {
        (void)cudaFreeHost(data);
        gate_leave(gpu_of(stream)->gate);
    }
    (void)cudaGetLastError();
}
