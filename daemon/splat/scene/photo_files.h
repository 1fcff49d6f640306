/* Finds the files that a model's names stand for: photographs, and their masks. */
#pragma once

#include "splat/scene/capture.h"
#include "splat/scene/layout.h"

/* Gives every shot a `file`, which is where it should be if it is nowhere, and a `mask` if it has
 * one. */
MUST_CHECK bool photo_files_find(struct source *source, const struct layout *layout,
                                 const struct scene_settings *settings, struct capture *capture,
                                 struct error *err);

/* Looks in masks/ and the like, beside each of the folders above the photograph. */
bool photo_files_find_mask(struct source *source, const char *file, char mask[PATH_MAX]);
