/* Judges `loss`, `expose` and `expose_backward`. */
#include <stdio.h>

#include "splat/selftest/trial.h"

/* Where an image is flat, SSIM divides sums that cancel to a few ulps by C2 = 9e-4. */
#define SSIM_DOUBT (4 * FLOAT_ULP / 9e-4)
/* A flat window's gradient is up to 1 / 2 sqrt(C2), and a blur that adds its taps one by one rounds
 * twice as often as one that pairs them. */
#define SSIM_GRADIENT_DOUBT (2 * 16 * SSIM_DOUBT)
#define TARGET_DOUBT (8 * FLOAT_ULP)

struct sampling {
    int channels, stride, box, left, top, masked;
};

/* Near the target in some rows, equal to it in some, and far off and out of range in others. None
 * is near a tie when it is rounded to 8 bits. */
static void draw_render(struct random *r, struct exact_image target, struct exact_image image)
{
    for (size_t i = 0; i < exact_values(image); i++) {
        size_t band = i / (size_t)image.width / 7 % 4;
        double off = (band == 1 ? 0.5 : 0.02) * random_between(r, -1, 1);
        double level = round(255 * (target.values[i] + off));
        image.values[i] = (level + (band == 3 ? 0 : random_between(r, -0.4, 0.4))) / 255;
    }
}

static void judge_terms(struct rig *rig, const struct loss_terms *got, struct loss_terms want,
                        bool has_ssim)
{
    const double sum_doubt = 64 * FLOAT_ULP; /* Partial sums may be floats. */
    rig_compare(rig, LABEL("the absolute error"), got->absolute, want.absolute,
                sum_doubt * want.absolute + TARGET_DOUBT);
    rig_compare(rig, LABEL("the squared error"), got->squared, want.squared,
                sum_doubt * want.squared + 2 * TARGET_DOUBT * (want.absolute + TARGET_DOUBT));
    /* Over many windows, most of their errors cancel. */
    rig_compare(rig, LABEL("SSIM"), got->ssim, has_ssim ? want.ssim : 1, SSIM_DOUBT / 8);
}

static void judge_loss(struct rig *rig, int width, int height, struct sampling s,
                       struct exact_weights weights, bool scoring)
{
    snprintf(rig->context, sizeof rig->context, "%dx%d, %d channels, stride %d, box %d%s: ", width,
             height, s.channels, s.stride, s.box, scoring ? ", scoring" : "");
    struct target photo = {.width = s.left + (width - 1) * s.stride + s.box + s.top % 2,
                           .height = s.top + (height - 1) * s.stride + s.box + s.left % 2,
                           .channels = s.channels,
                           .stride = s.stride,
                           .box = s.box,
                           .left = s.left,
                           .top = s.top,
                           .background = {0.1f, 0.95f, 0.4f},
                           .masked = s.masked};
    struct mirror planes = rig_mirror(rig, synthetic_photo_bytes(&photo));
    struct mirror render = rig_mirror(rig, image_bytes(width, height));
    struct mirror by_render = rig_mirror(rig, render.bytes);
    struct mirror terms = rig_mirror(rig, sizeof(struct loss_terms));
    struct exact_image image = rig_exact_image(rig, width, height);
    struct exact_image target = rig_exact_image(rig, width, height);
    struct exact_image gradient = rig_exact_image(rig, width, height);
    if (rig->stopped)
        return;
    synthetic_photo(&photo, random_next(&rig->random), planes.host);
    photo.planes = planes.host;
    reference_target(&photo, target);
    draw_render(&rig->random, target, image);
    rig_upload(rig, planes);
    rig_upload_image(rig, render, image);
    photo.planes = planes.device;
    struct loss_args args = {.workspace = rig->workspace,
                             .image = {render.device, width, height},
                             .gradient = {scoring ? NULL : by_render.device, width, height},
                             .target = photo,
                             .absolute_weight = (float)weights.absolute,
                             .squared_weight = (float)weights.squared,
                             .ssim_weight = (float)weights.ssim,
                             .narrow_window = weights.narrow_window,
                             .terms = terms.device};
    RIG_RUN(rig, loss, &args);
    rig_download(rig, terms);
    rig_download(rig, by_render);

    size_t values = exact_values(image);
    for (size_t i = 0; scoring && i < values; i++)
        image.values[i] = round(255 * CLAMP(image.values[i], 0, 1)) / 255;
    photo.planes = planes.host;
    reference_mask(&photo, image);
    reference_mask(&photo, target);
    judge_terms(rig, terms.host, reference_loss(image, target, weights, gradient), weights.ssim);
    reference_mask(&photo, gradient);
    for (size_t i = 0; !scoring && i < values; i++) {
        double doubt = weights.squared * 2 * TARGET_DOUBT + weights.ssim * SSIM_GRADIENT_DOUBT;
        struct allowance allowed = {doubt / (double)values + JIGGLE * fabs(gradient.values[i]), 0};
        if (fabs(image.values[i] - target.values[i]) <= TARGET_DOUBT) /* Either sign will do. */
            allowed.choice = 2 * weights.absolute / (double)values;
        rig_compare_pixel(rig, "the gradient at (%zu, %zu) of channel %zu", by_render, gradient, i,
                          allowed);
    }
}

