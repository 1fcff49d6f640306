/* A video's best frames as photographs, decoded by the installed ffmpeg: upright, in 8 bits with
 * ordinary contrast, and at most 1920 pixels a side. */
#pragma once

#include "splat/scene/layout.h"
#include "splat/scene/product.h"

/* Writes them into the product's images/, and lists them. */
MUST_CHECK bool video_extract(const struct source_file *file, const struct job_host *host,
                              const struct product *product, struct name_list *names,
                              struct error *err);
