#include "splat/model_export.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/paths.h"
#include "splat/export/formats.h"
#include "splat/export/inria.h"
#include "splat/frame.h"
#include "splat/state.h"

/* A model as its files hold it. */
struct arranged {
    struct cloud cloud;
    struct placement placement;
};

/* A crop or a format that does not suit the model must not cost the training. */
static bool forgive_input(const struct trainer *t, const char *outcome, const struct error *err)
{
    if (err->code == ERR_INPUT)
        job_log(t->host, LOG_WARNING, "%s: %s", outcome, err->text);
    return err->code == ERR_INPUT;
}

/* The caller frees the cloud, also after a failure. */
static bool arranged_open(struct arranged *p, const struct trainer *t, struct model_arrays *looks,
                          struct error *err)
{
    const struct splat_options *options = t->run.options;
    struct file_frame frame = file_frame_of_dataset(&t->dataset);
    struct upright upright;
    struct crop crop;
    *p = (struct arranged){.placement = PLACEMENT_UNCHANGED};
    memcpy(p->placement.origin, t->dataset.export_offset, sizeof p->placement.origin);
    bool ok = cloud_of_model(looks, &frame, &p->cloud, err);
    host_model_free(looks);
    return ok && upright_parse(options->upright ? "auto" : "off", &upright, err) &&
           crop_parse(options->crop, &crop, err) &&
           (cloud_arrange(&p->cloud, &upright, &crop, &t->dataset.scene, &p->placement, err) ||
            forgive_input(t, "the model is not cropped", err));
}

bool model_export_iteration(const struct trainer *t, struct model_arrays *looks, struct error *err)
{
    char path[PATH_MAX];
    struct arranged p;
    bool ok = arranged_open(&p, t, looks, err) &&
              inria_model_path(path, t->host->work_folder, t->run.schedule.step, err) &&
              cloud_write(&p.cloud, FORMAT_PLY, path, &(struct cloud_writing){0}, err);
    cloud_free(&p.cloud);
    return ok;
}

static bool take_saved_iterations(const struct trainer *t, const char *folder, struct error *err)
{
    const char *list = t->run.options->save_iterations;
    for (int64_t step = 0; (step = step_list_next(list, step)) && step < t->run.schedule.step;) {
        char from[PATH_MAX], to[PATH_MAX];
        if (!inria_model_path(from, t->host->work_folder, step, err) ||
            !inria_model_path(to, folder, step, err))
            return false;
        if (link(from, to) != 0)
            job_log(t->host, LOG_WARNING, "the model of step %" PRId64 " is missing: %s", step,
                    strerror(errno));
    }
    return true;
}

static bool write_formats(const struct trainer *t, const struct cloud *cloud, const char *folder,
                          struct error *err)
{
    unsigned formats = t->run.options->export_formats | 1u << FORMAT_PLY;
    for (enum cloud_format format = 0; format < CLOUD_FORMATS; format++) {
        char path[PATH_MAX];
        struct cloud_writing writing = {.cancelled = t->host->cancelled};
        if (!(formats >> format & 1))
            continue;
        if (!path_format(path, err, "%s/model.%s", folder, cloud_format_name(format)) ||
            (!cloud_write(cloud, format, path, &writing, err) &&
             (format == FORMAT_PLY || !forgive_input(t, "a format is left out", err))))
            return false;
        if (writing.warning[0])
            job_log(t->host, LOG_WARNING, "%s", writing.warning);
    }
    return true;
}

static bool write_original_layout(const struct trainer *t, const struct arranged *p,
                                  const char *folder, struct error *err)
{
    const struct splat_options *options = t->run.options;
    struct inria_run run = {.scene = &t->dataset.scene,
                            .placement = &p->placement,
                            .held_out = t->dataset.held_out,
                            .held_out_count = t->dataset.held_out_count,
                            .source_path = t->host->input,
                            .model_path = "",
                            .images = options->images[0] ? options->images : NULL,
                            .resolution = (int)options->resolution,
                            .white_background = option_colour_is_white(&options->background),
                            .iteration = t->run.schedule.step};
    return inria_write_folder(folder, &run, &p->cloud, err) &&
           (!t->host->work_folder || take_saved_iterations(t, folder, err));
}

bool model_export(const struct trainer *t, struct model_arrays *looks, const char *folder,
                  struct model_summary *out, struct error *err)
{
    const struct splat_options *options = t->run.options;
    struct arranged p;
    bool ok = arranged_open(&p, t, looks, err) && write_formats(t, &p.cloud, folder, err) &&
              (!(options->original_layout || options->save_iterations[0]) ||
               write_original_layout(t, &p, folder, err));
    *out = (struct model_summary){p.cloud.count, p.placement};
    cloud_free(&p.cloud);
    return ok;
}

bool model_export_snapshot(const struct snapshot *snapshot, const char *folder, struct error *err)
{
    char path[PATH_MAX];
    struct state state;
    struct cloud cloud = {0};
    bool ok = state_open(snapshot, &state, err) && path_format(path, err, "%s/model.ply", folder);
    const struct state_facts *f = &state.facts;
    struct file_frame frame =
        file_frame_of(f->origin, f->export_offset, f->scale, f->antialias != 0);
    ok = ok && cloud_of_model(&state.model, &frame, &cloud, err) &&
         cloud_write(&cloud, FORMAT_PLY, path, &(struct cloud_writing){0}, err);
    cloud_free(&cloud);
    state_close(&state);
    return ok;
}
