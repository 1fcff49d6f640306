#include "jobs/history.h"

#include <stdlib.h>
#include <string.h>

#include "proto/json.h"

_Static_assert(sizeof(((struct sample *)0)->metrics) == sizeof(double[JOB_MAX_METRICS]),
               "a sample holds every metric");

void history_offer(struct history *history, const struct job_progress *progress, double seconds,
                   double steps_per_second)
{
    /* Gaps grow with the run, so that early samples are not thinned out again and again. */
    const struct sample *last = history->count ? &history->samples[history->count - 1] : NULL;
    double gap = progress->step < progress->steps ? 2 * seconds / HISTORY_MAX_SAMPLES : 0;
    if (last && ((double)progress->step <= last->step || seconds - last->seconds < gap))
        return;
    if (last && history->count == HISTORY_MAX_SAMPLES) {
        /* Where they lie closer than they would now, every other one goes. */
        size_t kept = 1;
        for (size_t i = 1; i < history->count; i++)
            if (i % 2 == 0 || history->samples[i].seconds - history->samples[kept - 1].seconds >
                                  2 * seconds / HISTORY_MAX_SAMPLES)
                history->samples[kept++] = history->samples[i];
        history->count = MIN(kept, HISTORY_MAX_SAMPLES - 1);
    }
    struct sample *samples = realloc(history->samples, (history->count + 1) * sizeof *samples);
    if (!samples)
        return;
    struct sample *sample = &samples[history->count++];
    *sample = (struct sample){
        .step = (double)progress->step, .seconds = seconds, .steps_per_second = steps_per_second};
    memcpy(sample->metrics, progress->metrics, sizeof sample->metrics);
    history->samples = samples;
}

void history_rewind(struct history *history, int64_t step)
{
    while (history->count > 0 && history->samples[history->count - 1].step > (double)step)
        history->count--;
}

void history_clear(struct history *history)
{
    free(history->samples);
    *history = (struct history){0};
}

bool history_copy(struct history *history, const void *samples, size_t count)
{
    count = MIN(count, HISTORY_MAX_SAMPLES);
    if (count == 0)
        return true;
    history->samples = malloc(count * sizeof(struct sample));
    if (!history->samples)
        return false;
    memcpy(history->samples, samples, count * sizeof(struct sample));
    history->count = count;
    return true;
}

void history_rearrange(struct history *history, const int from[JOB_MAX_METRICS])
{
    for (size_t i = 0; i < history->count; i++) {
        const struct sample before = history->samples[i];
        for (size_t j = 0; j < JOB_MAX_METRICS; j++)
            history->samples[i].metrics[j] = from[j] < 0 ? NAN : before.metrics[from[j]];
    }
}

static bool put_series(cJSON *json, const char *key, const struct history *history, size_t offset)
{
    cJSON *series = cJSON_CreateArray();
    bool complete = json_put(json, key, series);
    for (size_t i = 0; complete && i < history->count; i++) {
        double value;
        memcpy(&value, (const char *)&history->samples[i] + offset, sizeof value);
        complete = json_append(series, cJSON_CreateNumber(value)); /* NaN is printed as null. */
    }
    return complete;
}

cJSON *history_to_json(const struct history *history, const struct job_kind *kind)
{
    cJSON *json = cJSON_CreateObject(), *metrics = cJSON_CreateObject();
    bool complete =
        json_put(json, "metrics", metrics) &&
        put_series(json, "step", history, offsetof(struct sample, step)) &&
        put_series(json, "seconds", history, offsetof(struct sample, seconds)) &&
        put_series(json, "steps_per_second", history, offsetof(struct sample, steps_per_second));
    for (size_t i = 0; complete && kind && i < JOB_MAX_METRICS && kind->metrics[i]; i++)
        complete = put_series(metrics, kind->metrics[i], history,
                              offsetof(struct sample, metrics) + i * sizeof(double));
    return json_finish(json, complete);
}
