/* Reads a COLMAP sparse model, binary or text. */
#pragma once

#include "splat/scene/capture.h"
#include "splat/scene/source.h"

/* Finds the model and fills a zeroed capture with at least one shot, in name order.
 * The caller frees the capture, also after a failure. */
MUST_CHECK bool colmap_read(const struct source *source, const struct job_host *host,
                            struct capture *capture, struct error *err);
