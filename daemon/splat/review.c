#include "splat/review.h"

#include <stdlib.h>

#include "splat/export/preview.h"

#define VIEWER_MIN_TRANSMITTANCE 1e-4f

static double counted_share(const struct photo *photo)
{
    size_t pixels = (size_t)photo->width * (size_t)photo->height, counted = 0;
    if (!photo->masked)
        return 1;
    for (size_t i = 0; i < pixels; i++)
        counted += photo->planes[(size_t)photo->channels * pixels + i] >= 128;
    return (double)MAX(counted, 1) / (double)pixels;
}

/* The loss takes masked pixels for perfect ones. */
static struct scores scores_of(const struct loss_terms *terms, const struct photo *photo)
{
    double share = counted_share(photo);
    return (struct scores){.psnr = -10 * log10(fmax(terms->squared / share, 1e-10)),
                           .ssim = 1 - (1 - terms->ssim) / share};
}

bool review(struct trainer *t, const char *preview_path, struct scores *mean, struct error *err)
{
    const struct dataset *d = &t->dataset;
    const struct option_colour *chosen = &t->run.options->background;
    const float black[3] = {0}, *background = chosen->random ? black : chosen->rgb;
    const uint32_t *views = d->held_out_count ? d->held_out : d->train;
    size_t count = d->held_out_count ? d->held_out_count : d->train_count;
    size_t to_show = preview_path ? MIN(count, PREVIEW_MAX_PAIRS) : 0, shown = 0;
    struct photo renders[PREVIEW_MAX_PAIRS] = {{0}}, photos[PREVIEW_MAX_PAIRS], photo;
    size_t borrowed[PREVIEW_MAX_PAIRS];
    bool ok = true;
    *mean = (struct scores){0};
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
             pipeline_score(&t->pipeline, &t->model, &shot, &terms, err) &&
             scene_borrow_photo(&d->scene, views[i], &photo, err);
        if (!ok)
            break;
        if (d->held_out_count) {
            struct scores scores = scores_of(&terms, &photo);
            mean->psnr += scores.psnr / (double)count;
            mean->ssim += scores.ssim / (double)count;
        }
        if (!show) {
            scene_return_photo(&d->scene, views[i]);
            continue;
        }
        photos[shown] = photo;
        borrowed[shown] = views[i];
        ok = pipeline_fetch_image(&t->pipeline, shot.camera.width, shot.camera.height,
                                  &renders[shown++], err);
    }
    ok = ok && (!shown || preview_write(preview_path, renders, photos, shown, background, err));
    for (size_t i = 0; i < shown; i++) {
        free(renders[i].planes);
        scene_return_photo(&d->scene, borrowed[i]);
    }
    return ok;
}
