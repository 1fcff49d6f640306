#include "splat/selftest/trial.h"

#include <string.h>

#include "splat/kernels/moments.h"

static int fields_with_moments(const struct trial *t)
{
    return EXACT_COLOUR + (int)array_fields(&t->view.model, ARRAY_COLOUR_MOMENTS);
}

/* Every other Gaussian is new. The rest have moments of about a gradient's size. */
static void draw_history(struct trial *t, struct exact_learner *learner, size_t gaussian)
{
    struct random *r = &t->rig->random;
    if (gaussian % 2 == 0)
        return;
    learner->updates = floor(exp(random_between(r, 0, 9)));
    for (int f = 0; f < fields_with_moments(t); f++) {
        double size = exp(random_between(r, -14, -6));
        float mean = (float)(size * random_between(r, -1, 1)), variance = (float)(size * size);
        moments_unpack(moments_pack(mean, variance), &mean, &variance);
        learner->mean.fields[f] = mean;
        learner->variance.fields[f] = variance;
    }
}

static void allocate_mirrors(struct trial *t, const struct model_arrays *shape)
{
    struct rig *rig = t->rig;
    size_t count = t->recipe.count, slots = padded_count(count);
    for (int a = 0; a < MODEL_ARRAYS; a++)
        t->arrays[a] = rig_mirror(rig, array_bytes(count, array_fields(shape, a)));
    t->geometry_gradient = rig_mirror(rig, t->arrays[ARRAY_GEOMETRY].bytes);
    t->colour_gradient = rig_mirror(rig, t->arrays[ARRAY_COLOUR].bytes);
    t->records = rig_mirror(rig, slots * sizeof(struct record));
    t->record_gradients = rig_mirror(rig, slots * sizeof(struct record_gradient));
    t->visible = rig_mirror(rig, visibility_bytes(count));
    t->image = rig_mirror(rig, image_bytes(t->recipe.width, t->recipe.height));
    t->image_gradient = rig_mirror(rig, t->image.bytes);
    t->learners = rig_host(rig, slots, sizeof *t->learners);
}

void trial_open(struct trial *t, struct rig *rig, const struct recipe *recipe)
{
    *t = (struct trial){.rig = rig, .recipe = *recipe};
    struct model_arrays shape = {.count = recipe->count,
                                 .colour_fields =
                                     3 * sh_coefficients(recipe->sh_degree + recipe->spare_bands),
                                 .lean_harmonics = recipe->lean_harmonics};
    allocate_mirrors(t, &shape);
    if (rig->stopped)
        return;
    uint64_t seed = random_next(&rig->random);
    t->view = (struct project_args){.model = shape,
                                    .camera = synthetic_camera(recipe, seed),
                                    .sh_degree = recipe->sh_degree,
                                    .min_alpha = recipe->min_alpha,
                                    .screen = {t->records.device, t->record_gradients.device,
                                               t->visible.device, recipe->count}};
    for (int a = 0; a < MODEL_ARRAYS; a++)
        t->view.model.arrays[a] = t->arrays[a].device;
    t->blend =
        (struct blend_args){.workspace = rig->workspace,
                            .screen = t->view.screen,
                            .image = {t->image.device, recipe->width, recipe->height},
                            .gradient = {t->image_gradient.device, recipe->width, recipe->height},
                            .background = {0.9f, 0.2f, 0.55f},
                            .min_transmittance = recipe->min_transmittance,
                            .min_backward_transmittance = recipe->min_backward_transmittance,
                            .min_alpha = recipe->min_alpha,
                            .statistics = !recipe->no_statistics};
    if (recipe->black)
        memset(t->blend.background, 0, sizeof t->blend.background);
    for (size_t i = 0; i < recipe->count; i++) {
        t->learners[i].value = synthetic_gaussian(recipe, &t->view.camera, seed, i);
        t->learners[i].lean_harmonics = recipe->lean_harmonics;
        draw_history(t, &t->learners[i], i);
    }
    trial_upload_model(t);
}

static struct field_arrays host_arrays(const struct trial *t, bool moments)
{
    int colour = moments ? ARRAY_COLOUR_MOMENTS : ARRAY_COLOUR;
    return (struct field_arrays){t->arrays[moments ? ARRAY_GEOMETRY_MOMENTS : ARRAY_GEOMETRY].host,
                                 t->arrays[colour].host, (int)array_fields(&t->view.model, colour)};
}

