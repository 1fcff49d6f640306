/* Judges what spans stages: a whole step against the reference alone, and the noise. */
#include "splat/selftest/trial.h"

/* A few pixels fall on the other side of the cut or of L1's kink, and each changes some gradients
 * by a step. So this compares whole fields by their length, and leaves tight bounds to the stages.
 */
#define STEP_GRADIENT_DOUBT 0.01
#define STEP_TERM_DOUBT 1e-4

#define NOISE 300.0f
#define NOISE_SIGMAS 6 /* A sound generator fails once in ten million runs. */

static void judge_step(struct trial *t, const struct loss_terms *got,
                       const struct exact_outcome *want)
{
    rig_compare(t->rig, LABEL("the absolute error"), got->absolute, want->terms.absolute,
                STEP_TERM_DOUBT);
    rig_compare(t->rig, LABEL("the squared error"), got->squared, want->terms.squared,
                STEP_TERM_DOUBT);
    rig_compare(t->rig, LABEL("SSIM"), got->ssim, want->terms.ssim, STEP_TERM_DOUBT);
    struct exact_gaussian error = {0}, length = {0};
    for (size_t i = 0; i < t->recipe.count; i++) {
        struct exact_gaussian gradient = trial_gradient(t, i);
        for (int f = 0; f < EXACT_FIELDS; f++) {
            double exact = want->gradients[i].fields[f];
            rig_digest(t->rig, gradient.fields[f]);
            error.fields[f] += pow(gradient.fields[f] - exact, 2);
            length.fields[f] += exact * exact;
        }
    }
    for (size_t f = 0; f < EXACT_FIELDS; f++)
        rig_compare(t->rig, LABEL("the error of gradient %zu", f), sqrt(error.fields[f]), 0,
                    STEP_GRADIENT_DOUBT * sqrt(length.fields[f]));
}

/* Renders as a viewer does, with no room for gradients. */
static void push_render_only(struct trial *t)
{
    struct project_args view = t->view;
    struct blend_args blend = t->blend;
    view.screen.gradients = blend.screen.gradients = NULL;
    blend.gradient = (struct image){0};
    RIG_RUN(t->rig, project, &view);
    RIG_RUN(t->rig, bin, &blend);
    RIG_RUN(t->rig, blend, &blend);
}

static void push_step(struct trial *t, const struct exposure_args *exposure,
                      const struct loss_args *loss)
{
    struct update_args update = trial_update_args(t, UPDATE_STORE);
    RIG_RUN(t->rig, project, &t->view);
    RIG_RUN(t->rig, bin, &t->blend);
    RIG_RUN(t->rig, blend, &t->blend);
    RIG_RUN(t->rig, expose, exposure);
    RIG_RUN(t->rig, loss, loss);
    RIG_RUN(t->rig, expose_backward, exposure);
    RIG_RUN(t->rig, blend_backward, &t->blend);
    RIG_RUN(t->rig, update, &update);
}

/* The step runs twice with no wait, and after a render, so nothing may be left over in a buffer.
 * At first the stages may take short cuts through the workspace, and then they use the screen. */
void check_whole_step(struct rig *rig, const struct recipe *recipe)
{
    struct trial t;
    trial_open(&t, rig, recipe);
    const float *behind = t.blend.background;
    struct exact_step step = {.count = recipe->count,
                              .camera = t.view.camera,
                              .sh_degree = recipe->sh_degree,
                              .target = {.width = 2 * recipe->width,
                                         .height = 2 * recipe->height,
                                         .channels = 4,
                                         .stride = 2,
                                         .box = 2,
                                         .background = {behind[0], behind[1], behind[2]}},
                              .weights = {0.25, 4, 0.5, false}};
    struct mirror photo = rig_mirror(rig, synthetic_photo_bytes(&step.target));
    struct mirror map = rig_mirror(rig, sizeof(struct exposure));
    struct mirror exposed = rig_mirror(rig, t.image.bytes);
    struct mirror terms = rig_mirror(rig, sizeof(struct loss_terms));
    struct exact_gaussian *gaussians = rig_host(rig, recipe->count, sizeof *gaussians);
    struct exact_outcome want = {.gradients = rig_host(rig, recipe->count, sizeof *gaussians)};
    if (rig->stopped)
        return;
    for (size_t i = 0; i < recipe->count; i++)
        gaussians[i] = t.learners[i].value;
    for (int i = 0; i < 12; i++)
        step.exposure.change[i / 4][i % 4] = ((struct exposure *)map.host)->change[i / 4][i % 4] =
            (float)random_between(&rig->random, -0.2, 0.2);
    synthetic_photo(&step.target, random_next(&rig->random), photo.host);
    step.gaussians = gaussians;
    step.target.planes = photo.host;
    rig_need_memory(rig, reference_step(&step, &want));

    rig_upload(rig, photo);
    rig_upload(rig, map);
    struct exposure_args exposure = {.workspace = rig->workspace,
                                     .exposure = map.device,
                                     .image = t.blend.image,
                                     .exposed = {exposed.device, recipe->width, recipe->height},
                                     .gradient = t.blend.gradient};
    struct loss_args loss = {.workspace = rig->workspace,
                             .image = exposure.exposed,
                             .gradient = t.blend.gradient,
                             .target = step.target,
                             .absolute_weight = (float)step.weights.absolute,
                             .squared_weight = (float)step.weights.squared,
                             .ssim_weight = (float)step.weights.ssim,
                             .narrow_window = step.weights.narrow_window,
                             .terms = terms.device};
    loss.target.planes = photo.device;
    push_render_only(&t);
    for (int round = 0; round < 2; round++) {
        t.view.binning = round == 0 ? rig->workspace : NULL;
        t.blend.update_follows = round == 0;
        push_step(&t, &exposure, &loss);
        push_step(&t, &exposure, &loss);
        rig_download(rig, terms);
        rig_download(rig, t.geometry_gradient);
        rig_download(rig, t.colour_gradient);
        judge_step(&t, terms.host, &want);
    }
}

