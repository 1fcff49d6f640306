/* A picture that shows at a glance how training went. */
#pragma once

#include "splat/scene/scene.h"

enum { PREVIEW_MAX_PAIRS = 4, PREVIEW_MAX_SIDE = 640 };

/* Writes a PNG with each render to the left of its photograph; `count` is 1 to PREVIEW_MAX_PAIRS.
 * Pictures are reduced to PREVIEW_MAX_SIDE, and alpha is composited over `background` (0 to 1). */
MUST_CHECK bool preview_write(const char *path, const struct photo *renders,
                              const struct photo *photos, size_t count, const float background[3],
                              struct error *err);
