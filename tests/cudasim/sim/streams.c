/* Streams and events. Work stays queued until the host waits for it, or for something that follows
 * it, so a missing wait shows every time. Each piece carries a clock of what must come before it,
 * by which memory.c also finds accesses that only happened to run in a good order. */
#include <stdlib.h>

#include "sim.h"

enum { QUEUE_LIMIT = 1024 }; /* A real launch blocks at about this depth. */

struct CUstream_st {
    bool open, reserved;
    int device;
    struct clock clock;
    uint32_t done_count; /* Goes on counting when the stream's place is used again. */
    struct work *first, *last;
};

struct CUevent_st {
    int device;
    struct clock clock;
};

static struct CUstream_st streams[SIM_STREAMS];
static struct clock host_clock; /* What the host has seen end. */

static void clock_join(struct clock *clock, const struct clock *other)
{
    for (int s = 0; s < SIM_STREAMS; s++)
        clock->counts[s] = MAX(clock->counts[s], other->counts[s]);
}

/* The first stream but `ignored` that has not yet reached the clock, or -1. */
static int find_lagging(const struct clock *clock, int ignored)
{
    for (int s = 0; s < SIM_STREAMS; s++)
        if (s != ignored && streams[s].done_count < clock->counts[s])
            return s;
    return -1;
}

/* Runs one piece of work: the next of stream `s`, or one that it needs first. False if that is a
 * collective which waits for its peers. */
static bool advance(int s)
{
    for (int earlier; (earlier = find_lagging(&streams[s].first->clock, s)) >= 0;)
        s = earlier;
    struct work *work = streams[s].first;
    if (work->is_blocked && work->is_blocked(work))
        return false;
    sim.running = work;
    if (sim.poison[work->device] == cudaSuccess)
        work->run(work->payload);
    sim.running = NULL;
    streams[s].first = work->next;
    streams[s].done_count++;
    free(work);
    return true;
}

/* Whether the clock is reached after at most `budget` pieces of work. */
static bool run_toward(const struct clock *clock, size_t budget)
{
    if (find_lagging(clock, -1) >= 0) {
        memory_expose(true);
        for (int s; budget-- && (s = find_lagging(clock, -1)) >= 0 && advance(s);)
            continue;
        memory_expose(false);
    }
    return find_lagging(clock, -1) < 0;
}

static cudaError_t finish(const struct clock *clock, int device)
{
    if (!run_toward(clock, SIZE_MAX) && sim.poison[device] == cudaSuccess)
        sim_fault(cudaErrorLaunchFailure, "the host waits for a collective, which may never end");
    clock_join(&host_clock, clock);
    return sim.poison[device];
}

/* Asking makes a little progress, so that polling ends. */
static cudaError_t query(const struct clock *clock, int device)
{
    if (sim.poison[device] != cudaSuccess || find_lagging(clock, -1) < 0)
        return finish(clock, device);
    run_toward(clock, 1);
    return cudaErrorNotReady;
}

static cudaError_t wait_for(const struct clock *clock, int device)
{
    sim.counts.waits++;
    return finish(clock, device);
}

void sim_finish_stream(cudaStream_t stream) { wait_for(&stream->clock, stream->device); }

void sim_finish_device(int device)
{
    for (int s = 0; s < SIM_STREAMS; s++)
        if (streams[s].open && streams[s].device == device)
            sim_finish_stream(&streams[s]);
}

static void check_unreserved(cudaStream_t stream)
{
    if (stream->reserved)
        sim_fault(cudaErrorLaunchFailure,
                  "a stream is used while NCCL's call on it is in progress");
}

/* Stricter than CUDA, which has a default stream and lets copies use another device's stream. */
cudaError_t sim_check_stream(cudaStream_t stream)
{
    if (sim_status() != cudaSuccess)
        return sim_status();
    if (stream)
        check_unreserved(stream);
    bool usable = stream && stream->open && stream->device == sim_current_device();
    return usable ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

struct work *sim_last_work(cudaStream_t stream) { return stream->last; }
int sim_stream_device(cudaStream_t stream) { return stream->device; }
void sim_reserve_stream(cudaStream_t stream, bool reserved) { stream->reserved = reserved; }

void *sim_enqueue(cudaStream_t stream, void (*run)(void *payload), size_t payload_bytes)
{
    int s = (int)(stream - streams);
    if (stream->clock.counts[s] - stream->done_count >= QUEUE_LIMIT)
        run_toward(&stream->first->next->clock, 1);
    clock_join(&stream->clock, &host_clock);
    stream->clock.counts[s]++;
    struct work *work = sim_calloc(sizeof *work + payload_bytes);
    *work =
        (struct work){.run = run, .stream = s, .device = stream->device, .clock = stream->clock};
    *(stream->first ? &stream->last->next : &stream->first) = work;
    stream->last = work;
    return work->payload;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *out, unsigned flags)
{
    sim_lock();
    if (sim_status() != cudaSuccess)
        return sim_unlock(sim_status());
    if (!memory_free_bytes(sim_current_device())) /* There is no room for a context. */
        return sim_unlock(cudaErrorMemoryAllocation);
    for (int s = 0; flags == cudaStreamNonBlocking && s < SIM_STREAMS; s++) {
        if (!streams[s].open) {
            streams[s].open = true;
            streams[s].device = sim_current_device();
            sim.counts.live_objects++;
            *out = &streams[s];
            return sim_unlock(cudaSuccess);
        }
    }
    return sim_unlock(cudaErrorInvalidValue);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    sim_lock();
    check_unreserved(stream);
    stream->open = false;
    sim.counts.live_objects--;
    return sim_unlock(finish(&stream->clock, stream->device));
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    sim_lock();
    check_unreserved(stream);
    return sim_unlock(query(&stream->clock, stream->device));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    sim_lock();
    check_unreserved(stream);
    return sim_unlock(wait_for(&stream->clock, stream->device));
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    sim_lock();
    cudaError_t status = flags ? cudaErrorInvalidValue : sim_check_stream(stream);
    if (status == cudaSuccess)
        clock_join(&stream->clock, &event->clock);
    return sim_unlock(status);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *out, unsigned flags)
{
    (void)flags;
    sim_lock();
    if (sim_status() == cudaSuccess) {
        *out = sim_calloc(sizeof **out);
        (*out)->device = sim_current_device();
        sim.counts.live_objects++;
    }
    return sim_unlock(sim_status());
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    sim_lock();
    free(event);
    sim.counts.live_objects--;
    return sim_unlock(sim_status());
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    sim_lock();
    cudaError_t status = sim_check_stream(stream);
    if (status == cudaSuccess && event->device != stream->device)
        status = cudaErrorInvalidResourceHandle;
    if (status == cudaSuccess)
        event->clock = stream->clock;
    return sim_unlock(status);
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    sim_lock();
    return sim_unlock(query(&event->clock, event->device));
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    sim_lock();
    return sim_unlock(wait_for(&event->clock, event->device));
}
