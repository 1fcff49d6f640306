/* Times each stage of a step on a synthetic scene. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "splat/selftest/rig.h"
#include "splat/selftest/synthetic.h"

enum { WARM_UP_STEPS = 2, UPLOAD_GAUSSIANS = 256 * BLOCK_GAUSSIANS, MAX_OP_NAMES = 16 };

static const char *const stage_names[SELFTEST_STAGES] = {"project",        "bin",   "blend", "loss",
                                                         "blend_backward", "update"};
static const struct exact_weights loss_weights = {0.7, 6, 0.3, true};

/* So slow that every step sees the same scene. */
static const struct optimiser optimiser = {
    .rates = {1e-7f, 1e-7f, 1e-6f, 1e-6f, 1e-6f, 1e-6f, 1e-6f}, .beta1 = 0.9f, .beta2 = 0.999f};

static struct recipe recipe_of(const struct selftest_load *load)
{
    double spacing_px = sqrt((double)load->width * load->height / (double)MAX(load->gaussians, 1));
    return (struct recipe){.width = load->width,
                           .height = load->height,
                           .count = load->gaussians,
                           .sh_degree = load->sh_degree,
                           .sigma_px = {0.6 * spacing_px, 6 * spacing_px},
                           .outside = {0, 1.6},
                           .clustered = true};
}

static struct target target_of(const struct selftest_load *load)
{
    return (struct target){
        .width = load->width, .height = load->height, .channels = 3, .stride = 1, .box = 1};
}

/* A part at a time, so that the host needs no copy of a large model. */
static void upload_model(struct rig *rig, const struct recipe *recipe,
                         const struct project_args *view)
{
    size_t colour_fields = (size_t)view->model.colour_fields;
    struct field_arrays part = {.colour_fields = view->model.colour_fields};
    part.geometry = rig_host(rig, array_bytes(UPLOAD_GAUSSIANS, GEOMETRY_FIELDS), 1);
    part.colour = rig_host(rig, array_bytes(UPLOAD_GAUSSIANS, colour_fields), 1);
    for (size_t first = 0; !rig->stopped && first < recipe->count; first += UPLOAD_GAUSSIANS) {
        size_t count = MIN(recipe->count - first, UPLOAD_GAUSSIANS);
        for (size_t i = 0; i < padded_count(count); i++) {
            struct exact_gaussian g = {0};
            if (i < count)
                g = synthetic_gaussian(recipe, &view->camera, rig->subject.seed, first + i);
            fields_write(part, i, &g);
        }
        float *const *to = view->model.arrays;
        rig_upload(rig, (struct mirror){part.geometry, to[ARRAY_GEOMETRY] + first * GEOMETRY_FIELDS,
                                        array_bytes(count, GEOMETRY_FIELDS)});
        rig_upload(rig, (struct mirror){part.colour, to[ARRAY_COLOUR] + first * colour_fields,
                                        array_bytes(count, colour_fields)});
    }
}

struct step_args {
    struct update_args update;
    struct blend_args blend;
    struct loss_args loss;
};

static struct project_args prepare_view(struct rig *rig, const struct selftest_load *load)
{
    struct recipe recipe = recipe_of(load);
    size_t count = load->gaussians, slots = padded_count(count);
    struct project_args view = {.model = {.count = count,
                                          .colour_fields = 3 * sh_coefficients(load->sh_degree),
                                          .lean_harmonics = true},
                                .camera = synthetic_camera(&recipe, rig->subject.seed),
                                .sh_degree = load->sh_degree,
                                .screen.count = count,
                                .binning = rig->workspace};
    for (int a = 0; a < MODEL_ARRAYS; a++)
        view.model.arrays[a] = rig_device(rig, model_array_bytes(&view.model, a));
    view.screen.records = rig_device(rig, slots * sizeof *view.screen.records);
    view.screen.gradients = rig_device(rig, slots * sizeof *view.screen.gradients);
    view.screen.visible = rig_device(rig, visibility_bytes(count));
    upload_model(rig, &recipe, &view);
    return view;
}

