#include "splat/view/subject.h"

#include <stdlib.h>

#include "splat/scene/photo.h"
#include "splat/scene/space.h"
#include "splat/view/pixels.h"

bool subject_new(struct engine *engine, const struct splat_options *options, struct subject **out,
                 struct error *err)
{
    struct subject *s = *out = calloc(1, sizeof *s);
    if (!s)
        return error_set(err, ERR_MEMORY, "no host memory to view a model");
    s->figure.engine = engine;
    s->placement = PLACEMENT_UNCHANGED;
    s->room_bytes = SIZE_MAX;
    s->antialias = options->antialias;
    if (!options->background.random)
        memcpy(s->background, options->background.rgb, sizeof s->background);
    return true;
}

void subject_free(void *subject)
{
    struct subject *s = subject;
    if (!s)
        return;
    account_close(s->account);
    dataset_close(&s->own_dataset);
    free(s);
}

void subject_use_dataset(struct subject *s, const struct dataset *dataset)
{
    s->dataset = dataset;
    s->near = dataset->near / dataset->scale;
}

size_t subject_gaussians(const struct subject *s)
{
    size_t count = 0;
    for (size_t part = 0; part < s->figure.part_count; part++)
        count += s->figure.parts[part].model.count;
    return count;
}

/* In double precision until the last, since a scene may lie far from its origin. */
static void pose_camera(const struct subject *s, const struct view_camera *view, struct camera *c)
{
    const struct placement *p = &s->placement;
    double offset[3], centre[3];
    for (int j = 0; j < 3; j++)
        offset[j] = (view->position[j] - p->origin[j]) * s->scale;
    apply3(p->rotation, offset, centre);
    for (int i = 0; i < 3; i++) {
        double row[3];
        apply3(p->rotation, view->rotation[i], row);
        for (int j = 0; j < 3; j++)
            c->rotation[i][j] = (float)row[j];
        c->translation[i] = (float)CLAMP(-dot3(row, centre), -1e18, 1e18);
        c->centre[i] = (float)CLAMP(centre[i], -1e18, 1e18);
    }
    c->near = (float)(s->near * s->scale);
}

static bool read_pixels(struct easel *easel, bool depth, struct rgb_image *out, struct error *err)
{
    struct image image;
    if (!easel_read(easel, &image, err) || !rgb_image_alloc(out, image.width, image.height, err))
        return false;
    (depth ? pixels_of_depth : pixels_of_colour)(image, out);
    return true;
}

bool subject_render(void *subject, const struct frame_request *request, struct rgb_image *out,
                    struct error *err)
{
    const struct subject *s = subject;
    const struct view_camera *view = &request->camera;
    struct painting painting = {
        .camera = {.fx = (float)view->fx,
                   .fy = (float)view->fy,
                   .cx = (float)view->cx,
                   .cy = (float)view->cy,
                   .width = view->width,
                   .height = view->height,
                   .dilation = CLASSIC_DILATION,
                   .covered_dilation = s->antialias ? 0 : CLASSIC_DILATION},
        .log_scale_shift = (float)log(request->scale),
        .shows_depth = request->depth,
    };
    pose_camera(s, view, &painting.camera);
    if (!request->depth)
        memcpy(painting.background, s->background, sizeof painting.background);
    struct easel easel;
    bool ok = easel_paint(&easel, &s->figure, &painting, err) &&
              read_pixels(&easel, request->depth, out, err);
    easel_close(&easel);
    return ok;
}

bool subject_photograph(void *subject, size_t view, struct rgb_image *out, struct error *err)
{
    const struct subject *s = subject;
    struct photo photo;
    if (!s->dataset || view >= s->dataset->scene.view_count)
        return error_set(err, ERR_NOT_FOUND, "there is no photograph %zu", view);
    if (!scene_borrow_photo(&s->dataset->scene, view, &photo, err))
        return false;
    bool ok = rgb_image_alloc(out, photo.width, photo.height, err);
    if (ok)
        pixels_of_photo(&photo, s->background, out);
    scene_return_photo(&s->dataset->scene, view);
    return ok;
}

bool subject_score(const struct subject *s, size_t view, int stride, struct scores *out,
                   struct rgb_image *render, struct error *err)
{
    const struct dataset *d = s->dataset;
    const struct sampling sampling = {.stride = stride, .box = 1};
    const struct view_camera pose = view_camera_of(&d->scene.views[view]);
    struct painting painting = {.camera = dataset_camera(d, view, sampling)};
    struct target target = dataset_target(d, view, sampling, s->background);
    struct photo photo;
    if (!scene_borrow_photo(&d->scene, view, &photo, err))
        return false;
    target.planes = photo.planes;
    target.channels = photo.channels;
    target.masked = photo.masked;
    pose_camera(s, &pose, &painting.camera);
    if (s->antialias)
        painting.camera.covered_dilation = 0;
    memcpy(painting.background, s->background, sizeof painting.background);

    struct easel easel;
    struct loss_terms terms;
    bool ok = easel_paint(&easel, &s->figure, &painting, err) &&
              easel_score(&easel, &target, stride == 1, &terms, err) &&
              (!render || read_pixels(&easel, false, render, err));
    easel_close(&easel);
    if (ok)
        *out = scores_of(&terms, &photo, stride);
    scene_return_photo(&d->scene, view);
    return ok;
}
