/* Says what a scene holds and what looks wrong, from its poses and its photographs' headers.
 * It needs no daemon: a host with only `input` will do. */
#pragma once

#include <stdio.h>

#include "splat/scene/survey.h"

/* docs/scenes.md lists the fields. A scene that cannot be trained has an "error" among them.
 * `survey` is as scene_survey would give it, for the caller's estimate of device memory.
 * Returns NULL if memory runs out. The caller deletes the result. */
cJSON *scene_inspect(const struct job_host *host, const struct scene_settings *settings,
                     struct survey *survey);

/* For people. Rows that the caller adds line up if they use INSPECTION_LABEL. */
#define INSPECTION_LABEL "%-13s"
void scene_inspection_print(FILE *out, const cJSON *inspection);
