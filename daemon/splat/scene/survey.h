/* A scene's size, before it is loaded. */
#pragma once

#include "splat/scene/scene.h"

/* What a job will train on, as far as the poses and a few headers tell. */
struct survey {
    bool known; /* False, and the rest zero, if only loading can tell: an archive, or no poses. */
    size_t train_views, points;
    double mean_pixels; /* After scaling, like the next two. */
    size_t largest_pixels, largest_photo_bytes;
};

/* Quick: it decodes nothing and logs nothing. */
MUST_CHECK bool scene_survey(const struct job_host *host, const struct scene_settings *settings,
                             struct survey *survey, struct error *err);

/* `number` counts the photographs so far, from 1. */
void survey_add_photo(struct survey *survey, const struct photo *shape, size_t number);
