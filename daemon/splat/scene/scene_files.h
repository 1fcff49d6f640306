/* What lies behind a loaded scene. For this folder alone. */
#pragma once

#include "splat/scene/input.h"
#include "splat/scene/photo_cache.h"
#include "splat/scene/views.h"

struct scene_files {
    struct job_host host;
    struct input input;
    struct capture capture;
    struct views views;
    uint64_t cache_bytes;
    struct photo_cache *cache;
};

/* Goes as far as the effort allows: there are views only if the input has poses, and pixels only
 * after INPUT_PREPARE. After a failure the scene holds what was found; the caller frees it. */
MUST_CHECK bool scene_read(struct scene *scene, const struct job_host *host,
                           const struct scene_settings *settings, enum input_effort effort,
                           struct error *err);

/* To a client, ERR_NOT_FOUND means an unknown job. */
static inline bool fail_as_input(struct error *err)
{
    if (err->code == ERR_NOT_FOUND)
        err->code = ERR_INPUT;
    return false;
}
