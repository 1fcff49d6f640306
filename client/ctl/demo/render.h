/* Takes one photograph of a world whose light is baked. Threads: any. */
#pragma once

#include "client/ctl/demo/camera.h"
#include "client/ctl/demo/rays.h"

/* Fills rgb[height][width][3]. False if memory ran out. */
MUST_CHECK bool render_view(const struct world *world, const struct ray_tree *tree,
                            const struct camera *camera, uint8_t *rgb);
