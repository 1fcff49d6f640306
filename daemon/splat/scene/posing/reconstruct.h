/* Poses photographs with the installed COLMAP, on the CPU and with no display. */
#pragma once

#include "splat/scene/layout.h"
#include "splat/scene/product.h"

struct reconstruction {
    const struct job_host *host;
    const struct product *product; /* Its images/ gets a sparse/ beside it. */
    struct name_list images;       /* In the order of their taking; no name has a blank. */
    bool is_one_camera, is_video;
};

/* Fails at once if COLMAP is missing. */
MUST_CHECK bool reconstruct_check(const struct job_host *host, struct error *err);
MUST_CHECK bool reconstruct(const struct reconstruction *r, struct error *err);