static struct step_args prepare_step(struct rig *rig, const struct selftest_load *load)
{
    struct project_args view = prepare_view(rig, load);
    struct image image = {.width = load->width, .height = load->height}, gradient = image;
    image.planes = rig_device(rig, image_bytes(load->width, load->height));
    gradient.planes = rig_device(rig, image_bytes(load->width, load->height));
    struct target target = target_of(load);
    struct mirror photo = rig_mirror(rig, synthetic_photo_bytes(&target));
    if (!rig->stopped)
        synthetic_photo(&target, rig->subject.seed, photo.host);
    rig_upload(rig, photo);
    target.planes = photo.device;
    return (struct step_args){.update = {.view = view,
                                         .form = UPDATE_FUSED,
                                         .optimiser = optimiser,
                                         .statistics = true,
                                         .workspace = rig->workspace},
                              .blend = {.workspace = rig->workspace,
                                        .screen = view.screen,
                                        .image = image,
                                        .gradient = gradient,
                                        .min_transmittance = 1e-4f,
                                        .view_number = 1,
                                        .statistics = true,
                                        .update_follows = true},
                              .loss = {.workspace = rig->workspace,
                                       .image = image,
                                       .gradient = gradient,
                                       .target = target,
                                       .absolute_weight = (float)loss_weights.absolute,
                                       .squared_weight = (float)loss_weights.squared,
                                       .ssim_weight = (float)loss_weights.ssim,
                                       .narrow_window = loss_weights.narrow_window,
                                       .terms = rig_device(rig, sizeof(struct loss_terms))}};
}

/* Gives each stage's seconds since the rig opened. */
static void run_steps(struct rig *rig, const struct step_args *args, int steps,
                      double seconds[SELFTEST_STAGES])
{
    for (int step = 0; step < steps; step++) {
        RIG_RUN(rig, project, &args->update.view);
        RIG_RUN(rig, bin, &args->blend);
        RIG_RUN(rig, blend, &args->blend);
        RIG_RUN(rig, loss, &args->loss);
        RIG_RUN(rig, blend_backward, &args->blend);
        RIG_RUN(rig, update, &args->update);
    }
    rig_wait(rig);
    struct op_timing timings[MAX_OP_NAMES];
    size_t count = rig->stopped ? 0 : scope_timings(rig->scope, timings, MAX_OP_NAMES);
    for (size_t i = 0; i < count; i++)
        for (int s = 0; s < SELFTEST_STAGES; s++)
            if (strcmp(timings[i].name, stage_names[s]) == 0)
                seconds[s] = timings[i].seconds;
}

bool selftest_time(const struct selftest_subject *subject, const struct selftest_load *load,
                   struct selftest_times *times, struct error *err)
{
    struct selftest_subject synchronous = *subject;
    synchronous.sync = true;
    struct rig rig;
    rig_open(&rig, &synchronous);
    struct step_args args = prepare_step(&rig, load);
    double warm[SELFTEST_STAGES] = {0}, total[SELFTEST_STAGES] = {0};
    run_steps(&rig, &args, WARM_UP_STEPS, warm);
    run_steps(&rig, &args, load->steps, total);
    *times =
        (struct selftest_times){.peak_bytes = rig.stopped ? 0 : account_peak_bytes(rig.account)};
    for (int s = 0; s < SELFTEST_STAGES; s++) {
        times->stages[s].name = stage_names[s];
        times->stages[s].seconds = (total[s] - warm[s]) / load->steps;
        times->step_seconds += times->stages[s].seconds;
    }
    rig_close(&rig);
    if (rig.stopped)
        *err = rig.error;
    return !rig.stopped;
}

bool selftest_time_reference(const struct selftest_load *load, uint64_t seed, double *seconds,
                             struct error *err)
{
    struct recipe recipe = recipe_of(load);
    struct exact_step step = {.count = load->gaussians,
                              .camera = synthetic_camera(&recipe, seed),
                              .sh_degree = load->sh_degree,
                              .target = target_of(load),
                              .weights = loss_weights};
    struct exact_gaussian *gaussians = calloc(step.count + 1, sizeof *gaussians);
    struct exact_outcome outcome = {.gradients = calloc(step.count + 1, sizeof *gaussians)};
    uint8_t *photo = malloc(synthetic_photo_bytes(&step.target));
    bool ok = gaussians && outcome.gradients && photo;
    if (ok) {
        for (size_t i = 0; i < step.count; i++)
            gaussians[i] = synthetic_gaussian(&recipe, &step.camera, seed, i);
        synthetic_photo(&step.target, seed, photo);
        step.gaussians = gaussians;
        step.target.planes = photo;
        double start = clock_seconds();
        ok = reference_step(&step, &outcome);
        for (size_t i = 0; ok && i < step.count; i++)
            reference_update(&(struct exact_learner){.value = gaussians[i]}, &outcome.gradients[i],
                             &optimiser, step.sh_degree);
        *seconds = clock_seconds() - start;
    }
    free(gaussians);
    free(outcome.gradients);
    free(photo);
    return ok || error_set(err, ERR_MEMORY, "no host memory for the reference's step");
}