void check_loss(struct rig *rig, const struct recipe *recipe)
{
    const struct sampling whole = {3, 1, 1, 0, 0, false};
    int width = recipe->width, height = recipe->height;
    judge_loss(rig, width, height, whole, (struct exact_weights){0.7, 6, 0.3, false}, false);
    judge_loss(rig, width, height, whole, (struct exact_weights){0.7, 6, 0.3, true}, false);
    judge_loss(rig, width, height, whole, (struct exact_weights){0.8, 3, 0, false}, false);
    judge_loss(rig, width, height, whole, (struct exact_weights){0, 0, 1, false}, true);
}

void check_targets(struct rig *rig, const struct recipe *recipe)
{
    static const struct sampling samplings[] = {
        {4, 1, 1, 0, 0, false}, {3, 1, 1, 5, 2, false}, {3, 2, 1, 1, 0, false},
        {4, 2, 2, 0, 1, false}, {3, 2, 2, 0, 0, false}, {4, 3, 1, 2, 1, false},
        {3, 3, 3, 1, 1, false}, {4, 4, 2, 2, 0, false}, {3, 8, 8, 3, 0, false},
        {3, 1, 1, 0, 0, true},  {3, 3, 1, 2, 1, true},  {4, 2, 2, 1, 0, true},
        {4, 1, 1, 0, 0, true},
    };
    for (size_t i = 0; i < COUNT_OF(samplings); i++)
        judge_loss(rig, recipe->width, recipe->height, samplings[i],
                   (struct exact_weights){0.5, 4, i % 2 ? 0 : 0.25, i % 4 == 2}, i == 4);
}

static void judge_map(struct rig *rig, const struct exposure *before, const struct exposure *got,
                      const struct exact_exposure *gradient, double gradient_doubt, double rate)
{
    const double beta1 = 0.9, beta2 = 0.999, rounding = 1e-4; /* 1 - beta2 is that coarse. */
    rig_compare(rig, LABEL("the map's updates"), got->updates, before->updates + 1, 0);
    for (size_t i = 0; i < 12; i++) {
        size_t c = i / 4, k = i % 4;
        struct exact_moments m = {before->mean[c][k], before->variance[c][k]};
        double step = rate * reference_adam(&m, gradient->change[c][k], beta1, beta2, got->updates);
        rig_compare(rig, LABEL("the map's mean (%zu, %zu)", c, k), got->mean[c][k], m.mean,
                    gradient_doubt);
        rig_compare(rig, LABEL("the map's variance (%zu, %zu)", c, k), got->variance[c][k],
                    m.variance, rounding * m.variance + gradient_doubt * sqrt(m.variance));
        rig_compare(rig, LABEL("the map's entry (%zu, %zu)", c, k), got->change[c][k],
                    before->change[c][k] - step,
                    rate * (2.5e-3 + gradient_doubt / sqrt(m.variance)));
    }
}

/* Three rounds from the identity, at a rate that takes the map far from it. */
void check_exposure(struct rig *rig, const struct recipe *recipe)
{
    int width = recipe->width, height = recipe->height;
    struct mirror map = rig_mirror(rig, sizeof(struct exposure));
    struct mirror render = rig_mirror(rig, image_bytes(width, height));
    struct mirror output = rig_mirror(rig, render.bytes);
    struct mirror by_output = rig_mirror(rig, render.bytes);
    struct exact_image image = rig_exact_image(rig, width, height);
    struct exact_image exposed = rig_exact_image(rig, width, height);
    struct exact_image gradient = rig_exact_image(rig, width, height);
    struct exposure_args args = {.workspace = rig->workspace,
                                 .exposure = map.device,
                                 .image = {render.device, width, height},
                                 .exposed = {output.device, width, height},
                                 .gradient = {by_output.device, width, height},
                                 .rate = 0.1f};
    rig_upload(rig, map);
    for (int round = 0; round < 3 && !rig->stopped; round++) {
        size_t values = exact_values(image);
        double size = 1 / (double)values;
        for (size_t i = 0; i < values; i++) {
            size_t channel = 3 * i / values;
            image.values[i] = random_unit(&rig->random) * (0.5 + 0.3 * (double)channel);
            gradient.values[i] = size * (random_between(&rig->random, -1, 1) +
                                         sin(2.0 * round + 2.5 * (double)channel + 1) / 2);
        }
        rig_upload_image(rig, render, image);
        rig_upload_image(rig, by_output, gradient);
        const struct exposure before = *(const struct exposure *)map.host;
        RIG_RUN(rig, expose, &args);
        RIG_RUN(rig, expose_backward, &args);
        rig_download(rig, output);
        rig_download(rig, by_output);
        rig_download(rig, map);

        struct exact_exposure exposure;
        for (int i = 0; i < 12; i++)
            exposure.change[i / 4][i % 4] = before.change[i / 4][i % 4];
        reference_expose(&exposure, image, exposed);
        struct exact_exposure by_map = reference_expose_backward(&exposure, image, gradient);
        for (size_t i = 0; i < values; i++) {
            rig_compare_pixel(rig, "exposed pixel (%zu, %zu) of channel %zu", output, exposed, i,
                              (struct allowance){8 * FLOAT_ULP, 0});
            rig_compare_pixel(rig, "the gradient at (%zu, %zu) of channel %zu", by_output, gradient,
                              i, (struct allowance){8 * FLOAT_ULP * size, 0});
        }
        /* The terms of each sum add up to less than 1. */
        judge_map(rig, &before, map.host, &by_map, 4 * FLOAT_ULP, args.rate);
    }
}
