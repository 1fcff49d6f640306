/* The built-in scene: a ray-traced still life, saved as an ordinary capture. */
#pragma once

#include "base/error.h"

enum { DEMO_WIDTH = 480, DEMO_HEIGHT = 360, DEMO_VIEWS = 64 };

/* Writes images/ and a binary COLMAP model in sparse/0/, making `folder` if it is missing.
 * The same arguments give the same bytes. Uses all cores, for a few seconds at the default size. */
MUST_CHECK bool demo_scene_write(const char *folder, int width, int height, int views,
                                 struct error *err);
