#include "splat/results.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "splat/export/ply.h"
#include "splat/export/preview.h"
#include "splat/strategy/census.h"

#define VIEWER_MIN_TRANSMITTANCE 1e-4f

struct scores {
    double psnr, ssim;
};

static bool join_path(char path[PATH_MAX], const char *folder, const char *name, struct error *err)
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX ||
           error_set(err, ERR_IO, "the path of %s in %s is too long", name, folder);
}

static bool colour_is_finite(const float *colour, size_t fields, size_t gaussian)
{
    float sum = 0;
    for (size_t f = 0; f < fields; f++)
        sum += colour[field_index(fields, f, gaussian)];
    return isfinite(sum);
}

static bool drop_invisible(struct trainer *t, struct error *err)
{
    struct census c;
    float *colour = NULL;
    bool ok =
        census_open(&c, &t->model, err) && model_download(&t->model, ARRAY_COLOUR, &colour, err);
    size_t fields = (size_t)model_arrays(&t->model).colour_fields, broken = 0;
    bool weighed = run_has_weighed_every_view(&t->run);
    for (size_t i = 0; ok && i < c.count; i++) {
        struct geometry g = census_geometry(&c, i);
        if (!geometry_is_finite(&g) || !colour_is_finite(colour, fields, i))
            broken++;
        else if (opacity_from_logit(g.opacity_logit) > 1.0f / 255 &&
                 (!weighed || census_statistic(&c, i, STATISTIC_WEIGHT) > 0))
            census_keep(&c, i);
    }
    free(colour);
    if (broken)
        job_log(t->host, LOG_WARNING, "dropped %zu Gaussians that were not finite", broken);
    if (ok && c.next_count == 0)
        job_log(t->host, LOG_WARNING, "no Gaussian is visible, so the model is empty");
    ok = ok && census_commit(&c, &t->model, err);
    census_close(&c);
    return ok;
}

static struct gaussian gaussian_of(const struct trainer *t, const float *geometry,
                                   const float *colour, size_t i)
{
    const struct dataset *d = &t->dataset;
    struct geometry g = geometry_at(geometry, i);
    struct gaussian out = {.opacity_logit = g.opacity_logit};
    float log_scale = (float)log(d->scale);
    for (int j = 0; j < 3; j++) {
        out.position[j] = (float)(g.position[j] / d->scale + d->origin[j]);
        out.log_scale[j] = g.log_scale[j] - log_scale;
    }
    memcpy(out.rotation, g.rotation, sizeof out.rotation);
    size_t fields = 3 * (size_t)sh_coefficients(t->model.sh_degree);
    for (size_t f = 0; f < fields; f++)
        out.sh[f / 3][f % 3] = colour[field_index(fields, f, i)];
    return out;
}

static bool write_model(const struct trainer *t, const char *folder, struct error *err)
{
    char path[PATH_MAX];
    float *geometry = NULL, *colour = NULL;
    struct ply_writer *writer;
    bool ok = join_path(path, folder, MODEL_FILE, err) &&
              model_download(&t->model, ARRAY_GEOMETRY, &geometry, err) &&
              model_download(&t->model, ARRAY_COLOUR, &colour, err) &&
              ply_open(&writer, path, t->model.count, t->model.sh_degree, err);
    for (size_t i = 0; ok && i < t->model.count; i++) {
        struct gaussian gaussian = gaussian_of(t, geometry, colour, i);
        ply_write(writer, &gaussian);
    }
    free(geometry);
    free(colour);
    return ok && ply_close(writer, err);
}

/* Scores the held-out views, and shows a few of them; with none, it shows training views. */
static bool review(struct trainer *t, const char *folder, struct scores *mean, struct error *err)
{
    const struct dataset *d = &t->dataset;
    const struct option_colour *chosen = &t->run.options->background;
    const float black[3] = {0}, *background = chosen->random ? black : chosen->rgb;
    const uint32_t *views = d->held_out_count ? d->held_out : d->train;
    size_t count = d->held_out_count ? d->held_out_count : d->train_count;
    size_t to_show = MIN(count, PREVIEW_MAX_PAIRS), shown = 0;
    struct photo renders[PREVIEW_MAX_PAIRS] = {{0}}, photos[PREVIEW_MAX_PAIRS];
    size_t borrowed[PREVIEW_MAX_PAIRS];
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        bool show = shown < to_show && i == shown * count / to_show;
        if (!show && !d->held_out_count)
            continue;
        struct shot shot = {.camera = dataset_camera(d, views[i], EVERY_PIXEL),
                            .target = dataset_target(d, views[i], EVERY_PIXEL, background),
                            .sh_degree = t->model.sh_degree,
                            .min_transmittance = VIEWER_MIN_TRANSMITTANCE};
        struct loss_terms terms = {0};
        ok = photo_store_fetch(&t->photos, views[i], &shot, err) &&
             pipeline_score(&t->pipeline, &t->model, &shot, &terms, err);
        mean->psnr += -10 * log10(fmax(terms.squared, 1e-10)) / (double)count;
        mean->ssim += terms.ssim / (double)count;
        if (ok && show && (ok = scene_borrow_photo(&d->scene, views[i], &photos[shown], err))) {
            borrowed[shown] = views[i];
            ok = pipeline_fetch_image(&t->pipeline, shot.camera.width, shot.camera.height,
                                      &renders[shown++], err);
        }
    }
    char path[PATH_MAX];
    ok = ok && join_path(path, folder, PREVIEW_FILE, err) &&
         preview_write(path, renders, photos, shown, background, err);
    for (size_t i = 0; i < shown; i++) {
        free(renders[i].planes);
        scene_return_photo(&d->scene, borrowed[i]);
    }
    return ok;
}

static bool add_score(cJSON *report, const char *name, bool known, double value)
{
    return known ? cJSON_AddNumberToObject(report, name, value)
                 : cJSON_AddNullToObject(report, name);
}

bool results_write(struct trainer *t, const char *folder, cJSON *report, struct error *err)
{
    struct scores scores = {0};
    size_t skipped;
    if (!pipeline_count_skipped(&t->pipeline, &skipped, err) || !drop_invisible(t, err) ||
        !write_model(t, folder, err) || !review(t, folder, &scores, err))
        return false;
    const struct dataset *d = &t->dataset;
    if (!cJSON_AddNumberToObject(report, "gaussians", (double)t->model.count) ||
        !cJSON_AddNumberToObject(report, "train_views", (double)d->train_count) ||
        !cJSON_AddNumberToObject(report, "held_out_views", (double)d->held_out_count) ||
        !cJSON_AddNumberToObject(report, "skipped_steps", (double)skipped) ||
        !add_score(report, "psnr", d->held_out_count, scores.psnr) ||
        !add_score(report, "ssim", d->held_out_count, scores.ssim) ||
        !cJSON_AddStringToObject(report, "kernels", t->site.kernels->name))
        return error_set(err, ERR_MEMORY, "no host memory for the report");
    return true;
}
