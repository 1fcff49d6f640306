/* One frame of a transforms.json: its pose, and intrinsics from the frame or the top level. */
#pragma once

#include "proto/json.h"
#include "splat/scene/capture.h"

/* A value is taken from `first` if it is there, and otherwise from `second`. */
struct json_scopes {
    const cJSON *first, *second;
};

MUST_CHECK bool transforms_read_lens(struct json_scopes scopes, struct shot *shot,
                                     struct error *err);

/* `json` is the frame's transform_matrix. */
MUST_CHECK bool transforms_read_pose(const cJSON *json, struct pinhole *pose, struct error *err);

/* The top three rows of a 3x4 or 4x4 matrix; false unless they are all finite numbers. */
bool transforms_read_matrix(const cJSON *json, double matrix[3][4]);
