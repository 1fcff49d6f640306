/* A strategy is host logic: it says how to seed, what each step does, and how the model changes
 * between steps. It reaches the device through a census and model_clamp alone.
 * Threads: the job's runner. */
#pragma once

#include <math.h>

#include "splat/pipeline.h"
#include "splat/schedule.h"
#include "splat/seeds.h"

/* All that a strategy knows and remembers. */
struct run {
    const struct dataset *dataset;
    struct splat_options *options;
    struct schedule schedule;
    size_t seed_count, gaussians;
    size_t broken;      /* Gaussians that were dropped because they were not finite. */
    int64_t weighed_at; /* The step at which STATISTIC_WEIGHT last restarted. */
};

struct step_plan {
    struct sampling sampling;
    int sh_degree;
    float min_transmittance, min_alpha;
    struct lesson lesson; /* The trainer adds the exposure. */
};

struct strategy {
    /* Fills the options that the user left open. */
    void (*choose)(const struct dataset *dataset, enum device_type device,
                   struct splat_options *options, struct seeding *seeding);
    void (*plan_step)(const struct run *run, struct step_plan *plan);

    /* After every step but the last; the schedule has counted it. */
    bool (*refine)(struct run *run, struct model *model, struct error *err);

    /* Only a deep pass over the views is sure to give gradients and weights to Gaussians that are
     * mostly hidden. It comes once in so many. */
    int64_t passes_per_deep_one;
    bool lean_harmonics; /* For a new model. */
};

extern const struct strategy strategy_default, strategy_classic, strategy_mcmc;

static inline const struct strategy *strategy_of(const struct splat_options *options)
{
    return options->strategy == STRATEGY_CLASSIC ? &strategy_classic
           : options->strategy == STRATEGY_MCMC  ? &strategy_mcmc
                                                 : &strategy_default;
}

/* Over the training views, from 0. */
static inline int64_t run_pass(const struct run *run)
{
    return run->schedule.step / (int64_t)run->dataset->train_count;
}

static inline bool run_is_in_deep_pass(const struct run *run)
{
    return run_pass(run) % strategy_of(run->options)->passes_per_deep_one == 0;
}

/* Whether a whole deep pass has counted toward the blend weights. */
static inline bool run_has_weighed_every_view(const struct run *run)
{
    int64_t views = (int64_t)run->dataset->train_count;
    int64_t period = views * strategy_of(run->options)->passes_per_deep_one;
    return run->schedule.step >= ROUND_UP(run->weighed_at, period) + views;
}

/* From `start` at 0 to `end` at 1, by equal factors. */
static inline float glide(double start, double end, double progress)
{
    return (float)(start * pow(end / start, CLAMP(progress, 0.0, 1.0)));
}
