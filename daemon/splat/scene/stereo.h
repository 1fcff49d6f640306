/* Points for a scene that has poses but hardly any: each textured patch of a sample of views is
 * swept along its ray, to the depth where nearby views show the same. */
#pragma once

#include "splat/scene/capture.h"

enum { STEREO_LEAST_VIEWS = 4 };

/* Adds them to the capture's. The scene's photographs can be borrowed, and its bounds are set.
 * The points do not depend on the number of threads. */
MUST_CHECK bool stereo_add_points(const struct scene *scene, const struct job_host *host,
                                  unsigned threads, struct capture *capture, struct error *err);
