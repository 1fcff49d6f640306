#include "splat/scene/colmap_records.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

enum { SIMPLE_PINHOLE, PINHOLE };
enum { CAMERA_MAX_SIDE = 1 << 20 }; /* The photographs may have been reduced since. */

/* In the order of COLMAP's ids. */
static const struct lens_model lens_models[] = {
    {"SIMPLE_PINHOLE", 3},
    {"PINHOLE", 4},
    {"SIMPLE_RADIAL", 4},
    {"RADIAL", 5},
    {"OPENCV", 8},
    {"OPENCV_FISHEYE", 8},
    {"FULL_OPENCV", 12},
    {"FOV", 5},
    {"SIMPLE_RADIAL_FISHEYE", 4},
    {"RADIAL_FISHEYE", 5},
    {"THIN_PRISM_FISHEYE", 12},
    {"RAD_TAN_THIN_PRISM_FISHEYE", 16},
    {"SIMPLE_DIVISION", 4},
    {"DIVISION", 5},
    {"SIMPLE_FISHEYE", 3},
    {"FISHEYE", 4},
    {"EUCM", 6},
    {"EQUIRECTANGULAR", 2},
};

const struct lens_model *lens_model_by_id(uint64_t id)
{
    return id < COUNT_OF(lens_models) ? &lens_models[id] : NULL;
}

const struct lens_model *lens_model_by_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(lens_models); i++)
        if (strcasecmp(name, lens_models[i].name) == 0)
            return &lens_models[i];
    return NULL;
}

static struct pinhole intrinsics_of(const struct colmap_camera *camera)
{
    const double *p = camera->parameters;
    if (camera->model == &lens_models[SIMPLE_PINHOLE])
        return (struct pinhole){.fx = p[0], .fy = p[0], .cx = p[1], .cy = p[2]};
    return (struct pinhole){.fx = p[0], .fy = p[1], .cx = p[2], .cy = p[3]};
}

static bool check_camera(const struct colmap_camera *camera, struct error *err)
{
    if (camera->model != &lens_models[SIMPLE_PINHOLE] && camera->model != &lens_models[PINHOLE])
        return error_set(err, ERR_INPUT,
                         "the %s camera model is not supported, only PINHOLE and SIMPLE_PINHOLE; "
                         "run `colmap image_undistorter` and train on its output",
                         camera->model->name);
    if (MIN(camera->width, camera->height) < 1 ||
        MAX(camera->width, camera->height) > CAMERA_MAX_SIDE)
        return error_set(err, ERR_INPUT, "the size %" PRIu64 "x%" PRIu64 " is impossible",
                         camera->width, camera->height);
    if (!numbers_are_finite(camera->parameters, camera->model->parameter_count))
        return error_set(err, ERR_INPUT, "the intrinsics are not finite (NaN or infinity)");
    struct pinhole lens = intrinsics_of(camera);
    if (MIN(lens.fx, lens.fy) <= 0)
        return error_set(err, ERR_INPUT, "the focal length is %g, but must be positive",
                         MIN(lens.fx, lens.fy));
    return true;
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
    if (!image->name[0])
        return error_set(err, ERR_INPUT, "an image has no name");
    struct colmap_camera key = {.id = image->camera_id};
    const struct colmap_camera *camera =
        bsearch(&key, model->cameras, model->camera_count, sizeof key, compare_ids);
    if (!camera)
        return error_set(err, ERR_INPUT,
                         "image %s uses camera %" PRIu64 ", which the cameras file does not list",
                         image->name, image->camera_id);
    struct pinhole pinhole = intrinsics_of(camera);
    if (!set_pose(&pinhole, image, err))
        return error_prefix(err, "image %s", image->name);
    return capture_add_shot(model->capture, COLMAP_IMAGE_FOLDER, image->name, &pinhole,
                            (int)camera->width, (int)camera->height, err);
}
