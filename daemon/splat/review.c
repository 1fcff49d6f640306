#include "splat/review.h"

#include <stdlib.h>

#include "splat/export/preview.h"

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
    bool leads = trainer_leads(t), ready = true; /* Rank 0 may have been writing for long. */
    bool ok = !t->crew.cluster || cluster_await_leader(t->crew.cluster, &ready, sizeof ready, err);
    size_t scored = 0, picked = 0, expected = 0;
    *mean = (struct scores){0};
    for (size_t i = 0; ok && i < count; i++) {
        for (; leads && expected < MIN(i + PHOTOS_AHEAD, d->held_out_count); expected++)
            photo_store_expect(t->photos, views[expected]);
        bool show = picked < to_show && i == picked * count / to_show;
        picked += show;
        if (!show && !d->held_out_count)
            continue;
        struct shot shot = {.camera = dataset_camera(d, views[i], EVERY_PIXEL),
                            .target = dataset_target(d, views[i], EVERY_PIXEL, background),
                            .sh_degree = t->model.sh_degree,
                            .min_transmittance = VIEWER_MIN_TRANSMITTANCE};
        struct loss_terms terms = {0};
        if (!leads) {
            ok = stepper_score(&t->stepper, &shot, &terms, err);
            continue;
        }
        ok = photo_store_fetch(t->photos, views[i], &shot, err) &&
             stepper_score(&t->stepper, &shot, &terms, err) &&
             scene_borrow_photo(&d->scene, views[i], &photo, err);
        if (!ok)
            break;
        struct scores scores = scores_of(&terms, &photo, 1);
        if (d->held_out_count && !isnan(scores.psnr)) { /* A damaged photograph is wholly masked. */
            mean->psnr += scores.psnr;
            mean->ssim += scores.ssim;
            scored++;
        }
        if (!show) {
            scene_return_photo(&d->scene, views[i]);
            continue;
        }
        photos[shown] = photo;
        borrowed[shown] = views[i];
        ok = stepper_fetch_image(&t->stepper, shot.camera.width, shot.camera.height,
                                 &renders[shown++], err);
    }
    mean->psnr = scored ? mean->psnr / (double)scored : NAN;
    mean->ssim = scored ? mean->ssim / (double)scored : NAN;
    ok = ok && (!shown || preview_write(preview_path, renders, photos, shown, background, err));
    for (size_t i = 0; i < shown; i++) {
        free(renders[i].planes);
        scene_return_photo(&d->scene, borrowed[i]);
    }
    return ok;
}
