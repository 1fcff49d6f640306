#include "splat/export/survey.h"

#include <float.h>

#include "splat/ranking.h"

enum { SAMPLES = 4096 };

struct cloud_survey cloud_survey(const struct cloud *cloud)
{
    struct cloud_survey survey = {.radius = 1, .size = 1};
    size_t count = MIN(cloud->count, SAMPLES);
    if (count == 0)
        return survey;
    const float *rows[SAMPLES];
    float values[SAMPLES];
    for (size_t i = 0; i < count; i++) {
        rows[i] = cloud_row(cloud, sample_index(i, count, cloud->count));
        values[i] = largest_log_scale(rows[i]);
    }
    survey.size = expf(nth_smallest(values, count, count / 2));
    for (int axis = 0; axis < 3; axis++) {
        for (size_t i = 0; i < count; i++)
            values[i] = rows[i][ROW_POSITION + axis];
        survey.centre[axis] = nth_smallest(values, count, count / 2);
    }
    for (size_t i = 0; i < count; i++)
        values[i] = (float)fmin(survey_distance(&survey, rows[i]), FLT_MAX);
    float radius = nth_smallest(values, count, count / 2);
    if (radius > 0)
        survey.radius = radius;
    return survey;
}

void cloud_bounds(const struct cloud *cloud, float low[3], float high[3])
{
    for (int j = 0; j < 3; j++)
        low[j] = high[j] = cloud->count ? cloud->rows[ROW_POSITION + j] : 0;
    for (size_t i = 0; i < cloud->count; i++) {
        const float *position = cloud_row(cloud, i) + ROW_POSITION;
        for (int j = 0; j < 3; j++) {
            low[j] = MIN(low[j], position[j]);
            high[j] = MAX(high[j], position[j]);
        }
    }
}

float survey_prominence(const struct cloud_survey *survey, const float *row)
{
    const float *s = row + ROW_LOG_SCALE;
    double log_area = (double)s[0] + s[1] + s[2] - MIN(MIN(s[0], s[1]), s[2]);
    double distance = survey->radius + survey_distance(survey, row);
    double share = exp(MIN(log_area, 200)) / (distance * distance) / (1 + expf(-row[ROW_OPACITY]));
    return (float)CLAMP(share, LEAST_PROMINENCE, MOST_PROMINENCE);
}
