#include "splat/pipeline.h"

#include <stdlib.h>
#include <string.h>

struct custom_loss {
    const struct site *site;
    struct occasion occasion;
    struct loss_args loss;
};

struct updating {
    struct pipeline *pipeline;
    struct occasion occasion;
    struct update_args update;
};

bool pipeline_open(struct pipeline *p, const struct site *site, struct error *err)
{
    *p = (struct pipeline){.site = site};
    return scope_add_variable(site->scope, &p->screen_variable, err) &&
           scope_add_variable(site->scope, &p->image_variable, err) &&
           site->kernels->workspace_open(site->account, &p->workspace, err) &&
           site_reserve(site, &p->terms, sizeof(struct loss_terms), p->image_variable, err);
}

void pipeline_close(struct pipeline *p)
{
    if (!p->site)
        return;
    struct buffer *buffers[] = {&p->records, &p->record_gradients, &p->visible, &p->image,
                                &p->exposed, &p->image_gradient,   &p->terms,   &p->regularised};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i], p->site->stream);
    p->site->kernels->workspace_close(p->workspace, p->site->stream);
    *p = (struct pipeline){0};
}

bool pipeline_release(struct pipeline *p, struct error *err)
{
    enum { WORTH_RELEASING_BYTES = 16 << 20 };
    if (buffer_bytes(&p->records) <= WORTH_RELEASING_BYTES)
        return true;
    if (!scope_wait_variable(p->site->scope, p->screen_variable, err))
        return false;
    buffer_free(&p->records, p->site->stream);
    buffer_free(&p->record_gradients, p->site->stream);
    return true;
}

static bool reserve_image(struct pipeline *p, struct buffer *buffer, const struct camera *camera,
                          struct image *out, struct error *err)
{
    if (!site_reserve(p->site, buffer, image_bytes(camera->width, camera->height),
                      p->image_variable, err))
        return false;
    *out = (struct image){buffer_data(buffer), camera->width, camera->height, 0};
    return true;
}

static bool reserve_screen(struct pipeline *p, size_t count, struct screen *out, struct error *err)
{
    size_t blocks = DIV_UP(count, BLOCK_GAUSSIANS), slots = blocks * BLOCK_GAUSSIANS;
    struct variable *user = p->screen_variable;
    if (!site_reserve(p->site, &p->records, slots * sizeof *out->records, user, err) ||
        !site_reserve(p->site, pipeline_gradients(p), slots * sizeof *out->gradients, user, err) ||
        !site_reserve(p->site, &p->visible, blocks * sizeof *out->visible, user, err))
        return false;
    *out = (struct screen){buffer_data(&p->records), buffer_data(pipeline_gradients(p)),
                           buffer_data(&p->visible), count};
    return true;
}

/* For the stages that use the workspace, which the image's variable stands for too. */
static bool push_on_image(struct pipeline *p, const char *name, op_function *run, const void *args,
                          size_t bytes, struct error *err)
{
    struct access access = {.reads = {p->screen_variable}, .writes = {p->image_variable}};
    return site_push(p->site, name, run, args, bytes, access, err);
}

struct blend_args pipeline_blend_args(const struct pipeline *p, const struct shot *shot,
                                      const struct lesson *lesson)
{
    struct blend_args blend = {.workspace = p->workspace,
                               .min_transmittance = shot->min_transmittance,
                               .min_backward_transmittance = lesson->min_backward_transmittance,
                               .min_alpha = shot->min_alpha,
                               .statistics = lesson->statistics};
    memcpy(blend.background, shot->target.background, sizeof blend.background);
    return blend;
}

struct loss_args pipeline_loss_args(const struct pipeline *p, const struct shot *shot,
                                    const struct lesson *lesson)
{
    return (struct loss_args){.workspace = p->workspace,
                              .target = shot->target,
                              .absolute_weight = lesson->absolute_weight,
                              .squared_weight = lesson->squared_weight,
                              .ssim_weight = lesson->ssim_weight,
                              .narrow_window = lesson->narrow_window,
                              .terms = buffer_data(&p->terms)};
}

