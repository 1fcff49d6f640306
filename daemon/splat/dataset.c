#include "splat/dataset.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define WORLD_EXTENT 5.0 /* About what COLMAP gives, and so what the papers' constants assume. */

static bool split_views(struct dataset *d, struct error *err)
{
    size_t count = d->scene.view_count;
    d->train = calloc(count, sizeof *d->train);
    d->held_out = calloc(count, sizeof *d->held_out);
    if (!d->train || !d->held_out)
        return error_set(err, ERR_MEMORY, "no host memory for a list of %zu views", count);
    for (uint32_t v = 0; v < count; v++) {
        const struct view *view = &d->scene.views[v];
        if (view->is_held_out) {
            d->held_out[d->held_out_count++] = v;
            continue;
        }
        d->train[d->train_count++] = v;
        d->pixels += (double)view->photo.width * view->photo.height;
    }
    d->pixels /= (double)d->train_count;
    return true;
}

bool dataset_survey(const struct job_host *host, struct survey *survey, struct error *err)
{
    struct scene_settings settings = scene_settings_of(host->options);
    return scene_survey(host, &settings, survey, err);
}

bool dataset_open(struct dataset *d, const struct job_host *host, struct error *err)
{
    const struct splat_options *options = host->options;
    struct scene_settings settings = scene_settings_of(options);
    *d = (struct dataset){.scale = 1, .antialias = options->antialias};
    if (!scene_load(&d->scene, host, &settings, err) || !split_views(d, err))
        return false;

    const struct scene_bounds *bounds = &d->scene.bounds;
    memcpy(d->origin, bounds->centre, sizeof d->origin);
    memcpy(d->export_offset, bounds->export_offset, sizeof d->export_offset);
    double radius = bounds->radius, depth = bounds->depth;
    double extent = fmax(1.1 * radius, 0.1 * depth); /* The cameras may all stand in one place. */
    if (!(extent > 1e-30 && extent < 1e30))
        return error_set(err, ERR_INPUT, "the cameras span %g units, which float32 cannot hold",
                         extent);
    d->scale = WORLD_EXTENT / extent;
    d->extent = (float)WORLD_EXTENT;
    d->depth = (float)(depth * d->scale);
    /* What viewers clip, unless the scene is so small that they would clip the subject. */
    d->near = (float)(fmin(VIEWER_NEAR, 0.25 * depth) * d->scale);
    return true;
}

void dataset_close(struct dataset *d)
{
    scene_free(&d->scene);
    free(d->train);
    free(d->held_out);
    *d = (struct dataset){0};
}

void dataset_position(const struct dataset *d, const double users[3], float ours[3])
{
    for (int j = 0; j < 3; j++)
        ours[j] = (float)CLAMP((users[j] - d->origin[j]) * d->scale, -1e15, 1e15);
}

struct camera dataset_camera(const struct dataset *d, size_t view, struct sampling s)
{
    const struct pinhole *pinhole = &d->scene.views[view].camera;
    const struct photo *photo = &d->scene.views[view].photo;
    struct camera c = {
        .fx = (float)(pinhole->fx / s.stride),
        .fy = (float)(pinhole->fy / s.stride),
        .cx = (float)((pinhole->cx - s.left - 0.5 * s.box) / s.stride + 0.5),
        .cy = (float)((pinhole->cy - s.top - 0.5 * s.box) / s.stride + 0.5),
        .width = (photo->width - s.left - s.box) / s.stride + 1,
        .height = (photo->height - s.top - s.box) / s.stride + 1,
        .near = d->near,
    };
    /* The full-size render, blurred by the box: so a model keeps its look at every sampling. */
    float area = (float)(s.stride * s.stride);
    c.dilation = (CLASSIC_DILATION + (float)(s.box * s.box - 1) / 12) / area;
    c.covered_dilation = d->antialias ? 0 : CLASSIC_DILATION / area;

    double centre[3];
    pinhole_centre(pinhole, centre);
    dataset_position(d, centre, c.centre);
    for (int i = 0; i < 3; i++) {
        double translation = 0;
        for (int j = 0; j < 3; j++) {
            c.rotation[i][j] = (float)pinhole->rotation[i][j];
            translation -= pinhole->rotation[i][j] * (centre[j] - d->origin[j]) * d->scale;
        }
        c.translation[i] = (float)translation;
    }
    return c;
}

struct target dataset_target(const struct dataset *d, size_t view, struct sampling s,
                             const float background[3])
{
    const struct photo *photo = &d->scene.views[view].photo;
    return (struct target){
        .width = photo->width,
        .height = photo->height,
        .channels = photo->channels,
        .masked = photo->masked,
        .stride = s.stride,
        .box = s.box,
        .left = s.left,
        .top = s.top,
        .background = {background[0], background[1], background[2]},
    };
}
