#include "splat/operators.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/plugin/part.h"

/* More than the trainer's own batches leave pending, so only a plugin's slow ops hold it back. */
enum { MOST_PENDING_OPS_A_DEVICE = 400 };

_Static_assert((int)FIELD_POSITION == GTRAIN_POSITION && (int)FIELD_LOG_SCALE == GTRAIN_LOG_SCALE &&
                   (int)FIELD_ROTATION == GTRAIN_ROTATION &&
                   (int)FIELD_OPACITY_LOGIT == GTRAIN_OPACITY_LOGIT,
               "the ABI is frozen");

/* The first that the job wants after `part`, or from the start if that is NULL. */
static const struct plugin_part *next_wanted(const struct job_host *host,
                                             const struct plugin_part *part)
{
    const struct job_kind *kind = host->kind;
    for (size_t i = part ? (size_t)(part - kind->parts) + 1 : 0; kind && i < kind->part_count; i++)
        if (plugin_part_is_wanted(&kind->parts[i], host->options))
            return &kind->parts[i];
    return NULL;
}

static bool blame(const struct plugin_job *job, struct error *err)
{
    return error_prefix(err, "%s", job->part->name);
}

void operators_note_needs(const struct job_host *host)
{
    struct splat_options *options = host->options;
    for (const struct plugin_part *part = NULL; (part = next_wanted(host, part));) {
        options->has_image_loss |= part->hooks.image_loss != NULL;
        options->has_regulariser |= part->hooks.regularise != NULL;
    }
}

bool operators_check_device(const struct job_host *host, enum device_type type, struct error *err)
{
    for (const struct plugin_part *part = NULL; (part = next_wanted(host, part));)
        if (!plugin_part_check_device(part, type, err))
            return false;
    return true;
}

bool operators_prepare(struct operators *o, const struct job_host *host,
                       const struct dataset *dataset, struct error *err)
{
    const struct splat_options *options = host->options;
    *o = (struct operators){.has_image_loss = options->has_image_loss,
                            .has_regulariser = options->has_regulariser,
                            .dataset = dataset};
    for (const struct plugin_part *part = NULL; (part = next_wanted(host, part));) {
        if (!o->jobs && !(o->jobs = calloc(host->kind->part_count, sizeof *o->jobs)))
            return error_set(err, ERR_MEMORY, "no host memory for the job's operators");
        struct plugin_job *job = &o->jobs[o->count++];
        if (!plugin_job_prepare(job, part, host, options->steps, err))
            return blame(job, err);
    }
    return true;
}

static void show_schedule(struct plugin_job *job, const struct schedule *schedule)
{
    job->shown.step = schedule->step;
    job->shown.steps = schedule->steps;
}

bool operators_open(struct operators *o, const struct job_devices *devices, const struct crew *crew,
                    const struct schedule *schedule, struct error *err)
{
    for (size_t i = 0; i < o->count; i++) {
        show_schedule(&o->jobs[i], schedule);
        if (!plugin_job_open(&o->jobs[i], devices, crew->communicator, err))
            return blame(&o->jobs[i], err);
    }
    return true;
}

void operators_close(struct operators *o)
{
    for (size_t i = 0; i < o->count; i++)
        plugin_job_close(&o->jobs[i]);
    free(o->jobs);
    *o = (struct operators){0};
}

static struct gtrain_gaussians gaussians_of(const struct occasion *occasion,
                                            const struct model_arrays *model)
{
    const struct dataset *d = occasion->operators->dataset;
    return (struct gtrain_gaussians){.size = sizeof(struct gtrain_gaussians),
                                     .step = occasion->step,
                                     .progress = occasion->progress,
                                     .count = model->count,
                                     .total_count = occasion->total_count,
                                     .geometry = model->arrays[ARRAY_GEOMETRY],
                                     .colour = model->arrays[ARRAY_COLOUR],
                                     .block = BUNDLE_GAUSSIANS,
                                     .geometry_fields = GEOMETRY_FIELDS,
                                     .colour_fields = (size_t)model->colour_fields,
                                     .origin = {d->origin[0], d->origin[1], d->origin[2]},
                                     .scale = d->scale};
}

