/* Which triangle each of a camera's rays meets first. Rays that share an origin need no tree:
 * each triangle is tested against just the pixels that it covers, which is many times quicker. */
#pragma once

#include "client/ctl/demo/camera.h"
#include "client/ctl/demo/rays.h"

/* Four rays a pixel, on a rotated grid. */
#define SIGHT_OFFSETS_X ((vec){0.375f, 0.875f, 0.625f, 0.125f})
#define SIGHT_OFFSETS_Y ((vec){0.125f, 0.375f, 0.875f, 0.625f})

struct pixel_sight {
    vec nearness;    /* Inverse depth; 0 if the ray slipped between two patches. */
    lanes triangles; /* Indices into the list. */
};

/* Fills zeroed pixels[height][width]. */
void sight_fill(struct triangle_list list, const struct camera *camera, struct pixel_sight *pixels);
