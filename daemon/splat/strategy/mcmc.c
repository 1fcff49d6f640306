/* 3DGS as Markov chain Monte Carlo, from Kheradmand et al. 2024: dead Gaussians move onto live
 * ones, the model grows by 5% a round, and noise lets faint ones explore.
 * One difference: a moved Gaussian takes its target's moments rather than keeping its own. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/spread.h"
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

/* One pass: relocation replaces the dead, and growth adds more without removing any. */
struct resampling {
    struct census *census;
    bool relocates;
    struct random draw;
    double *running;    /* [count] The sum of live opacities so far, within its range. */
    double *range_ends; /* [ranges] The same at each range's end, over the whole model. */
    atomic_uint *hits;  /* [count] The draws that fell on it. */
    atomic_size_t dead;
};

static void weigh_range(void *context, size_t first, size_t end)
{
    struct resampling *r = context;
    double sum = 0;
    size_t dead = 0;
    for (size_t i = first; i < end; i++) {
        struct geometry g = census_geometry(r->census, i);
        float opacity = opacity_from_logit(g.opacity_logit);
        bool dies = !geometry_is_finite(&g) || (r->relocates && opacity <= PAPER_MIN_OPACITY);
        r->census->scores[i] = dies ? -1 : 0;
        r->running[i] = sum += dies ? 0 : opacity;
        dead += dies;
    }
    r->range_ends[first / SPREAD_RANGE] = sum;
    atomic_fetch_add(&r->dead, dead);
}

/* The last, if none is. */
static size_t first_above(const double *rising, size_t count, double mark)
{
    size_t low = 0, high = count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (rising[middle] > mark)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void draw_targets(void *context, size_t first, size_t end)
{
    const struct resampling *r = context;
    size_t count = r->census->count, ranges = DIV_UP(count, SPREAD_RANGE);
    for (size_t draw = first; draw < end; draw++) {
        struct random random = draw_for_item(r->draw, draw);
        double mark = random_unit(&random) * r->range_ends[ranges - 1];
        size_t range = first_above(r->range_ends, ranges, mark), start = range * SPREAD_RANGE;
        mark -= range ? r->range_ends[range - 1] : 0;
        size_t within = first_above(r->running + start, MIN(count - start, SPREAD_RANGE), mark);
        atomic_fetch_add(&r->hits[start + within], 1);
    }
}

static void score_hits(void *context, size_t first, size_t end)
{
    const struct resampling *r = context;
    for (size_t i = first; i < end; i++)
        r->census->scores[i] += (float)r->hits[i];
}

static void multiply(struct census *c, size_t i, const void *context)
{
    const struct resampling *r = context;
    struct geometry g = census_geometry(c, i);
    int copies = (int)c->scores[i] + 1;
    share_out(&g, copies);
    /* The target starts anew. Moved ones carry moments, which sets them apart from it. */
    for (int copy = 0; copy < copies; copy++)
        census_derive(c, i, &g, copy == 0 || !r->relocates);
}

static void score_by_draws(struct resampling *r, size_t extra)
{
    struct census *c = r->census;
    double total = 0;
    spread_on(c->team, c->count, weigh_range, r);
    for (size_t range = 0; range < DIV_UP(c->count, SPREAD_RANGE); range++)
        r->range_ends[range] = total += r->range_ends[range];
    if (total == 0) { /* There is none to move onto, so the dead stay. */
        memset(c->scores, 0, c->count * sizeof *c->scores);
        return;
    }
    spread_on(c->team, extra + r->dead, draw_targets, r);
    spread_on(c->team, c->count, score_hits, r);
}

/* With no `extra` Gaussians to add, it relocates. */
static bool resample(struct census *c, size_t extra, struct random draw, struct error *err)
{
    struct resampling r = {.census = c,
                           .relocates = extra == 0,
                           .draw = draw,
                           .running = calloc(c->count + 1, sizeof *r.running),
                           .range_ends = calloc(c->count / SPREAD_RANGE + 1, sizeof *r.range_ends),
                           .hits = calloc(c->count + 1, sizeof *r.hits)};
    bool ok = r.running && r.range_ends && r.hits;
    if (ok)
        score_by_draws(&r, extra);
    free(r.running);
    free(r.range_ends);
    free(r.hits);
    if (ok)
        census_list_by_scores(c, multiply, &r);
    return ok || error_set(err, ERR_MEMORY, "no host memory to sample %zu Gaussians", c->count);
}

static bool refine(struct run *run, struct model *model, struct error *err)
{
    if (!paper_weigh_last_pass(run, model, err))
        return false;
    if (!paper_refines_now(run))
        return true;
    struct random draw = draw_for((uint64_t)run->options->seed, DRAW_GROWTH, run->schedule.step);
    size_t wanted =
        MIN((size_t)(GROWTH * (double)model->count), (size_t)run->options->max_gaussians);
    size_t extra = wanted - model->count;
    bool ok = true;
    for (size_t pass = 0; ok && pass < (extra ? 2u : 1u); pass++) {
        struct census c;
        ok = census_open(&c, model, err) &&
             resample(&c, pass ? extra : 0, draw_for_item(draw, pass), err) &&
             census_commit(&c, model, err);
        run->broken += c.broken;
        census_close(&c);
    }
    return ok;
}

const struct strategy strategy_mcmc = {
    .choose = choose, .plan_step = plan_step, .refine = refine, .passes_per_deep_one = 1};
