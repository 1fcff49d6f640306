#include "splat/dataset.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "splat/ranking.h"
#include "splat/scene/colmap.h"

enum { DEPTH_SAMPLES = 4096 };

#define WORLD_EXTENT 5.0 /* About what COLMAP gives, and so what the papers' constants assume. */
#define VIEWER_NEAR 0.2  /* In the user's units. */

static bool split_views(struct dataset *d, size_t holdout, struct error *err)
{
    size_t count = d->scene.view_count;
    d->train = calloc(count, sizeof *d->train);
    d->held_out = calloc(count, sizeof *d->held_out);
    if (!d->train || !d->held_out)
        return error_set(err, ERR_MEMORY, "no host memory for a list of %zu views", count);
    for (uint32_t v = 0; v < count; v++) {
        if (holdout && v % holdout == 0)
            d->held_out[d->held_out_count++] = v;
        else
            d->train[d->train_count++] = v;
    }
    if (d->train_count == 0)
        return error_set(err, ERR_USAGE,
                         "--holdout %zu leaves none of the %zu images to train on; try 8, or 0",
                         holdout, count);
    return true;
}

static void camera_centre(const struct pinhole *c, double centre[3])
{
    for (int j = 0; j < 3; j++)
        centre[j] =
            -(c->rotation[0][j] * c->translation[0] + c->rotation[1][j] * c->translation[1] +
              c->rotation[2][j] * c->translation[2]);
}

/* Sets the origin, and returns the cameras' radius around it. */
static double centre_cameras(struct dataset *d)
{
    double centre[3], radius = 0;
    for (size_t i = 0; i < d->train_count; i++) {
        const struct view *view = &d->scene.views[d->train[i]];
        camera_centre(&view->camera, centre);
        for (int j = 0; j < 3; j++)
            d->origin[j] += centre[j] / (double)d->train_count;
        d->pixels += (double)view->photo.width * view->photo.height / (double)d->train_count;
    }
    for (size_t i = 0; i < d->train_count; i++) {
        camera_centre(&d->scene.views[d->train[i]].camera, centre);
        radius = fmax(radius, hypot(hypot(centre[0] - d->origin[0], centre[1] - d->origin[1]),
                                    centre[2] - d->origin[2]));
    }
    return radius;
}

/* The median over a sample of points in view, or 0 if there are none. */
static float median_depth(const struct dataset *d)
{
    float depths[DEPTH_SAMPLES], position[3], seen[3];
    size_t count = 0;
    for (size_t i = 0; d->scene.point_count && i < DEPTH_SAMPLES; i++) {
        struct camera camera = dataset_camera(d, d->train[i % d->train_count], EVERY_PIXEL);
        dataset_position(d, d->scene.points[i * d->scene.point_count / DEPTH_SAMPLES].position,
                         position);
        if (camera_sees(&camera, position, seen))
            depths[count++] = seen[2];
    }
    return count ? nth_smallest(depths, count, count / 2) : 0;
}

bool dataset_survey(const struct job_host *host, struct survey *survey, struct error *err)
{
    const struct splat_options *options = host->options;
    struct job_host quiet = *host;
    quiet.log = NULL;
    struct source *source = NULL;
    struct capture c = {0};
    bool ok = source_open(host->input, &source, err) && colmap_read(source, &quiet, &c, err);
    *survey = (struct survey){.known = ok, .train_views = c.shot_count, .points = c.point_count};
    if (options->holdout)
        survey->train_views -= DIV_UP(c.shot_count, (size_t)options->holdout);
    for (size_t i = 0; i < c.shot_count; i++) {
        size_t pixels = (size_t)(DIV_UP(c.shots[i].width, options->downscale) *
                                 DIV_UP(c.shots[i].height, options->downscale));
        survey->mean_pixels += (double)pixels / (double)c.shot_count;
        survey->largest_pixels = MAX(survey->largest_pixels, pixels);
    }
    survey->largest_photo_bytes = 4 * survey->largest_pixels;
    capture_free(&c);
    source_close(source);
    if (!ok && err->code == ERR_NOT_FOUND)
        err->code = ERR_INPUT;
    return ok;
}

bool dataset_open(struct dataset *d, const struct job_host *host, struct error *err)
{
    const struct splat_options *options = host->options;
    *d = (struct dataset){.scale = 1, .antialias = options->antialias};
    if (!scene_load(&d->scene, host, (int)options->downscale, err) ||
        !split_views(d, (size_t)options->holdout, err))
        return false;

    double radius = centre_cameras(d), depth = median_depth(d);
    if (depth == 0)
        depth = radius > 0 ? radius : 1;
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
    camera_centre(pinhole, centre);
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
        .planes = photo->planes,
        .width = photo->width,
        .height = photo->height,
        .channels = photo->channels,
        .stride = s.stride,
        .box = s.box,
        .left = s.left,
        .top = s.top,
        .background = {background[0], background[1], background[2]},
    };
}

bool camera_sees(const struct camera *c, const float position[3], float seen[3])
{
    for (int i = 0; i < 3; i++)
        seen[i] = c->rotation[i][0] * position[0] + c->rotation[i][1] * position[1] +
                  c->rotation[i][2] * position[2] + c->translation[i];
    if (!(seen[2] > c->near))
        return false;
    seen[0] = seen[0] / seen[2] * c->fx + c->cx;
    seen[1] = seen[1] / seen[2] * c->fy + c->cy;
    return seen[0] >= 0 && seen[0] < (float)c->width && seen[1] >= 0 && seen[1] < (float)c->height;
}
