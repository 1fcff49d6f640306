#include "splat/review.h"

#include <stdlib.h>

#include "base/folders.h"
#include "runtime/sideline.h"
#include "splat/export/preview.h"

struct reviewing {
    struct trainer *trainer;
    const float *background;
    uint32_t *views; /* The first `to_show` are for the preview. */
    size_t count, to_show, expected, scored;
    struct scores sum;

    /* The preview. Its thread only reads the pictures. */
    const char *path;
    struct photo renders[PREVIEW_MAX_PAIRS], photos[PREVIEW_MAX_PAIRS];
    size_t borrowed[PREVIEW_MAX_PAIRS], shown;
};

static bool review_view(struct reviewing *r, size_t view, bool show, struct error *err)
{
    struct trainer *t = r->trainer;
    const struct dataset *d = &t->dataset;
    struct shot shot = {.camera = dataset_camera(d, view, EVERY_PIXEL),
                        .target = dataset_target(d, view, EVERY_PIXEL, r->background),
                        .sh_degree = t->model.sh_degree,
                        .min_transmittance = VIEWER_MIN_TRANSMITTANCE};
    struct loss_terms terms = {0};
    struct photo photo;
    if (!trainer_leads(t))
        return stepper_score(&t->stepper, &shot, &terms, err);
    if (!photo_store_fetch(t->photos, view, &shot, err) ||
        !stepper_score(&t->stepper, &shot, &terms, err) ||
        !scene_borrow_photo(&d->scene, view, &photo, err))
        return false;
    struct scores scores = scores_of(&terms, &photo, 1);
    if (d->held_out_count && !isnan(scores.psnr)) { /* A damaged photograph is wholly masked. */
        r->sum.psnr += scores.psnr;
        r->sum.ssim += scores.ssim;
        r->scored++;
    }
    if (!show) {
        scene_return_photo(&d->scene, view);
        return true;
    }
    r->photos[r->shown] = photo;
    r->borrowed[r->shown] = view;
    return stepper_fetch_image(&t->stepper, shot.camera.width, shot.camera.height,
                               &r->renders[r->shown++], err);
}

static bool review_views(struct reviewing *r, size_t first, size_t end, struct error *err)
{
    for (size_t i = first; i < end; i++) {
        while (trainer_leads(r->trainer) && r->expected < MIN(i + PHOTOS_AHEAD, r->count))
            photo_store_expect(r->trainer->photos, r->views[r->expected++]);
        if (!review_view(r, r->views[i], i < r->to_show, err))
            return false;
    }
    return true;
}

/* Puts `to_show` evenly spaced views first. The caller frees the result, which may be NULL. */
static uint32_t *shown_first(const uint32_t *views, size_t count, size_t to_show)
{
    uint32_t *order = calloc(count, sizeof *order);
    for (size_t i = 0, picked = 0; order && i < count; i++) {
        if (picked < to_show && i == picked * count / to_show)
            order[picked++] = views[i];
        else
            order[to_show + i - picked] = views[i];
    }
    return order;
}

static bool write_preview(void *context, struct error *err)
{
    struct reviewing *r = context;
    if (!preview_write(r->path, r->renders, r->photos, r->shown, r->background, err))
        return false;
    folder_hasten(r->path);
    return true;
}

/* The host writes the preview while the devices score the views that it does not show. */
static bool review_in_order(struct reviewing *r, struct error *err)
{
    struct sideline writing = {0};
    if (!review_views(r, 0, r->to_show, err))
        return false;
    if (r->shown)
        sideline_start(&writing, "preview", write_preview, r);
    return sideline_finish(&writing, review_views(r, r->to_show, r->count, err), err);
}

bool review(struct trainer *t, const char *preview_path, struct scores *mean, struct error *err)
{
    const struct dataset *d = &t->dataset;
    const struct option_colour *chosen = &t->run.options->background;
    const float black[3] = {0};
    struct reviewing r = {
        .trainer = t, .background = chosen->random ? black : chosen->rgb, .path = preview_path};
    size_t count = d->held_out_count ? d->held_out_count : d->train_count;
    r.to_show = preview_path ? MIN(count, PREVIEW_MAX_PAIRS) : 0;
    r.count = d->held_out_count ? count : r.to_show;
    r.views = shown_first(d->held_out_count ? d->held_out : d->train, count, r.to_show);
    bool ready = true; /* Rank 0 may have been writing for long. */
    bool ok =
        (!t->crew.cluster || cluster_await_leader(t->crew.cluster, &ready, sizeof ready, err)) &&
        (r.views || error_set(err, ERR_MEMORY, "no host memory to score %zu views", count)) &&
        review_in_order(&r, err);
    mean->psnr = r.scored ? r.sum.psnr / (double)r.scored : NAN;
    mean->ssim = r.scored ? r.sum.ssim / (double)r.scored : NAN;
    for (size_t i = 0; i < r.shown; i++) {
        free(r.renders[i].planes);
        scene_return_photo(&d->scene, r.borrowed[i]);
    }
    free(r.views);
    return ok;
}
