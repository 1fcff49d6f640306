#include "splat/view/easel.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/transfer.h"
#include "splat/dataset.h"

static bool push(const struct easel *e, size_t part, const char *name, op_function *run,
                 const void *args, size_t bytes, struct error *err)
{
    struct op op = {.name = name,
                    .device = e->figure->parts[part].device,
                    .run = run,
                    .arguments = args,
                    .argument_bytes = bytes,
                    .writes = {e->variable}};
    return scope_push(e->scope, &op, err);
}

/* No op is running on return, failed or not, so the host memory is the caller's again. */
static bool copy(const struct easel *e, size_t part, op_function *run, struct transfer t,
                 struct error *err)
{
    bool pushed = push(e, part, "copy", run, &t, sizeof t, err);
    return scope_wait(e->scope, err) && pushed;
}

/* The block goes with its account. */
static bool take(const struct easel *e, size_t part, size_t bytes, void **out, struct error *err)
{
    struct block *block;
    struct stream *stream = device_stream(e->figure->parts[part].device, STREAM_COMPUTE);
    if (!block_alloc(e->accounts[part], stream, MAX(bytes, 1), &block, err))
        return false;
    *out = block_data(block);
    return true;
}

static size_t blocks_of(const struct figure_part *part)
{
    return DIV_UP(part->model.count, BLOCK_GAUSSIANS);
}

static size_t record_bytes(size_t blocks)
{
    return blocks * BLOCK_GAUSSIANS * sizeof(struct record);
}

static bool take_screen(const struct easel *e, size_t part, size_t blocks, struct screen *out,
                        struct error *err)
{
    void *records, *visible;
    if (!take(e, part, record_bytes(blocks), &records, err) ||
        !take(e, part, blocks * sizeof *out->visible, &visible, err))
        return false;
    *out =
        (struct screen){.records = records, .visible = visible, .count = blocks * BLOCK_GAUSSIANS};
    return true;
}

static bool project(const struct easel *e, size_t part, const struct painting *painting,
                    struct screen screen, struct error *err)
{
    const struct figure_part *own = &e->figure->parts[part];
    const struct kernels *kernels;
    struct project_args args = {.model = own->model,
                                .camera = painting->camera,
                                .sh_degree = sh_degree_of(own->model.colour_fields),
                                .screen = screen,
                                .log_scale_shift = painting->log_scale_shift,
                                .shows_depth = painting->shows_depth};
    return kernels_choose(own->device, &kernels, err) &&
           push(e, part, "project", kernels->project, &args, sizeof args, err);
}

/* From another part's device to the first one's, through the host. */
static bool bring(const struct easel *e, size_t part, void *to, const void *from, size_t bytes,
                  struct error *err)
{
    void *host = malloc(bytes);
    bool ok = host ? copy(e, part, transfer_download, (struct transfer){host, from, bytes}, err) &&
                         copy(e, 0, transfer_upload, (struct transfer){to, host, bytes}, err)
                   : error_set(err, ERR_MEMORY, "no host memory to join a model's shards");
    free(host);
    return ok;
}

/* The parts' records follow each other on one screen, each from the start of a block. */
static bool project_all(const struct easel *e, const struct painting *painting,
                        struct screen *whole, struct error *err)
{
    const struct figure *figure = e->figure;
    size_t blocks = 0, first = blocks_of(&figure->parts[0]);
    for (size_t part = 0; part < figure->part_count; part++)
        blocks += blocks_of(&figure->parts[part]);
    if (!take_screen(e, 0, blocks, whole, err) || !project(e, 0, painting, *whole, err))
        return false;
    for (size_t part = 1; part < figure->part_count; part++, first += blocks) {
        struct screen own;
        blocks = blocks_of(&figure->parts[part]);
        if (blocks &&
            !(take_screen(e, part, blocks, &own, err) && project(e, part, painting, own, err) &&
              bring(e, part, whole->records + first * BLOCK_GAUSSIANS, own.records,
                    record_bytes(blocks), err) &&
              bring(e, part, whole->visible + first, own.visible, blocks * sizeof *own.visible,
                    err)))
            return false;
    }
    return true;
}