bool operators_after_step(struct operators *o, const struct model *model,
                          const struct schedule *schedule, struct error *err)
{
    const struct crew *crew = model->crew;
    if (o->count == 0)
        return true;
    const struct occasion occasion = {.operators = o,
                                      .step = schedule->step,
                                      .progress = (float)schedule->progress,
                                      .total_count = (uint32_t)model->count};
    struct gtrain_gaussians parts[MAX_DEVICES];
    const struct gtrain_gaussians *listed[MAX_DEVICES];
    for (size_t i = 0; i < crew->count; i++) {
        struct model_arrays arrays = model_arrays(model, i);
        parts[i] = gaussians_of(&occasion, &arrays);
        parts[i].variable = (struct gtrain_variable *)model->parts[i].variable;
        listed[i] = &parts[i];
    }
    for (struct plugin_job *job = o->jobs; job < o->jobs + o->count; job++) {
        const struct gtrain_operator *hooks = &job->part->hooks;
        show_schedule(job, schedule);
        if (hooks->after_step &&
            !plugin_result(hooks->after_step(&job->shown, listed, plugin_failure(err)), err))
            return blame(job, err);
    }
    if (schedule_is_over(schedule)) /* So that the last metrics are in. */
        return scope_wait(crew->scope, err);
    return scope_wait_for_room(crew->scope, MOST_PENDING_OPS_A_DEVICE * crew->count, err);
}

bool operators_save(struct operators *o, struct snapshot *snapshot, struct error *err)
{
    for (size_t i = 0; i < o->count; i++)
        if (!plugin_job_save(&o->jobs[i], snapshot, err))
            return blame(&o->jobs[i], err);
    return true;
}

void operators_read_metrics(const struct operators *o, struct job_progress *progress)
{
    for (size_t i = 0; i < o->count; i++)
        plugin_job_read_metrics(&o->jobs[i], progress);
}

bool operators_report(const struct operators *o, cJSON *report, struct error *err)
{
    for (size_t i = 0; i < o->count; i++)
        if (!plugin_job_report(&o->jobs[i], report, err))
            return false;
    return true;
}

bool operators_add_image_loss(struct stream *stream, const struct site *site,
                              const struct occasion *occasion, const struct loss_args *loss,
                              struct error *err)
{
    const struct operators *o = occasion->operators;
    const struct target *target = &loss->target;
    struct gtrain_image_loss shown = {.size = sizeof shown,
                                      .step = occasion->step,
                                      .progress = occasion->progress,
                                      .view_name = o->dataset->scene.views[occasion->view].name,
                                      .image = loss->image.planes,
                                      .gradient = loss->gradient.planes,
                                      .width = loss->image.width,
                                      .height = loss->image.height,
                                      .row_floats = image_padded(loss->image.width),
                                      .plane_floats = image_padded(loss->image.width) *
                                                      image_padded(loss->image.height),
                                      .photo = target->planes,
                                      .photo_width = target->width,
                                      .photo_height = target->height,
                                      .photo_channels = target->channels,
                                      .has_mask = target->masked,
                                      .left = target->left,
                                      .top = target->top,
                                      .stride = target->stride,
                                      .box = target->box};
    memcpy(shown.background, target->background, sizeof shown.background);
    for (struct plugin_job *job = o->jobs; job < o->jobs + o->count; job++) {
        const struct gtrain_operator *hooks = &job->part->hooks;
        struct plugin_stream on = plugin_stream_of(job, stream, (int)site->place);
        if (hooks->image_loss &&
            !plugin_result(hooks->image_loss(&on.shown, &shown, plugin_failure(err)), err))
            return blame(job, err);
    }
    return true;
}

static bool regularise(struct stream *stream, const struct site *site,
                       const struct occasion *occasion, const struct update_args *stored,
                       struct error *err)
{
    const struct operators *o = occasion->operators;
    struct gtrain_gaussians shown = gaussians_of(occasion, &stored->view.model);
    shown.geometry_gradient = stored->geometry_gradient;
    shown.colour_gradient = stored->colour_gradient;
    for (struct plugin_job *job = o->jobs; job < o->jobs + o->count; job++) {
        const struct gtrain_operator *hooks = &job->part->hooks;
        struct plugin_stream on = plugin_stream_of(job, stream, (int)site->place);
        if (hooks->regularise &&
            !plugin_result(hooks->regularise(&on.shown, &shown, plugin_failure(err)), err))
            return blame(job, err);
    }
    return true;
}

bool operators_update(struct stream *stream, const struct site *site,
                      const struct occasion *occasion, struct update_args update,
                      struct buffer *scratch, struct error *err)
{
    const struct model_arrays *model = &update.view.model;
    bool applies = update.form == UPDATE_FUSED;
    if (applies) {
        size_t geometry = model_array_bytes(model, ARRAY_GEOMETRY);
        size_t colour = model_array_bytes(model, ARRAY_COLOUR);
        if (!buffer_reserve(scratch, site->account, stream, geometry + colour, err))
            return false;
        update.geometry_gradient = buffer_data(scratch);
        update.colour_gradient = update.geometry_gradient + geometry / sizeof(float);
    }
    update.form = UPDATE_STORE;
    if (!site->kernels->update(stream, &update, err) ||
        !regularise(stream, site, occasion, &update, err))
        return false;
    update.form = UPDATE_APPLY;
    return !applies || site->kernels->update(stream, &update, err);
}
