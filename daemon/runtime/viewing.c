#include "runtime/viewing.h"

#include <math.h>
#include <stdlib.h>

#include "proto/json.h"

#define MAX_DISTANCE 1e15
#define MAX_SCALE 10
#define MAX_FOCAL_SIDES 1e4
#define ROTATION_TOLERANCE 0.01 /* Viewers send single precision, and let it drift. */

bool rgb_image_alloc(struct rgb_image *image, int width, int height, struct error *err)
{
    *image = (struct rgb_image){width, height, malloc(3 * (size_t)width * (size_t)height)};
    return image->pixels ||
           error_set(err, ERR_MEMORY, "no host memory for a %dx%d frame", width, height);
}

static bool is_side(double side)
{
    return side >= 1 && side <= VIEW_MAX_SIDE && side == floor(side);
}

bool view_size_check(double width, double height, struct error *err)
{
    return (is_side(width) && is_side(height) && width * height <= VIEW_MAX_PIXELS) ||
           error_set(err, ERR_USAGE,
                     "a frame cannot be %gx%g: its sides are whole numbers from 1 to %d, and it "
                     "has at most %d pixels",
                     width, height, VIEW_MAX_SIDE, VIEW_MAX_PIXELS);
}

bool is_rotation_matrix(const double r[3][3])
{
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++) {
            double product = r[i][0] * r[j][0] + r[i][1] * r[j][1] + r[i][2] * r[j][2];
            if (!(fabs(product - (i == j)) <= ROTATION_TOLERANCE))
                return false;
        }
    }
    return true;
}

static bool is_lens(double focal, double centre, int side)
{
    return focal >= side / MAX_FOCAL_SIDES && focal <= side * MAX_FOCAL_SIDES &&
           fabs(centre) <= side * MAX_FOCAL_SIDES;
}

bool frame_request_check(const struct frame_request *request, struct error *err)
{
    const struct view_camera *c = &request->camera;
    if (!view_size_check(c->width, c->height, err))
        return false;
    if (!is_rotation_matrix(c->rotation))
        return error_set(err, ERR_USAGE, "the camera's rotation is not a rotation matrix");
    if (!(fabs(c->position[0]) + fabs(c->position[1]) + fabs(c->position[2]) <= MAX_DISTANCE))
        return error_set(err, ERR_USAGE, "the camera's position is not within %g of the origin",
                         MAX_DISTANCE);
    if (!is_lens(c->fx, c->cx, c->width) || !is_lens(c->fy, c->cy, c->height))
        return error_set(err, ERR_USAGE, "the camera's focal length or centre is out of range");
    return (request->scale > 0 && request->scale <= MAX_SCALE) ||
           error_set(err, ERR_USAGE, "the scale must be above 0 and at most %d", MAX_SCALE);
}

bool json_numbers(const cJSON *object, const char *key, double *out, size_t count)
{
    const cJSON *array = json_get(object, key), *item = cJSON_IsArray(array) ? array->child : NULL;
    for (size_t i = 0; i < count; i++, item = item->next) {
        out[i] = cJSON_GetNumberValue(item);
        if (!item || !isfinite(out[i]))
            return false;
    }
    return !item;
}

bool view_camera_from_json(const cJSON *json, struct view_camera *out, struct error *err)
{
    double width = json_number(json, "width"), height = json_number(json, "height");
    if (!view_size_check(width, height, err))
        return false;
    *out = (struct view_camera){
        .fx = json_number(json, "fx"),
        .fy = json_number(json, json_get(json, "fy") ? "fy" : "fx"),
        .cx = json_get(json, "cx") ? json_number(json, "cx") : width / 2,
        .cy = json_get(json, "cy") ? json_number(json, "cy") : height / 2,
        .width = (int)width,
        .height = (int)height,
    };
    return (json_numbers(json, "position", out->position, 3) &&
            json_numbers(json, "rotation", (double *)out->rotation, 9)) ||
           error_set(err, ERR_USAGE, "a camera needs a position of 3 numbers and a rotation of 9");
}

cJSON *view_camera_to_json(const struct view_camera *c)
{
    cJSON *json = cJSON_CreateObject();
    return json_finish(
        json,
        cJSON_AddNumberToObject(json, "width", c->width) &&
            cJSON_AddNumberToObject(json, "height", c->height) &&
            cJSON_AddNumberToObject(json, "fx", c->fx) &&
            cJSON_AddNumberToObject(json, "fy", c->fy) &&
            cJSON_AddNumberToObject(json, "cx", c->cx) &&
            cJSON_AddNumberToObject(json, "cy", c->cy) &&
            json_put(json, "position", cJSON_CreateDoubleArray(c->position, 3)) &&
            json_put(json, "rotation", cJSON_CreateDoubleArray((const double *)c->rotation, 9)));
}
