/* Turns CUDA's codes into errors. A kernel's fault surfaces in some later call, on any thread, so
 * each stream keeps a trail of the launches that are not yet known to have ended. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runtime/cuda/gpu.h"

struct suspects {
    const char *names[TRAIL_LENGTH]; /* Each once, oldest first. */
    size_t count;
    int64_t first_step, last_step;
};

bool event_is_complete(cudaEvent_t event)
{
    if (cudaEventQuery(event) == cudaSuccess)
        return true;
    (void)cudaGetLastError(); /* Or the next launch would get the blame. */
    return false;
}

/* A poisoned context fails every later call, which also covers codes newer than this file. */
static bool is_poisoned(const struct gpu *gpu, cudaError_t status)
{
    cudaError_t now = cudaStreamQuery(gpu->channels[STREAM_COMPUTE].stream);
    return (now != cudaSuccess && now != cudaErrorNotReady) ||
           status == cudaErrorECCUncorrectable || status == cudaErrorUnknown;
}

static void suspects_add(struct suspects *suspects, struct launch launch)
{
    if (launch.step && (!suspects->first_step || launch.step < suspects->first_step))
        suspects->first_step = launch.step;
    suspects->last_step = MAX(suspects->last_step, launch.step);
    for (size_t i = 0; i < suspects->count; i++)
        if (strcmp(suspects->names[i], launch.name) == 0)
            return;
    if (suspects->count < COUNT_OF(suspects->names))
        suspects->names[suspects->count++] = launch.name;
}

static struct suspects find_suspects(const struct gpu *gpu)
{
    struct suspects suspects = {0};
    for (int role = 0; role < STREAM_ROLES; role++) {
        const struct channel *channel = &gpu->channels[role];
        uint64_t count = MIN(channel->launched_count - channel->ended_count, TRAIL_LENGTH);
        for (uint64_t i = channel->launched_count - count; i < channel->launched_count; i++)
            suspects_add(&suspects, channel->trail[i % TRAIL_LENGTH]);
    }
    return suspects;
}

static void describe(const struct gpu *gpu, cudaError_t status, const struct suspects *suspects,
                     struct error *err)
{
    char steps[64] = "", names[280] = "";
    if (suspects->first_step != suspects->last_step)
        snprintf(steps, sizeof steps, " in steps %" PRId64 " to %" PRId64, suspects->first_step,
                 suspects->last_step);
    else if (suspects->last_step)
        snprintf(steps, sizeof steps, " at step %" PRId64, suspects->last_step);
    enum error_code code = status == cudaErrorMemoryAllocation ? ERR_MEMORY : ERR_DEVICE;
    if (suspects->count == 1) {
        error_format(err, code, "%s failed%s on cuda:%d: %s (%s)", suspects->names[0], steps,
                     gpu->number, cudaGetErrorString(status), cudaGetErrorName(status));
        return;
    }
    size_t used = 0;
    for (size_t i = 0; i < suspects->count && used < sizeof names; i++)
        used += (size_t)snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "",
                                 suspects->names[i]);
    error_format(err, code, "cuda:%d failed%s: %s (%s); --sync tells which of these did it: %s%s",
                 gpu->number, steps, cudaGetErrorString(status), cudaGetErrorName(status), names,
                 used < sizeof names ? "" : "...");
}

/* The first report stands for all that follow, which know less. */
static bool report_poisoning(struct gpu *gpu, cudaError_t status, struct launch noticed_by,
                             struct error *err)
{
    (void)cudaGetLastError();
    pthread_mutex_lock(&gpu->lock);
    if (!gpu->poisoned) {
        struct suspects suspects = find_suspects(gpu);
        if (!suspects.count)
            suspects_add(&suspects, noticed_by);
        describe(gpu, status, &suspects, &gpu->failure);
        gpu->poisoned = true;
    }
    error_format(err, ERR_DEVICE, "%s", gpu->failure.text);
    pthread_mutex_unlock(&gpu->lock);
    return false;
}

bool gpu_check(struct gpu *gpu, cudaError_t status, const char *what, int64_t step,
               struct error *err)
{
    if (status == cudaSuccess)
        return true;
    gpu_enter(gpu);
    struct launch call = {what, step};
    if (is_poisoned(gpu, status))
        return report_poisoning(gpu, status, call, err);
    (void)cudaGetLastError();
    struct suspects suspects = {0};
    suspects_add(&suspects, call);
    describe(gpu, status, &suspects, err);
    return false;
}

bool gpu_check_order(struct gpu *gpu, cudaError_t status, const char *what, struct error *err)
{
    return status == cudaSuccess || report_poisoning(gpu, status, (struct launch){what, 0}, err);
}

bool gpu_check_service(void *context, struct error *err)
{
    struct gpu *gpu = context;
    return !gpu->poisoned ||
           error_set(err, ERR_DEVICE,
                     "cuda:%d is out of service until gtraind restarts, because %s", gpu->number,
                     gpu->failure.text);
}

uint64_t gpu_launched_count(struct gpu *gpu, enum stream_role role)
{
    pthread_mutex_lock(&gpu->lock);
    uint64_t count = gpu->channels[role].launched_count;
    pthread_mutex_unlock(&gpu->lock);
    return count;
}

void gpu_note_ended(struct gpu *gpu, enum stream_role role, uint64_t count)
{
    struct channel *channel = &gpu->channels[role];
    pthread_mutex_lock(&gpu->lock);
    channel->ended_count = MAX(channel->ended_count, count);
    pthread_mutex_unlock(&gpu->lock);
}

bool gpu_issued(void *context, enum stream_role role, const char *name, struct op_terms terms,
                struct error *err)
{
    struct gpu *gpu = context;
    struct channel *channel = &gpu->channels[role];
    pthread_mutex_lock(&gpu->lock);
    channel->trail[channel->launched_count++ % TRAIL_LENGTH] = (struct launch){name, terms.step};
    uint64_t count = channel->launched_count;
    pthread_mutex_unlock(&gpu->lock);

    if (!gpu_check(gpu, cudaGetLastError(), name, terms.step, err))
        return false;
    if (!terms.sync)
        return true;
    if (!gpu_check_order(gpu, cudaStreamSynchronize(channel->stream), name, err))
        return false;
    gpu_note_ended(gpu, role, count);
    return true;
}
