/* Reads the COLMAP sparse model in one folder, binary or text. */
#pragma once

#include "splat/scene/capture.h"
#include "splat/scene/source.h"

enum colmap_presence { COLMAP_ABSENT, COLMAP_INCOMPLETE, COLMAP_PRESENT };

enum colmap_presence colmap_look(struct source *source, const char *folder);

/* 0 if the model cannot be read. Logs nothing. */
size_t colmap_count_images(struct source *source, const char *folder);

/* The first adds at least one shot, in name order, and the second the points, if there are any.
 * The caller frees the capture, also after a failure. */
MUST_CHECK bool colmap_read_poses(struct source *source, const char *folder,
                                  struct capture *capture, struct error *err);
MUST_CHECK bool colmap_read_points(struct source *source, const char *folder,
                                   struct capture *capture, struct error *err);
