/* Adaptive density control, from Kerbl et al. 2023: clone, split, prune and reset opacity. */
#include <stdatomic.h>

#include "runtime/spread.h"
#include "splat/draws.h"
#include "splat/strategy/census.h"
#include "splat/strategy/paper.h"

enum { REFINE_UNTIL = 15000, RECOVERY_STEPS = 900, NO_LIMIT = 100000000 };

#define PRUNE_SIZE 0.1f /* Of the extent. */
#define SPLIT_SHRINK 1.6f
#define RESET_OPACITY 0.01f

static void choose(const struct dataset *dataset, enum device_type device,
                   struct splat_options *options, struct seeding *seeding)
{
    (void)dataset, (void)device;
    paper_choose(options, NO_LIMIT, REFINE_UNTIL);
    *seeding = (struct seeding){.most = (size_t)options->max_gaussians, .opacity = 0.1f, .size = 1};
}

static float longest_size(const struct run *run, const struct geometry *g)
{
    return expf(g->log_scale[geometry_longest_axis(g)]) / run->dataset->extent;
}

static bool is_too_large(const struct run *run, const struct geometry *g)
{
    return run->schedule.step > run->options->paper.opacity_reset_interval &&
           longest_size(run, g) > PRUNE_SIZE;
}

static bool is_cloned(const struct run *run, const struct geometry *g)
{
    return longest_size(run, g) <= (float)run->options->paper.percent_dense;
}

static struct geometry shrunk(struct geometry g)
{
    for (int j = 0; j < 3; j++)
        g.log_scale[j] -= logf(SPLIT_SHRINK);
    return g;
}

struct round {
    const struct run *run;
    struct census *census;
    struct random draw;
    atomic_size_t alive;
};

static void score_range(void *context, size_t first, size_t end)
{
    struct round *r = context;
    struct census *c = r->census;
    float threshold = (float)r->run->options->paper.densify_grad_threshold;
    size_t alive = 0;
    for (size_t i = first; i < end; i++) {
        struct geometry g = census_geometry(c, i);
        float gradient = census_per_view(c, i, STATISTIC_GRADIENT);
        bool dies =
            !geometry_is_finite(&g) || opacity_from_logit(g.opacity_logit) < PAPER_MIN_OPACITY;
        c->scores[i] = dies ? -1 : gradient >= threshold ? gradient : 0;
        alive += !dies;
    }
    atomic_fetch_add(&r->alive, alive);
}

/* One that splits is judged by the size of its children. */
static void prune_large(void *context, size_t first, size_t end)
{
    const struct round *r = context;
    struct census *c = r->census;
    for (size_t i = first; i < end; i++) {
        struct geometry g = census_geometry(c, i);
        if (c->scores[i] > 0 && is_cloned(r->run, &g))
            continue;
        if (c->scores[i] > 0)
            g = shrunk(g);
        if (is_too_large(r->run, &g))
            c->scores[i] = -1;
    }
}

static void grow(struct census *c, size_t i, const void *context)
{
    const struct round *r = context;
    struct geometry g = census_geometry(c, i);
    if (is_cloned(r->run, &g)) {
        census_derive(c, i, &g, false);
        census_derive(c, i, &g, true);
        return;
    }
    struct random random = draw_for_item(r->draw, i);
    for (int child = 0; child < 2; child++) {
        struct geometry sample = g;
        float sigmas[3];
        for (int j = 0; j < 3; j++)
            sigmas[j] = (float)random_normal(&random);
        geometry_shift(&sample, sigmas);
        sample = shrunk(sample);
        census_derive(c, i, &sample, true);
    }
}

static void densify(const struct run *run, struct census *c)
{
    struct round round = {
        .run = run,
        .census = c,
        .draw = draw_for((uint64_t)run->options->seed, DRAW_GROWTH, run->schedule.step)};
    spread_on(c->team, c->count, score_range, &round);
    census_keep_best_scores(c, (size_t)run->options->max_gaussians - round.alive);
    spread_on(c->team, c->count, prune_large, &round);
    census_list_by_scores(c, grow, &round);
}

static bool resets_now(const struct run *run)
{
    const struct paper_options *p = &run->options->paper;
    bool white = option_colour_is_white(&run->options->background);
    int64_t step = run->schedule.step;
    /* A run that the clock ends must not end just after a reset. */
    if (paper_steps_done(run) >= (double)p->densify_until_iter ||
        (schedule_is_timed(&run->schedule) && run->schedule.steps - step < RECOVERY_STEPS))
        return false;
    return step % p->opacity_reset_interval == 0 || (white && step == p->densify_from_iter);
}

static bool refine(struct run *run, struct model *model, struct error *err)
{
    if (!paper_weigh_last_pass(run, model, err))
        return false;
    if (paper_refines_now(run)) {
        struct census c;
        bool ok = census_open(&c, model, err);
        if (ok)
            densify(run, &c);
        ok = ok && census_commit(&c, model, err);
        run->broken += c.broken;
        census_close(&c);
        if (!ok || !statistic_restart(model, STATISTIC_VIEWS, err) ||
            !statistic_restart(model, STATISTIC_GRADIENT, err))
            return false;
    }
    return !resets_now(run) ||
           (model_clamp(model, ARRAY_GEOMETRY, FIELD_OPACITY_LOGIT, -INFINITY,
                        logit_from_opacity(RESET_OPACITY), err) &&
            model_clamp(model, ARRAY_GEOMETRY_MOMENTS, FIELD_OPACITY_LOGIT, 0, 0, err));
}

const struct strategy strategy_classic = {
    .choose = choose, .plan_step = paper_plan_step, .refine = refine, .passes_per_deep_one = 1};
