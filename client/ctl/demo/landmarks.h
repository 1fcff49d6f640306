/* Sparse points where structure from motion would find them: at corners in a photograph, seen by
 * several cameras, and a little uncertain in depth. Threads: any. */
#pragma once

#include "client/ctl/demo/camera.h"
#include "client/ctl/demo/rays.h"

enum { LANDMARK_GRID = 14, MAX_LANDMARKS = LANDMARK_GRID * LANDMARK_GRID };

struct landmarks {
    size_t count;
    vec positions[MAX_LANDMARKS];
    uint8_t colours[MAX_LANDMARKS][3];
};

/* `rgb` is the photograph that cameras[view] took. */
void landmarks_find(const struct ray_tree *tree, const struct camera *cameras, int camera_count,
                    int view, const uint8_t *rgb, struct landmarks *found);
