/* Guesses how many pairs a view will have, so that a training step need not wait for its count.
 * Counts come back through pinned memory, some steps late.
 * Ownership: the workspace's. A zeroed forecast is empty. Threads: inside the workspace's ops. */
#pragma once

#include "runtime/cuda.h"

/* More than the steps that a trainer keeps in flight. */
constexpr unsigned FORECAST_READINGS = 64;

/* What a count of pairs depends on. */
struct binned_view {
    uint32_t number, generation; /* As in blend_args. */
    int width, height;
    size_t gaussians;
};

struct forecast {
    struct reading {
        binned_view view;
        uint64_t room;
        cudaEvent_t arrival;
    } readings[FORECAST_READINGS];
    uint64_t *counts;       /* [FORECAST_READINGS], pinned */
    uint64_t issued, taken; /* The readings between them are on their way. */

    struct visit {
        binned_view view;
        uint64_t pairs;
    } * visits; /* [visit_count]: the last of each view, by its number */
    size_t visit_count;
    binned_view latest;
    double recent_peak;
    size_t skipped_steps;
};

/* Chooses the room for the pairs that *device_count will hold once the stream gets there. It waits
 * for the count unless this view, at this size, and this model have both been counted before. */
MUST_CHECK bool forecast_room(forecast *f, struct stream *stream, const binned_view &view,
                              const uint64_t *device_count, size_t *room, struct error *err);

/* These two need the stream's work on the forecast to have ended. */
size_t forecast_skipped_steps(forecast *f);
void forecast_close(forecast *f, struct stream *stream);
