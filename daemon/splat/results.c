#include "splat/results.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "base/folders.h"
#include "proto/json.h"
#include "runtime/sideline.h"
#include "runtime/spread.h"
#include "splat/frame.h"
#include "splat/model_export.h"
#include "splat/review.h"

#define HIDDEN_LOGIT (-30.0f) /* No kernel draws it, and no file holds it. */

static bool save_iteration(const struct trainer *t, struct error *err)
{
    struct model_arrays looks;
    bool ok = model_download_looks(&t->model, &looks, err) &&
              (!trainer_leads(t) || model_export_iteration(t, &looks, err));
    host_model_free(&looks);
    return ok;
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

struct sifting {
    const struct model_arrays *host; /* It has statistics only if they cover every view. */
    atomic_size_t shown, broken;
};

static void sift_range(void *context, size_t first, size_t end)
{
    struct sifting *s = context;
    const float *statistics = s->host->arrays[ARRAY_STATISTICS];
    float *geometry = s->host->arrays[ARRAY_GEOMETRY];
    size_t shown = 0, broken = 0;
    for (size_t i = first; i < end; i++) {
        bool seen =
            !statistics || statistics[field_index(STATISTIC_FIELDS, STATISTIC_WEIGHT, i)] > 0;
        if (seen && gaussian_shows(s->host, i)) {
            shown++;
            continue;
        }
        broken += !gaussian_is_finite(s->host, i);
        geometry[field_index(GEOMETRY_FIELDS, FIELD_OPACITY_LOGIT, i)] = HIDDEN_LOGIT;
    }
    atomic_fetch_add(&s->shown, shown);
    atomic_fetch_add(&s->broken, broken);
}

/* Hides the Gaussians that cannot be seen, on the devices and in a copy of the model.
 * Free that with host_model_free, failed or not. */
static bool hide_invisible(const struct trainer *t, struct model_arrays *host, size_t *broken,
                           struct error *err)
{
    if (!model_download_looks(&t->model, host, err) ||
        (run_has_weighed_every_view(&t->run) &&
         !model_download(&t->model, ARRAY_STATISTICS, &host->arrays[ARRAY_STATISTICS], err)))
        return false;
    struct sifting s = {.host = host};
    spread(host->count, sift_range, &s);
    *broken = s.broken;
    if (*broken)
        job_log(t->host, LOG_WARNING, "dropped %zu Gaussians that were not finite", *broken);
    if (s.shown == 0)
        job_log(t->host, LOG_WARNING, "no Gaussian is visible, so the model is empty");
    return model_upload(&t->model, ARRAY_GEOMETRY, host->arrays[ARRAY_GEOMETRY], err);
}

struct writer {
    const struct trainer *trainer;
    const char *folder;
    struct model_arrays looks;
    struct model_summary summary;
};

static bool write_model(void *context, struct error *err)
{
    struct writer *w = context;
    bool ok = model_export(w->trainer, &w->looks, w->folder, &w->summary, err);
    folder_hasten(w->folder);
    return ok;
}

/* The host writes the model while the devices score it. */
static bool write_and_review(struct trainer *t, struct writer *w, struct scores *scores,
                             struct error *err)
{
    char preview[PATH_MAX];
    struct sideline writing = {0};
    if (trainer_leads(t))
        sideline_start(&writing, "export", write_model, w);
    bool ok =
        path_format(preview, err, "%s/preview.png", w->folder) && review(t, preview, scores, err);
    ok = sideline_finish(&writing, ok, err);
    if (writing.failed) /* On a full disk, the model matters more than the preview. */
        *err = writing.error;
    return ok;
}

static cJSON *score_json(double value)
{
    return isnan(value) ? cJSON_CreateNull() : cJSON_CreateNumber(value);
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
                {"fragments", w.fragments},
                {"replayed_pairs", w.replayed_pairs},
                {"replayed_fragments", w.replayed_fragments},
                {"weighed", w.weighed},
                {"weighed_pairs", w.weighed_pairs},
                {"weighed_fragments", w.weighed_fragments},
                {"lean_coefficients", w.lean_coefficients},
                {"wide_pixels", w.wide_pixels}};
    cJSON *work = cJSON_AddObjectToObject(report, "work");
    bool ok = work != NULL;
    for (size_t i = 0; ok && i < COUNT_OF(sums); i++)
        ok = cJSON_AddNumberToObject(work, sums[i].name, (double)sums[i].sum) != NULL;
    return ok;
}

bool results_write(struct trainer *t, const char *folder, cJSON *report, struct error *err)
{
    const struct dataset *d = &t->dataset;
    struct writer w = {.trainer = t, .folder = folder};
    struct scores scores = {0};
    size_t skipped, broken;
    bool ok = trainer_count_skipped(t, &skipped, err) && model_end_training(&t->model, err) &&
              hide_invisible(t, &w.looks, &broken, err) && write_and_review(t, &w, &scores, err);
    host_model_free(&w.looks);
    if (!ok)
        return false;
    if (!cJSON_AddNumberToObject(report, "gaussians", (double)w.summary.gaussians) ||
        !cJSON_AddNumberToObject(report, "non_finite_gaussians",
                                 (double)(broken + t->run.broken)) ||
        !cJSON_AddNumberToObject(report, "train_views", (double)d->train_count) ||
        !cJSON_AddNumberToObject(report, "held_out_views", (double)d->held_out_count) ||
        !cJSON_AddNumberToObject(report, "skipped_steps", (double)skipped) ||
        !json_put(report, "psnr", score_json(scores.psnr)) ||
        !json_put(report, "ssim", score_json(scores.ssim)) ||
        !placement_report(&w.summary.placement, report) || !report_work(report, t) ||
        !cJSON_AddStringToObject(report, "kernels", trainer_kernels_name(t)))
        return error_set(err, ERR_MEMORY, "no host memory for the report");
    return true;
}