static bool easel_open(struct easel *e, const struct figure *figure, struct error *err)
{
    *e = (struct easel){.figure = figure};
    if (!scope_open(figure->engine, &e->scope, err) ||
        !scope_add_variable(e->scope, &e->variable, err))
        return false;
    for (size_t part = 0; part < figure->part_count; part++)
        if (!account_open(figure->parts[part].device, &e->accounts[part], err))
            return false;
    return kernels_choose(figure->parts[0].device, &e->kernels, err) &&
           e->kernels->workspace_open(e->accounts[0], &e->workspace, err);
}

bool easel_paint(struct easel *e, const struct figure *figure, const struct painting *painting,
                 struct error *err)
{
    int width = painting->camera.width, height = painting->camera.height;
    struct blend_args blend = {.min_transmittance = VIEWER_MIN_TRANSMITTANCE};
    void *planes;
    if (!easel_open(e, figure, err) || !take(e, 0, image_bytes(width, height), &planes, err) ||
        !project_all(e, painting, &blend.screen, err))
        return false;
    blend.workspace = e->workspace;
    blend.image = e->image = (struct image){planes, width, height, 0};
    memcpy(blend.background, painting->background, sizeof blend.background);
    return push(e, 0, "bin", e->kernels->bin, &blend, sizeof blend, err) &&
           push(e, 0, "blend", e->kernels->blend, &blend, sizeof blend, err);
}

bool easel_read(struct easel *e, struct image *out, struct error *err)
{
    size_t bytes = image_bytes(e->image.width, e->image.height);
    *out = e->image;
    if (device_type(e->figure->parts[0].device) == DEVICE_CPU)
        return scope_wait(e->scope, err);
    out->planes = e->host_planes = malloc(bytes);
    return out->planes ? copy(e, 0, transfer_download,
                              (struct transfer){out->planes, e->image.planes, bytes}, err)
                       : error_set(err, ERR_MEMORY, "no host memory for a frame");
}

bool easel_score(struct easel *e, const struct target *target, bool with_ssim,
                 struct loss_terms *terms, struct error *err)
{
    struct loss_args loss = {
        .workspace = e->workspace, .image = e->image, .target = *target, .ssim_weight = with_ssim};
    size_t bytes = (size_t)(target->channels + target->masked) * (size_t)target->width *
                       (size_t)target->height +
                   PHOTO_PADDING_BYTES;
    void *photo = NULL, *sums;
    if (device_type(e->figure->parts[0].device) != DEVICE_CPU) {
        if (!take(e, 0, bytes, &photo, err) ||
            !copy(e, 0, transfer_upload, (struct transfer){photo, target->planes, bytes}, err))
            return false;
        loss.target.planes = photo;
    }
    if (!take(e, 0, sizeof *terms, &sums, err))
        return false;
    loss.terms = sums;
    bool pushed = push(e, 0, "loss", e->kernels->loss, &loss, sizeof loss, err);
    return copy(e, 0, transfer_download, (struct transfer){terms, sums, sizeof *terms}, err) &&
           pushed;
}

void easel_close(struct easel *e)
{
    scope_close(e->scope);
    if (e->workspace)
        e->kernels->workspace_close(e->workspace,
                                    device_stream(e->figure->parts[0].device, STREAM_COMPUTE));
    for (size_t part = 0; part < MAX_DEVICES; part++)
        account_close(e->accounts[part]);
    free(e->host_planes);
    *e = (struct easel){0};
}

bool upload_alone(struct engine *engine, struct device *device, struct account *account,
                  const void *host, size_t bytes, void **out, struct error *err)
{
    const struct figure figure = {.parts = {{.device = device}}};
    struct easel e = {.figure = &figure, .accounts = {account}};
    bool ok = scope_open(engine, &e.scope, err) && take(&e, 0, bytes, out, err) &&
              copy(&e, 0, transfer_upload, (struct transfer){*out, host, bytes}, err);
    scope_close(e.scope);
    return ok;
}
