#include "splat/kernels/cuda/forecast.cuh"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* All of the room is sorted, used or not, so margins cost time on every step. */
constexpr double OWN_MARGIN = 1.5;     /* Over the view's last count, which is a pass old. */
constexpr double RECENT_MARGIN = 1.25; /* Over the recent peak of all views. */
constexpr double PEAK_DECAY = 1 - 1.0 / 256;
constexpr uint64_t SPARE_PAIRS = 1 << 16; /* Small models change fast, and sort in no time. */

/* Offsets into the lists have 32 bits, and a warp steps past the end of one. */
constexpr uint64_t MAX_PAIRS = UINT32_MAX - 1024;

static void take_reading(forecast *f)
{
    unsigned slot = f->taken++ % FORECAST_READINGS;
    const forecast::reading &reading = f->readings[slot];
    uint64_t pairs = f->counts[slot];
    f->skipped_steps += pairs > reading.room;
    if (reading.view.number == 0)
        return;
    f->visits[reading.view.number] = {reading.view, pairs};
    f->recent_peak = fmax((double)pairs, f->recent_peak * PEAK_DECAY);
}

/* Takes the readings that have arrived, and waits for as many as leave `most_left` on their way. */
static bool take_readings(forecast *f, struct stream *stream, uint64_t most_left, struct error *err)
{
    while (f->taken < f->issued) {
        cudaEvent_t arrival = f->readings[f->taken % FORECAST_READINGS].arrival;
        cudaError_t status = f->issued - f->taken > most_left ? cudaEventSynchronize(arrival)
                                                              : cudaEventQuery(arrival);
        if (status == cudaErrorNotReady) {
            (void)cudaGetLastError(); /* Or the next launch would get the blame. */
            break;
        }
        if (!cuda_check(stream, status, "counting the pairs", err))
            return false;
        take_reading(f);
    }
    return true;
}

static bool issue_reading(forecast *f, struct stream *stream, const binned_view &view,
                          uint64_t room, const uint64_t *device_count, struct error *err)
{
    const char *name = "read_pair_count";
    cudaStream_t queue = stream_cuda(stream);
    unsigned slot = f->issued % FORECAST_READINGS;
    forecast::reading &reading = f->readings[slot];
    reading.view = view;
    reading.room = room;
    cudaError_t status = cudaMemcpyAsync(&f->counts[slot], device_count, sizeof *device_count,
                                         cudaMemcpyDeviceToHost, queue);
    if (!cuda_check(stream, status, name, err) || !cuda_launched(stream, name, err) ||
        !cuda_check(stream, cudaEventRecord(reading.arrival, queue), name, err))
        return false;
    f->issued++;
    return true;
}

static bool open_readings(forecast *f, struct stream *stream, struct error *err)
{
    stream_cuda(stream); /* Events belong to the current GPU. */
    unsigned flags = cudaEventDisableTiming;
    for (forecast::reading &reading : f->readings)
        if (!reading.arrival &&
            !cuda_check(stream, cudaEventCreateWithFlags(&reading.arrival, flags),
                        "making an event", err))
            return false;
    void *pinned;
    if (!cuda_host_alloc(stream, FORECAST_READINGS * sizeof *f->counts, &pinned, err))
        return false;
    f->counts = static_cast<uint64_t *>(pinned);
    return true;
}

static bool reserve_visit(forecast *f, size_t number, struct error *err)
{
    if (number < f->visit_count)
        return true;
    size_t count = 2 * number + 1;
    auto *visits = static_cast<forecast::visit *>(realloc(f->visits, count * sizeof *f->visits));
    if (!visits)
        return error_set(err, ERR_MEMORY, "no host memory for the counts of %zu views", number);
    memset(visits + f->visit_count, 0, (count - f->visit_count) * sizeof *visits);
    f->visits = visits;
    f->visit_count = count;
    return true;
}

/* Where a sampling starts changes the size by a pixel. */
static bool same_size(const binned_view &a, const binned_view &b)
{
    return abs(a.width - b.width) <= 1 && abs(a.height - b.height) <= 1;
}

/* When the recipe changes the size of all views, only the first of them waits. */
static bool is_familiar(const forecast *f, const binned_view &view)
{
    const binned_view &then = f->visits[view.number].view;
    return then.number != 0 && (same_size(then, view) || same_size(f->latest, view)) &&
           f->latest.generation == view.generation && f->latest.gaussians == view.gaussians;
}

static uint64_t guess_room(const forecast *f, const binned_view &view)
{
    const forecast::visit &last = f->visits[view.number];
    double growth = fmax(1, (double)view.gaussians / fmax(1, (double)last.view.gaussians));
    if (!same_size(last.view, view))
        growth *= fmax(1, (double)view.width * view.height / last.view.width / last.view.height);
    double room = fmax(OWN_MARGIN * growth * (double)last.pairs, RECENT_MARGIN * f->recent_peak);
    return (uint64_t)fmin(room + SPARE_PAIRS, MAX_PAIRS);
}

bool forecast_room(forecast *f, struct stream *stream, const binned_view &view,
                   const uint64_t *device_count, size_t *room, struct error *err)
{
    if ((!f->counts && !open_readings(f, stream, err)) || !reserve_visit(f, view.number, err) ||
        !take_readings(f, stream, FORECAST_READINGS - 1, err))
        return false;
    if (is_familiar(f, view) && f->visits[view.number].pairs <= MAX_PAIRS) {
        *room = guess_room(f, view);
        return issue_reading(f, stream, view, *room, device_count, err);
    }

    if (!issue_reading(f, stream, view, UINT64_MAX, device_count, err) ||
        !take_readings(f, stream, 0, err))
        return false;
    uint64_t pairs = f->counts[(f->issued - 1) % FORECAST_READINGS];
    if (pairs > MAX_PAIRS)
        return error_set(err, ERR_MEMORY,
                         "the Gaussians cover %zu tiles in one view, and the limit is %zu; use "
                         "--downscale or --max-gaussians",
                         (size_t)pairs, (size_t)MAX_PAIRS);
    if (view.number == 0) {
        *room = MAX(pairs, 1);
        return true;
    }
    f->latest = view;
    *room = guess_room(f, view); /* So that the buffers grow now, while the GPU is idle anyway. */
    return true;
}

size_t forecast_skipped_steps(forecast *f)
{
    while (f->taken < f->issued)
        take_reading(f);
    return f->skipped_steps;
}

void forecast_close(forecast *f, struct stream *stream)
{
    for (forecast::reading &reading : f->readings)
        if (reading.arrival && cudaEventDestroy(reading.arrival) != cudaSuccess)
            (void)cudaGetLastError(); /* The device has failed, and the job has said so. */
    cuda_host_free(stream, f->counts);
    free(f->visits);
    *f = {};
}
