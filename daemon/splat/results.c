#include "splat/results.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/paths.h"
#include "proto/json.h"
#include "runtime/spread.h"
#include "splat/export/formats.h"
#include "splat/export/inria.h"
#include "splat/frame.h"
#include "splat/review.h"
#include "splat/state.h"
#include "splat/strategy/census.h"

/* A model as its files hold it. */
struct product {
    struct cloud cloud;
    struct placement placement;
};

/* Free it with host_model_free, failed or not. */
static bool download_looks(const struct model *model, struct model_arrays *host, struct error *err)
{
    *host = (struct model_arrays){.count = model->count,
                                  .colour_fields = 3 * sh_coefficients(model->sh_degree)};
    return model_download(model, ARRAY_GEOMETRY, &host->arrays[ARRAY_GEOMETRY], err) &&
           model_download(model, ARRAY_COLOUR, &host->arrays[ARRAY_COLOUR], err);
}

struct sifting {
    struct census census;
    struct model_arrays host;
    bool weighed;
    atomic_size_t broken;
};

static void sift_range(void *context, size_t first, size_t end)
{
    struct sifting *s = context;
    for (size_t i = first; i < end; i++) {
        bool shows = gaussian_shows(&s->host, i);
        bool hidden = s->weighed && !(census_statistic(&s->census, i, STATISTIC_WEIGHT) > 0);
        s->census.scores[i] = shows && !hidden ? 0 : -1;
        if (!shows && !gaussian_is_finite(&s->host, i))
            atomic_fetch_add(&s->broken, 1);
    }
}

static bool drop_invisible(struct trainer *t, size_t *broken, struct error *err)
{
    struct sifting s = {.weighed = run_has_weighed_every_view(&t->run)};
    bool ok = census_open(&s.census, &t->model, err) && download_looks(&t->model, &s.host, err);
    if (ok) {
        spread(s.census.count, sift_range, &s);
        census_list_by_scores(&s.census, NULL);
    }
    host_model_free(&s.host);
    *broken = s.broken;
    if (*broken)
        job_log(t->host, LOG_WARNING, "dropped %zu Gaussians that were not finite", *broken);
    if (ok && s.census.next_count == 0)
        job_log(t->host, LOG_WARNING, "no Gaussian is visible, so the model is empty");
    ok = ok && census_commit(&s.census, &t->model, err);
    census_close(&s.census);
    return ok;
}

/* A crop or a format that does not suit the model must not cost the training. */
static bool forgive_input(const struct trainer *t, const char *outcome, const struct error *err)
{
    if (err->code == ERR_INPUT)
        job_log(t->host, LOG_WARNING, "%s: %s", outcome, err->text);
    return err->code == ERR_INPUT;
}

/* The caller frees the cloud, also after a failure. */
static bool product_open(struct product *p, const struct trainer *t, struct error *err)
{
    const struct splat_options *options = t->run.options;
    struct file_frame frame = file_frame_of_dataset(&t->dataset);
    struct model_arrays host;
    struct upright upright;
    struct crop crop;
    *p = (struct product){.placement = PLACEMENT_UNCHANGED};
    memcpy(p->placement.origin, t->dataset.export_offset, sizeof p->placement.origin);
    bool ok =
        download_looks(&t->model, &host, err) && cloud_of_model(&host, &frame, &p->cloud, err);
    host_model_free(&host);
    return ok && upright_parse(options->upright ? "auto" : "off", &upright, err) &&
           crop_parse(options->crop, &crop, err) &&
           (cloud_arrange(&p->cloud, &upright, &crop, &t->dataset.scene, &p->placement, err) ||
            forgive_input(t, "the model is not cropped", err));
}

static bool iteration_path(char path[PATH_MAX], const char *folder, int64_t step, struct error *err)
{
    return path_format(path, err, "%s/point_cloud/iteration_%" PRId64, folder, step) &&
           folder_make(path, 0777, err) &&
           path_format(path, err, "%s/point_cloud/iteration_%" PRId64 "/point_cloud.ply", folder,
                       step);
}

/* It lies in the work folder, which outlasts a restart, until the results take it. */
static bool save_iteration(const struct trainer *t, struct error *err)
{
    char path[PATH_MAX];
    struct product p;
    bool ok = product_open(&p, t, err) &&
              (!trainer_leads(t) ||
               (iteration_path(path, t->host->work_folder, t->run.schedule.step, err) &&
                cloud_write(&p.cloud, FORMAT_PLY, path, &(struct cloud_writing){0}, err)));
    cloud_free(&p.cloud);
    return ok;
}

static bool take_saved_iterations(const struct trainer *t, const char *folder, struct error *err)
{
    const char *list = t->run.options->save_iterations;
    for (int64_t step = 0; (step = step_list_next(list, step)) && step < t->run.schedule.step;) {
        char from[PATH_MAX], to[PATH_MAX];
        if (!iteration_path(from, t->host->work_folder, step, err) ||
            !iteration_path(to, folder, step, err))
            return false;
        if (link(from, to) != 0)
            job_log(t->host, LOG_WARNING, "the model of step %" PRId64 " is missing: %s", step,
                    strerror(errno));
    }
    return true;
}

