/* The optimiser, and the stages joined into a step. */
#include <math.h>
#include <stdlib.h>

#include "splat/selftest/reference.h"

double reference_adam(struct exact_moments *m, double gradient, double beta1, double beta2,
                      double number)
{
    m->mean = beta1 * m->mean + (1 - beta1) * gradient;
    m->variance = beta2 * m->variance + (1 - beta2) * gradient * gradient;
    double mean = m->mean / (1 - pow(beta1, number));
    return mean / (sqrt(m->variance / (1 - pow(beta2, number))) + EXACT_EPSILON);
}

struct exact_gaussian reference_penalty_gradient(const struct exact_gaussian *g,
                                                 const struct optimiser *optimiser)
{
    struct exact_gaussian out = {0};
    for (int f = FIELD_LOG_SCALE; f < FIELD_ROTATION; f++)
        out.fields[f] = optimiser->scale_penalty * exp(g->fields[f]);
    out.fields[FIELD_OPACITY_LOGIT] =
        optimiser->opacity_penalty / (2 + 2 * cosh(g->fields[FIELD_OPACITY_LOGIT]));
    return out;
}

static double rate_of(const struct learning_rates *rates, const double log_scale[3], int field)
{
    if (field < FIELD_LOG_SCALE)
        return rates->position + rates->position_per_scale * exp(log_scale[field]);
    if (field < FIELD_ROTATION)
        return rates->log_scale;
    if (field < FIELD_OPACITY_LOGIT)
        return rates->rotation;
    if (field == FIELD_OPACITY_LOGIT)
        return rates->opacity_logit;
    return field < EXACT_COLOUR + 3 ? rates->colour : rates->sh_rest;
}

/* The step of a field of the higher bands, whose channel's first has had its own. */
static double lean_step(const struct exact_learner *learner, const struct exact_gaussian *gradient,
                        int field, int fields, double beta2, double number)
{
    int first = EXACT_COLOUR + (field - EXACT_COLOUR) % 3, count = 0;
    double squares = 0;
    for (int f = first + 3; f < fields; f += 3, count++)
        squares += gradient->fields[f] * gradient->fields[f];
    double variance = fmax(learner->variance.fields[first], (1 - beta2) / 2 * squares / count);
    return gradient->fields[field] / (sqrt(variance / (1 - pow(beta2, number))) + EXACT_EPSILON);
}

void reference_update(struct exact_learner *learner, const struct exact_gaussian *gradient,
                      const struct optimiser *o, int sh_degree)
{
    int fields = EXACT_COLOUR + 3 * sh_coefficients(sh_degree);
    bool moves = o->dense_step != 0;
    for (int f = 0; f < fields; f++)
        moves = moves || gradient->fields[f] != 0;
    if (!moves)
        return;
    learner->updates++;
    const struct exact_gaussian before = learner->value;
    struct exact_gaussian penalty = reference_penalty_gradient(&before, o);
    const double *s = before.fields + FIELD_LOG_SCALE;
    double longest = exp(fmax(fmax(s[0], s[1]), s[2]));
    double slowing = pow(fmax(longest * o->settling, 1), 2);
    double number = o->dense_step ? (double)o->dense_step : learner->updates;
    bool own_axes = o->rates.position_per_scale != 0;
    struct exact_gaussian by = *gradient, steps = {0};
    if (own_axes)
        reference_turn(&before, true, by.fields + FIELD_POSITION);
    for (int f = 0; f < fields; f++) {
        struct exact_moments m = {learner->mean.fields[f], learner->variance.fields[f]};
        double step =
            learner->lean_harmonics && f >= EXACT_COLOUR + 3
                ? lean_step(learner, gradient, f, fields, o->beta2, number)
                : reference_adam(&m, by.fields[f] + penalty.fields[f], o->beta1, o->beta2, number);
        steps.fields[f] = rate_of(&o->rates, s, f) / slowing * step;
        learner->mean.fields[f] = m.mean;
        learner->variance.fields[f] = m.variance;
    }
    if (own_axes)
        reference_turn(&before, false, steps.fields + FIELD_POSITION);
    for (int f = 0; f < fields; f++)
        learner->value.fields[f] -= steps.fields[f];
}

enum { RENDER, EXPOSED, TARGET, GRADIENT, IMAGES };

static bool run_step(const struct exact_step *s, struct exact_splat *splats,
                     struct exact_sums *sums, const struct exact_image images[IMAGES],
                     struct exact_outcome *out)
{
    const float *behind = s->target.background;
    struct exact_screen screen = {
        splats, s->count, s->camera.width, s->camera.height, {behind[0], behind[1], behind[2]}};
    for (size_t i = 0; i < s->count; i++)
        splats[i] = reference_project(&s->gaussians[i], &s->camera, s->sh_degree);
    if (!reference_blend(&screen, images[RENDER]))
        return false;
    reference_expose(&s->exposure, images[RENDER], images[EXPOSED]);
    reference_target(&s->target, images[TARGET]);
    out->terms = reference_loss(images[EXPOSED], images[TARGET], s->weights,
                                out->gradients ? images[GRADIENT] : (struct exact_image){0});
    out->loss = s->weights.absolute * out->terms.absolute +
                s->weights.squared * out->terms.squared + s->weights.ssim * (1 - out->terms.ssim);
    if (!out->gradients)
        return true;
    out->exposure_gradient =
        reference_expose_backward(&s->exposure, images[RENDER], images[GRADIENT]);
    if (!reference_blend_backward(&screen, images[GRADIENT], sums))
        return false;
    for (size_t i = 0; i < s->count; i++)
        out->gradients[i] =
            sums[i].weight > 0
                ? reference_project_backward(&s->gaussians[i], &s->camera, s->sh_degree, &sums[i])
                : (struct exact_gaussian){0};
    return true;
}

bool reference_step(const struct exact_step *step, struct exact_outcome *outcome)
{
    struct exact_splat *splats = calloc(step->count + 1, sizeof *splats);
    struct exact_sums *sums = calloc(step->count + 1, sizeof *sums);
    struct exact_image images[IMAGES];
    bool ok = splats && sums;
    for (int i = 0; i < IMAGES; i++) {
        images[i] = (struct exact_image){NULL, step->camera.width, step->camera.height};
        images[i].values = calloc(exact_values(images[i]), sizeof(double));
        ok = ok && images[i].values;
    }
    ok = ok && run_step(step, splats, sums, images, outcome);
    for (int i = 0; i < IMAGES; i++)
        free(images[i].values);
    free(splats);
    free(sums);
    return ok;
}
