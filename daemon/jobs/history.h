/* A job's metrics over its whole run, for charts. When it is full, every other sample goes.
 * Threads: the caller's lock guards it. A zeroed history is empty. */
#pragma once

#include "runtime/job_kind.h"

enum { HISTORY_MAX_SAMPLES = 512 };

/* The database holds these as they are; a change needs a new version of its schema. */
struct sample {
    double step, seconds, steps_per_second;
    double metrics[8];
};

struct history {
    struct sample *samples;
    size_t count;
};

/* Keeps the sample if it is due. Without memory, it is lost. */
void history_offer(struct history *history, const struct job_progress *progress, double seconds,
                   double steps_per_second);
void history_rewind(struct history *history, int64_t step); /* Drops what came after it. */
void history_clear(struct history *history);

/* Fills an empty history. False without memory. */
MUST_CHECK bool history_copy(struct history *history, const void *samples, size_t count);

/* Gives metric i what was in column from[i], or NaN if that is negative. */
void history_rearrange(struct history *history, const int from[JOB_MAX_METRICS]);

/* An object of arrays: step, seconds, steps_per_second, and under "metrics" those of the kind,
 * which may be NULL. NULL without memory. */
cJSON *history_to_json(const struct history *history, const struct job_kind *kind);