void trial_upload_model(struct trial *t)
{
    if (t->rig->stopped)
        return;
    for (size_t i = 0; i < padded_count(t->recipe.count); i++) {
        const struct exact_learner *learner = &t->learners[i];
        fields_write(host_arrays(t, false), i, &learner->value);
        for (int f = 0; f < fields_with_moments(t); f++)
            *field_of(host_arrays(t, true), i, f) =
                moments_pack((float)learner->mean.fields[f], (float)learner->variance.fields[f]);
        ((float *)t->arrays[ARRAY_UPDATES].host)[i] = (float)learner->updates;
    }
    memset(t->arrays[ARRAY_STATISTICS].host, 0, t->arrays[ARRAY_STATISTICS].bytes);
    for (int a = 0; a < MODEL_ARRAYS; a++)
        rig_upload(t->rig, t->arrays[a]);
}

void trial_download_model(struct trial *t)
{
    for (int a = 0; a < MODEL_ARRAYS; a++)
        rig_download(t->rig, t->arrays[a]);
}

struct exact_learner trial_learner(const struct trial *t, size_t i)
{
    struct exact_learner learner = {.value = fields_read(host_arrays(t, false), i),
                                    .updates = ((const float *)t->arrays[ARRAY_UPDATES].host)[i]};
    for (int f = 0; f < fields_with_moments(t); f++) {
        float mean, variance;
        moments_unpack(*field_of(host_arrays(t, true), i, f), &mean, &variance);
        learner.mean.fields[f] = mean;
        learner.variance.fields[f] = variance;
    }
    return learner;
}

struct exact_gaussian trial_gradient(const struct trial *t, size_t gaussian)
{
    struct field_arrays arrays = {t->geometry_gradient.host, t->colour_gradient.host,
                                  t->view.model.colour_fields};
    return fields_read(arrays, gaussian);
}

bool trial_is_visible(const struct trial *t, size_t gaussian)
{
    return visibility_has(t->visible.host, gaussian);
}

struct update_args trial_update_args(const struct trial *t, enum update_form form)
{
    /* No two rates are alike, so that a mix-up shows. */
    struct optimiser optimiser = {.rates = {.position = 2e-3f,
                                            .position_per_scale = t->recipe.dense ? 0 : 0.04f,
                                            .log_scale = 0.017f,
                                            .rotation = 0.006f,
                                            .opacity_logit = 0.05f,
                                            .colour = 0.011f,
                                            .sh_rest = 8e-4f},
                                  .beta1 = t->recipe.dense ? 0.9f : 0.8f,
                                  .beta2 = t->recipe.dense ? 0.999f : 0.99f,
                                  .dense_step = t->recipe.dense ? 1 + t->recipe.count % 50 : 0};
    if (t->recipe.sh_degree >= 2)
        optimiser.settling = 6;
    if (t->recipe.sh_degree % 2) {
        optimiser.opacity_penalty = 2e-4f;
        optimiser.scale_penalty = 7e-4f;
    }
    struct update_args args = {
        .view = t->view, .form = form, .optimiser = optimiser, .workspace = t->rig->workspace};
    if (form != UPDATE_FUSED) {
        args.geometry_gradient = t->geometry_gradient.device;
        args.colour_gradient = t->colour_gradient.device;
    }
    return args;
}

struct exact_gaussian trial_jiggle(const struct trial *t, size_t gaussian)
{
    struct exact_gaussian g = t->learners[gaussian].value;
    const double *p = g.fields + FIELD_POSITION;
    double distance = fabs(p[0]) + fabs(p[1]) + fabs(p[2]) + 1; /* The camera's is about 1. */
    for (int f = 0; f < EXACT_COLOUR + t->view.model.colour_fields; f++) {
        double size = f < FIELD_LOG_SCALE ? distance / 3 : fmax(fabs(g.fields[f]), 1);
        g.fields[f] += size * random_between(&t->rig->random, -JIGGLE, JIGGLE);
    }
    return g;
}

struct frame frame_of(const struct exact_splat *s)
{
    double unit = sqrt(LEVEL_PER_LOG / 2.0), xx = s->conic[0][0], xy = s->conic[0][1];
    return (struct frame){unit * sqrt(xx), unit * xy / sqrt(xx),
                          unit * sqrt(s->conic[1][1] - xy * xy / xx)};
}

void check_scene(struct rig *rig, const struct recipe *recipe)
{
    struct trial t;
    trial_open(&t, rig, recipe);
    trial_project(&t);
    if (rig->verdict.worst <= 1) /* Wrong records could send the next kernels astray. */
        trial_blend(&t);
    if (rig->verdict.worst <= 1)
        trial_update(&t);
}
