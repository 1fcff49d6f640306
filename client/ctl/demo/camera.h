/* Where the demo's photographs are taken from. */
#pragma once

#include "client/ctl/demo/vector.h"

struct camera {
    vec position, right, down, forward;
    float azimuth, pitch; /* Radians: the turn about the vertical, and the tilt downwards. */
    float focal_px;
    int width, height;
};

/* View `index` of a walk around `focus`. */
struct camera camera_on_walk(vec focus, int index, int count, int width, int height);

/* Through a point in pixels; the top-left pixel's centre is (0.5, 0.5). */
static inline vec camera_ray(const struct camera *c, float x, float y)
{
    return unit(c->forward * c->focal_px + c->right * (x - 0.5f * (float)c->width) +
                c->down * (y - 0.5f * (float)c->height));
}

bool camera_frames(const struct camera *camera, vec point);
