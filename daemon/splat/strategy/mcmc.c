/* 3DGS as Markov chain Monte Carlo, from Kheradmand et al. 2024: dead Gaussians move onto live
 * ones, the model grows by 5% a round, and noise lets faint ones explore.
 * One difference: a moved Gaussian takes its target's moments rather than keeping its own. */
#include <stdlib.h>

#include "splat/draws.h"
#include "splat/strategy/census.h"
#include "splat/strategy/paper.h"

enum { REFINE_UNTIL = 25000, MAX_COPIES = 50, DEFAULT_CAP = 1000000 };

#define PENALTY 0.01f /* On the mean opacity, and on the mean scale. */
#define NOISE 5e5f    /* Times the position's learning rate. */
#define GROWTH 1.05

static void choose(const struct dataset *dataset, enum device_type device,
                   struct splat_options *options, struct seeding *seeding)
{
    (void)dataset, (void)device;
    paper_choose(options, DEFAULT_CAP, REFINE_UNTIL);
    *seeding =
        (struct seeding){.most = (size_t)options->max_gaussians, .opacity = 0.5f, .size = 0.1f};
}

static void plan_step(const struct run *run, struct step_plan *plan)
{
    paper_plan_step(run, plan);
    struct optimiser *o = &plan->lesson.optimiser;
    struct random random = draw_for((uint64_t)run->options->seed, DRAW_STEP, run->schedule.step);
    o->opacity_penalty = PENALTY / (float)MAX(run->gaussians, 1);
    o->scale_penalty = o->opacity_penalty / 3;
    o->noise = NOISE * o->rates.position;
    o->noise_seed = (uint32_t)random_next(&random);
}

/* Changes a Gaussian so that `copies` of it, in one place, look as it did. */
static void share_out(struct geometry *g, int copies)
{
    copies = MIN(copies, MAX_COPIES);
    double opacity = opacity_from_logit(g->opacity_logit);
    double shared = 1 - pow(1 - opacity, 1.0 / copies), term = -1, sum = 0;
    for (int j = 1; j <= copies; j++) {
        term *= -shared * (copies - j + 1) / j;
        sum += term / sqrt(j);
    }
    for (int j = 0; j < 3; j++)
        g->log_scale[j] += (float)log(opacity / sum);
    g->opacity_logit = logit_from_opacity(fmaxf((float)shared, PAPER_MIN_OPACITY));
}

/* Adds `draws` to the scores, each to a Gaussian chosen by its weight in the running sum. */
static void draw_targets(struct census *c, const double *running, size_t draws,
                         struct random *random)
{
    for (size_t draw = 0; draw < draws; draw++) {
        double mark = random_unit(random) * running[c->count - 1];
        size_t low = 0, high = c->count - 1;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (running[middle] > mark)
                high = middle;
            else
                low = middle + 1;
        }
        c->scores[low]++;
    }
}

/* One pass: relocation replaces the dead, and growth adds `extra` without removing any. */
static bool resample(struct census *c, bool relocate, size_t extra, struct random *random,
                     struct error *err)
{
    double *running = calloc(c->count + 1, sizeof *running), total = 0;
    if (!running)
        return error_set(err, ERR_MEMORY, "no host memory to sample %zu Gaussians", c->count);
    for (size_t i = 0; i < c->count; i++) {
        struct geometry g = census_geometry(c, i);
        float opacity = opacity_from_logit(g.opacity_logit);
        bool dead = !geometry_is_finite(&g) || (relocate && opacity <= PAPER_MIN_OPACITY);
        c->scores[i] = dead ? -1 : 0;
        extra += dead;
        running[i] = total += dead ? 0 : opacity;
    }
    if (total > 0)
        draw_targets(c, running, extra, random);
    free(running);

    for (size_t i = 0; i < c->count; i++) {
        if (c->scores[i] == 0 || total == 0) {
            census_keep(c, i);
        } else if (c->scores[i] > 0) {
            struct geometry g = census_geometry(c, i);
            int copies = (int)c->scores[i] + 1;
            share_out(&g, copies);
            /* The target starts anew. Moved ones carry moments, which sets them apart from it. */
            for (int copy = 0; copy < copies; copy++)
                census_derive(c, i, &g, copy == 0 || !relocate);
        }
    }
    return true;
}

static bool refine(struct run *run, struct model *model, struct error *err)
{
    if (!paper_weigh_last_pass(run, model, err))
        return false;
    if (!paper_refines_now(run))
        return true;
    struct random random = draw_for((uint64_t)run->options->seed, DRAW_GROWTH, run->schedule.step);
    size_t wanted =
        MIN((size_t)(GROWTH * (double)model->count), (size_t)run->options->max_gaussians);
    size_t extra = wanted - model->count;
    bool ok = true;
    for (int pass = 0; ok && pass < (extra ? 2 : 1); pass++) {
        struct census c;
        ok = census_open(&c, model, err) &&
             resample(&c, pass == 0, pass ? extra : 0, &random, err) &&
             census_commit(&c, model, err);
        run->broken += c.broken;
        census_close(&c);
    }
    return ok;
}

const struct strategy strategy_mcmc = {choose, plan_step, refine};
