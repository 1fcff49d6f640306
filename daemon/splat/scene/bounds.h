/* Where a scene lies and how large it is, unswayed by strays. */
#pragma once

#include "splat/scene/scene.h"

/* Sets scene->bounds, drops the points that lie absurdly far away, and logs what looks wrong. */
MUST_CHECK bool bounds_measure(struct scene *scene, const struct job_host *host, struct error *err);