struct update_args pipeline_update_args(const struct pipeline *p, const struct lesson *lesson)
{
    return (struct update_args){.form = lesson->stored.variable ? UPDATE_STORE : UPDATE_FUSED,
                                .optimiser = lesson->optimiser,
                                .statistics = lesson->statistics,
                                .geometry_gradient = lesson->stored.geometry,
                                .colour_gradient = lesson->stored.colour,
                                .workspace = p->workspace};
}

/* Leaves the arguments for the backward pass in *view and *blend. */
static bool push_render(struct pipeline *p, const struct model *model, const struct shot *shot,
                        const struct lesson *lesson, struct project_args *view,
                        struct blend_args *blend, struct error *err)
{
    const struct kernels *k = p->site->kernels;
    *view = (struct project_args){.model = model_arrays(model, p->site->place),
                                  .camera = shot->camera,
                                  .sh_degree = shot->sh_degree,
                                  .min_alpha = shot->min_alpha,
                                  .binning = p->workspace};
    *blend = pipeline_blend_args(p, shot, lesson);
    blend->view_number = lesson->view_number;
    blend->generation = model->generation;
    if (!reserve_screen(p, model->count, &view->screen, err) ||
        !reserve_image(p, &p->image, &shot->camera, &blend->image, err))
        return false;
    blend->screen = view->screen;
    struct access access = {.reads = {model->parts[p->site->place].variable},
                            .writes = {p->screen_variable, p->image_variable}};
    return site_push(p->site, "project", k->project, view, sizeof *view, access, err) &&
           push_on_image(p, "bin", k->bin, blend, sizeof *blend, err) &&
           push_on_image(p, "blend", k->blend, blend, sizeof *blend, err);
}

static bool run_custom_loss(struct stream *stream, const void *args, struct error *err)
{
    const struct custom_loss *c = args;
    return operators_add_image_loss(stream, c->site, &c->occasion, &c->loss, err);
}

static bool push_comparison(struct pipeline *p, const struct shot *shot,
                            const struct lesson *lesson, const struct loss_args *loss,
                            struct error *err)
{
    struct access access = {.reads = {shot->photo_variable}, .writes = {p->image_variable}};
    struct custom_loss custom = {p->site, lesson->occasion, *loss};
    return site_push(p->site, "loss", p->site->kernels->loss, loss, sizeof *loss, access, err) &&
           (!occasion_has_image_loss(&lesson->occasion) ||
            site_push(p->site, "image_loss", run_custom_loss, &custom, sizeof custom, access, err));
}

static bool push_loss(struct pipeline *p, const struct shot *shot, const struct lesson *lesson,
                      const struct blend_args *blend, struct error *err)
{
    const struct kernels *k = p->site->kernels;
    struct loss_args loss = pipeline_loss_args(p, shot, lesson);
    loss.image = blend->image;
    loss.gradient = blend->gradient;
    if (!lesson->exposure)
        return push_comparison(p, shot, lesson, &loss, err);

    if (!reserve_image(p, &p->exposed, &shot->camera, &loss.image, err))
        return false;
    struct exposure_args exposure = {.workspace = p->workspace,
                                     .exposure = lesson->exposure,
                                     .image = blend->image,
                                     .exposed = loss.image,
                                     .gradient = blend->gradient,
                                     .rate = lesson->exposure_rate};
    return push_on_image(p, "exposure", k->expose, &exposure, sizeof exposure, err) &&
           push_comparison(p, shot, lesson, &loss, err) &&
           push_on_image(p, "exposure", k->expose_backward, &exposure, sizeof exposure, err);
}

