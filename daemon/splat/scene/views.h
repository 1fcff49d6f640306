/* Turns a capture's shots into views, on all cores: first every header, so that whatever is missing
 * or too large is refused at once, then the pixels. The error is the first in name order. */
#pragma once

#include "splat/scene/capture.h"
#include "splat/scene/source.h"

struct views_request {
    const struct job_host *host;
    const struct source *source;
    const struct capture *capture;
    int downscale;
    uint64_t memory_bytes; /* The most that photographs and their decoding may take. */
};

/* Fills one zeroed view for each shot. The caller frees them, also after a failure. */
MUST_CHECK bool views_load(const struct views_request *request, struct view *views,
                           struct error *err);
