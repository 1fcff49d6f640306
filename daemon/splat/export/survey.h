/* Where a cloud lies and how large its Gaussians are, whatever its outliers. Threads: any. */
#pragma once

#include "base/random.h"
#include "splat/export/cloud.h"

/* Medians of a sample. */
struct cloud_survey {
    float centre[3];
    float radius; /* Half of the Gaussians lie this near the centre. Positive. */
    float size;   /* Of a Gaussian: its largest standard deviation. */
};

struct cloud_survey cloud_survey(const struct cloud *cloud);

#define LEAST_PROMINENCE 0x1p-34
#define MOST_PROMINENCE 0x1p-4

/* How much of a picture a Gaussian is likely to fill, from its alpha, its area and its distance
 * from the middle of the scene. Errors in its colour matter in proportion. */
float survey_prominence(const struct cloud_survey *survey, const float *row);

/* Of all the centres; zeros if there are none. */
void cloud_bounds(const struct cloud *cloud, float low[3], float high[3]);

/* Item `n` of a repeatable sample of `samples` out of `count`: one from each equal stretch, so that
 * no period in the data can bias it. With as many samples as items, it is n. */
static inline size_t sample_index(size_t n, size_t samples, size_t count)
{
    struct random r = {n};
    size_t first = n * count / samples, end = (n + 1) * count / samples;
    return first + random_below(&r, (uint32_t)(end - first));
}

static inline float largest_log_scale(const float *row)
{
    return fmaxf(fmaxf(row[ROW_LOG_SCALE], row[ROW_LOG_SCALE + 1]), row[ROW_LOG_SCALE + 2]);
}

static inline double survey_distance(const struct cloud_survey *survey, const float *row)
{
    double squared = 0;
    for (int axis = 0; axis < 3; axis++) {
        double offset = (double)row[ROW_POSITION + axis] - survey->centre[axis];
        squared += offset * offset;
    }
    return sqrt(squared);
}
