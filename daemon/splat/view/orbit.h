/* Where a scene's middle is, and a circle of cameras around it. In the scene's coordinates.
 * Threads: any. */
#pragma once

#include "splat/export/cloud.h"
#include "splat/scene/scene.h"

struct orbit {
    double centre[3], up[3];
    double outward[3]; /* Level, and of unit length: from the centre towards the first camera. */
    double radius, height;
    struct view_camera lens; /* Only its size and focal lengths count. */
};

/* At the typical distance and height of the scene's cameras, from what they look at.
 * `depth` is how far they typically see. */
struct orbit orbit_of_scene(const struct scene *scene, double depth);
struct orbit orbit_of_cloud(const struct cloud *cloud);

/* `turns` is 0 to 1. */
struct view_camera orbit_camera(const struct orbit *orbit, double turns);

struct view_camera view_camera_of(const struct view *view);
