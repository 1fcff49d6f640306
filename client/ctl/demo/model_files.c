#include "client/ctl/demo/model_files.h"

#include <endian.h>
#include <limits.h>
#include <string.h>

#include "base/output.h"

enum { CAMERA_ID = 1, PINHOLE_MODEL = 1 };

struct model {
    const struct camera *cameras;
    const struct landmarks *landmarks;
    int views;
};

static void put_integer(struct output *out, uint64_t value, size_t bytes)
{
    value = htole64(value);
    output_write(out, &value, bytes);
}

static void put_doubles(struct output *out, const double *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        put_integer(out, bits, 8);
    }
}

static void put_cameras(struct output *out, const struct model *model)
{
    const struct camera *c = model->cameras;
    put_integer(out, 1, 8);
    put_integer(out, CAMERA_ID, 4);
    put_integer(out, PINHOLE_MODEL, 4);
    put_integer(out, c->width, 8);
    put_integer(out, c->height, 8);
    put_doubles(out, (double[]){c->focal_px, c->focal_px, c->width / 2.0, c->height / 2.0}, 4);
}

/* The saved world is ours turned half round x, so that y points down as splat viewers expect.
 * There, a camera is a turn about y and then a tilt about x. */
static void put_pose(struct output *out, const struct camera *c)
{
    double turn = (M_PI / 2 - c->azimuth) / 2, tilt = c->pitch / 2.0;
    double quaternion[4] = {cos(tilt) * cos(turn), sin(tilt) * cos(turn), cos(tilt) * sin(turn),
                            sin(tilt) * sin(turn)};
    double translation[3] = {-dot(c->right, c->position), -dot(c->down, c->position),
                             -dot(c->forward, c->position)};
    put_doubles(out, quaternion, 4);
    put_doubles(out, translation, 3);
}

static void put_images(struct output *out, const struct model *model)
{
    put_integer(out, model->views, 8);
    for (int view = 0; view < model->views; view++) {
        char name[32];
        snprintf(name, sizeof name, VIEW_NAME_FORMAT, view);
        put_integer(out, view + 1, 4);
        put_pose(out, &model->cameras[view]);
        put_integer(out, CAMERA_ID, 4);
        output_write(out, name, strlen(name) + 1);
        put_integer(out, 0, 8); /* Keypoints. */
    }
}

static void put_points(struct output *out, const struct model *model)
{
    uint64_t count = 0, id = 0;
    for (int view = 0; view < model->views; view++)
        count += model->landmarks[view].count;
    put_integer(out, count, 8);
    for (int view = 0; view < model->views; view++) {
        const struct landmarks *found = &model->landmarks[view];
        for (size_t i = 0; i < found->count; i++) {
            vec p = found->positions[i];
            put_integer(out, ++id, 8);
            put_doubles(out, (double[]){p[0], -p[1], -p[2]}, 3);
            output_write(out, found->colours[i], 3);
            put_doubles(out, (double[]){-1}, 1); /* No reprojection error is known. */
            put_integer(out, 0, 8);              /* Track. */
        }
    }
}

bool model_files_write(const char *folder, const struct camera *cameras,
                       const struct landmarks *landmarks, int views, struct error *err)
{
    static const struct {
        const char *name;
        void (*put)(struct output *out, const struct model *model);
    } files[] = {
        {"cameras.bin", put_cameras}, {"images.bin", put_images}, {"points3D.bin", put_points}};
    struct model model = {.cameras = cameras, .landmarks = landmarks, .views = views};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char path[PATH_MAX + 32];
        snprintf(path, sizeof path, "%s/%s", folder, files[i].name);
        struct output out;
        if (!output_open(&out, path, err))
            return false;
        files[i].put(&out, &model);
        if (!output_close(&out, err))
            return false;
    }
    return true;
}