/* Shakes the model, and finds the normal deviates that would explain each Gaussian's move. */
static void find_deviates(struct trial *t, uint32_t seed, double (*deviates)[3])
{
    struct update_args args = trial_update_args(t, UPDATE_APPLY);
    args.optimiser.rates = (struct learning_rates){0};
    args.optimiser.noise = NOISE;
    args.optimiser.noise_seed = seed;
    trial_upload_model(t);
    RIG_RUN(t->rig, update, &args);
    trial_download_model(t);
    for (size_t i = 0; i < padded_count(t->recipe.count); i++) {
        const struct exact_gaussian before = t->learners[i].value, got = trial_learner(t, i).value;
        double opacity = 1 / (1 + exp(-before.fields[FIELD_OPACITY_LOGIT])), move[3];
        double gate = 1 / (1 + exp(100 * (opacity - 0.005)));
        for (int k = 0; k < 3; k++)
            move[k] = (got.fields[k] - before.fields[k]) / (NOISE * gate);
        if (i < t->recipe.count)
            reference_apply_covariance(&before, -1, move, deviates[i]);
        for (size_t f = i < t->recipe.count ? FIELD_LOG_SCALE : 0; f < EXACT_FIELDS; f++)
            rig_compare(t->rig, LABEL("field %zu of Gaussian %zu", f, i), got.fields[f],
                        before.fields[f], 0);
    }
}

/* Of one axis with another, `lag` Gaussians further on. */
static void judge_correlation(struct trial *t, const char *format, double (*a)[3], double (*b)[3],
                              size_t lag)
{
    size_t count = t->recipe.count;
    for (size_t j = 0; j < 3; j++) {
        for (size_t k = 0; k < 3; k++) {
            double mean = 0, want = a == b && lag == 0 && j == k;
            for (size_t i = 0; i < count; i++)
                mean += a[i][j] * b[(i + lag) % count][k] / (double)count;
            rig_compare(t->rig, LABEL(format, j, k, lag), mean, want,
                        NOISE_SIGMAS * sqrt((1 + want) / (double)count));
        }
    }
}

void check_noise(struct rig *rig, const struct recipe *recipe)
{
    struct trial t;
    trial_open(&t, rig, recipe);
    double(*first)[3] = rig_host(rig, recipe->count, sizeof *first);
    double(*second)[3] = rig_host(rig, recipe->count, sizeof *second);
    if (rig->stopped)
        return;
    rig_upload(rig, t.geometry_gradient);
    rig_upload(rig, t.colour_gradient);
    uint32_t seed = (uint32_t)random_next(&rig->random);
    find_deviates(&t, seed, first);
    find_deviates(&t, seed, second);
    for (size_t k = 0; k < 3; k++) {
        double mean = 0;
        for (size_t i = 0; i < recipe->count; i++) {
            mean += first[i][k] / (double)recipe->count;
            rig_compare(rig, LABEL("the repeated noise of Gaussian %zu", i), second[i][k],
                        first[i][k], 0);
        }
        rig_compare(rig, LABEL("the mean noise on axis %zu", k), mean, 0,
                    NOISE_SIGMAS / sqrt((double)recipe->count));
    }
    const size_t lags[] = {0, 1, 16, BLOCK_GAUSSIANS};
    for (size_t i = 0; i < COUNT_OF(lags); i++)
        judge_correlation(&t, "the covariance of axes %zu and %zu at lag %zu", first, first,
                          lags[i]);
    find_deviates(&t, (uint32_t)random_next(&rig->random), second);
    judge_correlation(&t, "two seeds' covariance of axes %zu and %zu", first, second, 0);
}
