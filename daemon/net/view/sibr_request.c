#include "net/view/sibr_request.h"

#include <string.h>

#include "proto/json.h"

bool is_sibr_request(const cJSON *json)
{
    return cJSON_IsObject(json) && json_get(json, "resolution_x") && !json_get(json, "method");
}

/* The viewer sends 0 or 1; scripts written after it often send booleans. */
static bool is_on(const cJSON *json, const char *key)
{
    return !cJSON_IsFalse(json_get(json, key)) && json_number(json, key) != 0;
}

/* The matrix comes column by column, with y up and z backward. */
static void pose_from_matrix(const double m[16], struct view_camera *camera)
{
    for (int i = 0; i < 3; i++) {
        double sign = i == 0 ? 1 : -1;
        for (int j = 0; j < 3; j++) {
            camera->rotation[i][j] = sign * m[4 * j + i];
            camera->position[j] -= m[4 * j + i] * m[12 + i];
        }
    }
}

bool sibr_request_parse(const cJSON *json, struct sibr_request *out, struct error *err)
{
    double width = json_number(json, "resolution_x"), height = json_number(json, "resolution_y");
    double fov_x = json_number(json, "fov_x"), fov_y = json_number(json, "fov_y"), matrix[16];
    memset(out, 0, sizeof *out);
    if (width == 0 || height == 0)
        return true; /* Its other fields are uninitialised memory. */
    if (!view_size_check(width, height, err))
        return false;
    if (!json_numbers(json, "view_matrix", matrix, COUNT_OF(matrix)))
        return error_set(err, ERR_USAGE, "view_matrix must be 16 finite numbers");
    if (!(fov_x > 0 && fov_x < M_PI && fov_y > 0 && fov_y < M_PI))
        return error_set(err, ERR_USAGE, "fov_x and fov_y must be between 0 and pi");
    struct view_camera *camera = &out->frame.camera;
    pose_from_matrix(matrix, camera);
    camera->width = (int)width;
    camera->height = (int)height;
    camera->fx = width / (2 * tan(fov_x / 2));
    camera->fy = height / (2 * tan(fov_y / 2));
    camera->cx = width / 2;
    camera->cy = height / 2;
    out->has_size = true;
    out->frame.scale =
        json_get(json, "scaling_modifier") ? json_number(json, "scaling_modifier") : 1;
    out->trains = is_on(json, "train");
    out->keeps_alive = is_on(json, "keep_alive");
    return frame_request_check(&out->frame, err);
}
