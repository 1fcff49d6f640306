/* Saves the demo's cameras and points as a binary COLMAP model. */
#pragma once

#include "base/error.h"
#include "client/ctl/demo/landmarks.h"

#define VIEW_NAME_FORMAT "view_%04d.jpg"

/* One camera and one set of landmarks for each view. `folder` exists. */
MUST_CHECK bool model_files_write(const char *folder, const struct camera *cameras,
                                  const struct landmarks *landmarks, int views, struct error *err);
