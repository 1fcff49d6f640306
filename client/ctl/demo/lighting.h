/* Diffuse light does not depend on the camera, so soft shadows and bounced light are traced once,
 * into a map on each patch, and every view shares them. */
#pragma once

#include "client/ctl/demo/rays.h"

#define RAY_LIFT 0.0015f /* Metres between a surface and the rays that leave it. */

MUST_CHECK bool lighting_bake(struct world *world,
                              const struct ray_tree *tree); /* False: no memory. */

vec light_map_at(const struct light_map *map, float u, float v);
