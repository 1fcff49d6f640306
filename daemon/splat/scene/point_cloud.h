/* A PLY file's vertices as a scene's first points. */
#pragma once

#include "splat/scene/capture.h"
#include "splat/scene/source.h"

/* A larger cloud, as from a laser scanner, is thinned evenly while it is read. */
enum { POINT_CLOUD_MAX_POINTS = 10000000 };

/* Both replace the capture's points. */
MUST_CHECK bool point_cloud_parse(const struct source_file *file, const struct job_host *host,
                                  struct capture *capture, struct error *err);
MUST_CHECK bool point_cloud_read(const struct source *source, const char *name,
                                 struct capture *capture, struct error *err);
