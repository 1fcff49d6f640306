/* Reads transforms.json, in the dialects of Blender, instant-ngp and nerfstudio. */
#pragma once

#include "proto/json.h"
#include "splat/scene/capture.h"
#include "splat/scene/source.h"

/* The file that a folder's scene starts from, if it has one. */
bool transforms_find(struct source *source, const char *folder, char name[PATH_MAX]);

/* Fills a zeroed capture with at least one shot, in name order, and with what points lie beside
 * the file. The caller frees the capture, also after a failure. */
MUST_CHECK bool transforms_read(struct source *source, const char *name, struct capture *capture,
                                struct error *err);

/* Adds one file's frames, and sorts the capture. */
MUST_CHECK bool transforms_add_frames(const cJSON *json, bool are_held_out,
                                      const struct job_host *host, struct capture *capture,
                                      struct error *err);