bool results_after_step(struct trainer *t, struct error *err)
{
    const struct splat_options *options = t->run.options;
    int64_t step = t->run.schedule.step;
    if (t->dataset.held_out_count && step_list_next(options->test_iterations, step - 1) == step) {
        struct scores scores;
        if (!review(t, NULL, &scores, err))
            return false;
        job_log(t->host, LOG_INFO, "step %" PRId64 ": held-out PSNR %.2f dB, SSIM %.4f", step,
                scores.psnr, scores.ssim);
    }
    return !t->host->work_folder || step_list_next(options->save_iterations, step - 1) != step ||
           save_iteration(t, err);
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

static bool write_original_layout(const struct trainer *t, const struct product *p,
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

static cJSON *score_json(const struct dataset *d, double value)
{
    return d->held_out_count ? cJSON_CreateNumber(value) : cJSON_CreateNull();
}

static bool report_placement(cJSON *report, const struct placement *p)
{
    return json_put(report, "offset", cJSON_CreateDoubleArray(p->origin, 3)) &&
           json_put(report, "rotation", cJSON_CreateDoubleArray(&p->rotation[0][0], 9));
}

/* Of the first device, once its steps have ended. */
static bool report_work(cJSON *report, const struct trainer *t)
{
    const struct pipeline *p = t->stepper.pipelines;
    if (!p->site->kernels->work_done)
        return json_put(report, "work", cJSON_CreateNull());
    struct work_done w = p->site->kernels->work_done(p->workspace);
    const struct {
        const char *name;
        uint64_t sum;
    } sums[] = {{"gaussians", w.gaussians},
                {"visible", w.visible},
                {"touched", w.touched},
                {"visible_coefficients", w.visible_coefficients},
                {"touched_coefficients", w.touched_coefficients},
                {"pairs", w.pairs},
                {"drawn_pairs", w.drawn_pairs},
                {"pixels", w.pixels},
                {"fragments", w.fragments}};
    cJSON *work = cJSON_AddObjectToObject(report, "work");
    bool ok = work != NULL;
    for (size_t i = 0; ok && i < COUNT_OF(sums); i++)
        ok = cJSON_AddNumberToObject(work, sums[i].name, (double)sums[i].sum) != NULL;
    return ok;
}

bool results_write(struct trainer *t, const char *folder, cJSON *report, struct error *err)
{
    const struct splat_options *options = t->run.options;
    const struct dataset *d = &t->dataset;
    char preview[PATH_MAX];
    struct product p = {0};
    struct scores scores;
    size_t skipped, broken = 0;
    bool ok = trainer_count_skipped(t, &skipped, err) && drop_invisible(t, &broken, err) &&
              product_open(&p, t, err) &&
              (!trainer_leads(t) || (write_formats(t, &p.cloud, folder, err) &&
                                     (!(options->original_layout || options->save_iterations[0]) ||
                                      write_original_layout(t, &p, folder, err))));
    size_t exported = p.cloud.count;
    cloud_free(&p.cloud);
    if (!ok || !path_format(preview, err, "%s/preview.png", folder) ||
        !review(t, preview, &scores, err))
        return false;
    if (!cJSON_AddNumberToObject(report, "gaussians", (double)exported) ||
        !cJSON_AddNumberToObject(report, "non_finite_gaussians",
                                 (double)(broken + t->run.broken)) ||
        !cJSON_AddNumberToObject(report, "train_views", (double)d->train_count) ||
        !cJSON_AddNumberToObject(report, "held_out_views", (double)d->held_out_count) ||
        !cJSON_AddNumberToObject(report, "skipped_steps", (double)skipped) ||
        !json_put(report, "psnr", score_json(d, scores.psnr)) ||
        !json_put(report, "ssim", score_json(d, scores.ssim)) ||
        !report_placement(report, &p.placement) || !report_work(report, t) ||
        !cJSON_AddStringToObject(report, "kernels", trainer_kernels_name(t)))
        return error_set(err, ERR_MEMORY, "no host memory for the report");
    return true;
}

bool results_write_snapshot(const struct snapshot *snapshot, const char *folder, struct error *err)
{
    char path[PATH_MAX];
    struct state state;
    struct cloud cloud = {0};
    if (!state_read(snapshot, &state, err) || !path_format(path, err, "%s/model.ply", folder))
        return false;
    const struct state_facts *f = &state.facts;
    struct file_frame frame =
        file_frame_of(f->origin, f->export_offset, f->scale, f->antialias != 0);
    bool ok = cloud_of_model(&state.model, &frame, &cloud, err) &&
              cloud_write(&cloud, FORMAT_PLY, path, &(struct cloud_writing){0}, err);
    cloud_free(&cloud);
    return ok;
}
