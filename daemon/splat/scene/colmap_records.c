#include "splat/scene/colmap_records.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static bool check_camera(const struct colmap_camera *camera, struct error *err)
{
    if (MIN(camera->width, camera->height) < 1 ||
        MAX(camera->width, camera->height) > CAMERA_MAX_SIDE)
        return error_set(err, ERR_INPUT, "the size %" PRIu64 "x%" PRIu64 " is impossible",
                         camera->width, camera->height);
    if (!numbers_are_finite(camera->parameters, camera->model->parameter_count))
        return error_set(err, ERR_INPUT, "the intrinsics are not finite (NaN or infinity)");
    struct lens lens = lens_from_parameters(camera->model, camera->parameters);
    double focal = MIN(lens.terms[LENS_FX], lens.terms[LENS_FY]);
    return focal > 0 ||
           error_set(err, ERR_INPUT, "the focal length is %g, but must be positive", focal);
}

bool colmap_add_camera(struct colmap *model, const struct colmap_camera *camera, struct error *err)
{
    if (!check_camera(camera, err))
        return error_prefix(err, "camera %" PRIu64, camera->id);
    struct colmap_camera *cameras = array_with_room(model->cameras, model->camera_count,
                                                    &model->camera_capacity, sizeof *cameras);
    if (!cameras)
        return error_set(err, ERR_MEMORY, "no memory for %zu cameras", model->camera_count + 1);
    model->cameras = cameras;
    cameras[model->camera_count++] = *camera;
    return true;
}

static int compare_ids(const void *a, const void *b)
{
    const struct colmap_camera *left = a, *right = b;
    return (left->id > right->id) - (left->id < right->id);
}

bool colmap_index_cameras(struct colmap *model, struct error *err)
{
    if (model->camera_count == 0)
        return error_set(err, ERR_INPUT, "the file lists no cameras");
    qsort(model->cameras, model->camera_count, sizeof *model->cameras, compare_ids);
    for (size_t i = 1; i < model->camera_count; i++)
        if (model->cameras[i - 1].id == model->cameras[i].id)
            return error_set(err, ERR_INPUT, "camera %" PRIu64 " is listed twice",
                             model->cameras[i].id);
    return true;
}

static bool set_pose(struct pinhole *camera, const struct colmap_image *image, struct error *err)
{
    if (!numbers_are_finite(image->quaternion, 4) || !numbers_are_finite(image->translation, 3))
        return error_set(err, ERR_INPUT, "the pose is not finite (NaN or infinity)");
    double w = image->quaternion[0], x = image->quaternion[1];
    double y = image->quaternion[2], z = image->quaternion[3];
    double length_squared = w * w + x * x + y * y + z * z;
    if (length_squared < 1e-12)
        return error_set(err, ERR_INPUT, "the pose's quaternion is zero");
    double s = 2 / length_squared; /* Rounded text is never quite of unit length. */
    double rotation[3][3] = {
        {1 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y)},
        {s * (x * y + w * z), 1 - s * (x * x + z * z), s * (y * z - w * x)},
        {s * (x * z - w * y), s * (y * z + w * x), 1 - s * (x * x + y * y)},
    };
    for (int row = 0; row < 3; row++) {
        camera->translation[row] = image->translation[row];
        for (int column = 0; column < 3; column++)
            camera->rotation[row][column] = rotation[row][column];
    }
    return true;
}

bool colmap_add_image(struct colmap *model, const struct colmap_image *image, struct error *err)
{
    struct colmap_camera key = {.id = image->camera_id};
    const struct colmap_camera *camera =
        bsearch(&key, model->cameras, model->camera_count, sizeof key, compare_ids);
    if (!camera)
        return error_set(err, ERR_INPUT,
                         "image %s uses camera %" PRIu64 ", which the cameras file does not list",
                         image->name, image->camera_id);
    if (camera->model->form == LENS_PANORAMA)
        return error_set(err, ERR_INPUT, "image %s is %s: " PANORAMA_ADVICE, image->name,
                         camera->model->name);
    struct shot shot = {.lens = lens_from_parameters(camera->model, camera->parameters),
                        .width = (int)camera->width,
                        .height = (int)camera->height};
    if (!set_pose(&shot.pose, image, err))
        return error_prefix(err, "image %s", image->name);
    return capture_add_shot(model->capture, &shot, image->name, NULL, err);
}