bool pipeline_run_update(struct pipeline *p, struct stream *stream,
                         const struct update_args *update, const struct occasion *occasion,
                         struct error *err)
{
    if (occasion_has_regulariser(occasion))
        return operators_update(stream, p->site, occasion, *update, &p->regularised, err);
    return p->site->kernels->update(stream, update, err);
}

static bool run_update(struct stream *stream, const void *args, struct error *err)
{
    const struct updating *u = args;
    return pipeline_run_update(u->pipeline, stream, &u->update, &u->occasion, err);
}

bool pipeline_train(struct pipeline *p, const struct model *model, const struct shot *shot,
                    const struct lesson *lesson, struct error *err)
{
    const struct kernels *k = p->site->kernels;
    struct update_args update = pipeline_update_args(p, lesson);
    struct blend_args blend;
    if (!push_render(p, model, shot, lesson, &update.view, &blend, err) ||
        !reserve_image(p, &p->image_gradient, &shot->camera, &blend.gradient, err))
        return false;
    blend.update_follows = true;
    struct variable *own = model->parts[p->site->place].variable, *stored = lesson->stored.variable;
    if (stored)
        update.view.model.arrays[ARRAY_STATISTICS] = lesson->stored.statistics;
    struct access backward = {.writes = {p->image_variable, p->screen_variable}};
    struct access apply = {.reads = {p->screen_variable, p->image_variable, own},
                           .writes = {stored ? stored : own}};
    struct updating updating = {p, lesson->occasion, update};
    _Static_assert(sizeof updating <= OP_MAX_ARGUMENT_BYTES, "an op copies it");
    return push_loss(p, shot, lesson, &blend, err) &&
           site_push(p->site, "blend_backward", k->blend_backward, &blend, sizeof blend, backward,
                     err) &&
           site_push(p->site, "update", run_update, &updating, sizeof updating, apply, err);
}

bool pipeline_count_skipped(struct pipeline *p, size_t *steps, struct error *err)
{
    const struct kernels *k = p->site->kernels;
    if (!scope_wait_variable(p->site->scope, p->image_variable, err))
        return false;
    *steps = k->skipped_steps ? k->skipped_steps(p->workspace) : 0;
    return true;
}

bool pipeline_score(struct pipeline *p, const struct model *model, const struct shot *shot,
                    struct loss_terms *terms, struct error *err)
{
    struct project_args view;
    struct blend_args blend;
    return push_render(p, model, shot, &SCORING, &view, &blend, err) &&
           push_loss(p, shot, &SCORING, &blend, err) &&
           site_download(p->site, terms, buffer_data(&p->terms), sizeof *terms, p->image_variable,
                         err);
}

/* In this order, the compiler uses vectors. NaN becomes 0. */
static void round_to_bytes(const float *from, size_t count, uint8_t *restrict to)
{
    for (size_t i = 0; i < count; i++) {
        float level = from[i] * 255 + 0.5f;
        level = level > 0 ? level : 0;
        to[i] = (uint8_t)(int)(level < 255 ? level : 255);
    }
}

bool pipeline_fetch_image(struct pipeline *p, int width, int height, struct photo *out,
                          struct error *err)
{
    size_t bytes = image_bytes(width, height);
    struct image image = {malloc(bytes), width, height, 0};
    *out = (struct photo){.width = width, .height = height, .channels = 3};
    out->planes = calloc(3 * (size_t)width * (size_t)height + PHOTO_PADDING_BYTES, 1);
    bool ok = image.planes && out->planes
                  ? site_download(p->site, image.planes, buffer_data(&p->image), bytes,
                                  p->image_variable, err)
                  : error_set(err, ERR_MEMORY, "no host memory for a %dx%d render", width, height);
    for (int row = 0; ok && row < 3 * height; row++)
        round_to_bytes(image_row(image, row / height, row % height), (size_t)width,
                       out->planes + (size_t)row * (size_t)width);
    free(image.planes);
    return ok;
}
