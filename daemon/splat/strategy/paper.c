#include "splat/strategy/paper.h"

#include "splat/strategy/census.h"

enum { STEPS_PER_BAND = 1000 };

double paper_steps_done(const struct run *run)
{
    const struct schedule *s = &run->schedule;
    if (!schedule_is_timed(s))
        return (double)s->step;
    return s->progress * (double)(s->most_steps ? s->most_steps : PAPER_STEPS);
}

bool paper_refines_now(const struct run *run, int until_step)
{
    double done = paper_steps_done(run);
    return done > PAPER_REFINE_FROM && done < until_step &&
           run->schedule.step % PAPER_REFINE_EVERY == 0;
}

void paper_choose(struct splat_options *options, int64_t max_gaussians)
{
    if (!options->steps)
        options->steps = PAPER_STEPS;
    if (options->sh_degree < 0)
        options->sh_degree = MAX_SH_DEGREE;
    if (!options->max_gaussians)
        options->max_gaussians = max_gaussians;
}

bool paper_weigh_last_pass(struct run *run, const struct model *model, struct error *err)
{
    const struct schedule *s = &run->schedule;
    int64_t views = (int64_t)run->dataset->train_count;
    if (s->step % views != 0 || (s->steps - s->step) / views != 1)
        return true;
    run->weighed_at = s->step;
    return statistic_restart(model, STATISTIC_WEIGHT, err);
}

void paper_plan_step(const struct run *run, struct step_plan *plan)
{
    double number = paper_steps_done(run) + 1;
    *plan = (struct step_plan){
        .sampling = EVERY_PIXEL,
        .sh_degree = (int)MIN((int64_t)number / STEPS_PER_BAND, run->options->sh_degree),
        .min_transmittance = 1e-4f,
        .lesson = {.absolute_weight = 0.8f, .ssim_weight = 0.2f, .statistics = true},
    };
    plan->lesson.optimiser = (struct optimiser){
        .rates = {.position = run->dataset->extent * glide(1.6e-4, 1.6e-6, number / PAPER_STEPS),
                  .log_scale = 5e-3f,
                  .rotation = 1e-3f,
                  .opacity_logit = 0.05f,
                  .colour = 2.5e-3f,
                  .sh_rest = 1.25e-4f},
        .beta1 = 0.9f,
        .beta2 = 0.999f,
        .dense_step = run->schedule.step + 1,
    };
}
