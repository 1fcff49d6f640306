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

bool paper_refines_now(const struct run *run)
{
    const struct paper_options *p = &run->options->paper;
    double done = paper_steps_done(run);
    return done > (double)p->densify_from_iter && done < (double)p->densify_until_iter &&
           run->schedule.step % p->densification_interval == 0;
}

#define SETTLE(option, value) ((option) = (option) < 0 ? (value) : (option))

void paper_choose(struct splat_options *options, int64_t max_gaussians, int64_t refine_until)
{
    struct paper_options *p = &options->paper;
    SETTLE(p->position_lr_init, 1.6e-4);
    SETTLE(p->position_lr_final, 1.6e-6);
    SETTLE(p->position_lr_max_steps, PAPER_STEPS);
    SETTLE(p->feature_lr, 2.5e-3);
    SETTLE(p->opacity_lr, 0.05);
    SETTLE(p->scaling_lr, 5e-3);
    SETTLE(p->rotation_lr, 1e-3);
    SETTLE(p->lambda_dssim, 0.2);
    SETTLE(p->densify_from_iter, 500);
    SETTLE(p->densify_until_iter, refine_until);
    SETTLE(p->densification_interval, 100);
    SETTLE(p->densify_grad_threshold, 2e-4);
    SETTLE(p->percent_dense, 0.01);
    SETTLE(p->opacity_reset_interval, 3000);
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

static float position_rate(const struct paper_options *p, double number)
{
    if (p->position_lr_init == 0)
        return 0;
    return glide(p->position_lr_init, p->position_lr_final,
                 number / (double)p->position_lr_max_steps);
}

void paper_plan_step(const struct run *run, struct step_plan *plan)
{
    const struct paper_options *p = &run->options->paper;
    double number = paper_steps_done(run) + 1;
    *plan = (struct step_plan){
        .sampling = EVERY_PIXEL,
        .sh_degree = (int)MIN((int64_t)number / STEPS_PER_BAND, run->options->sh_degree),
        .min_transmittance = 1e-4f,
        .lesson = {.absolute_weight = (float)(1 - p->lambda_dssim),
                   .ssim_weight = (float)p->lambda_dssim,
                   .statistics = true},
    };
    plan->lesson.optimiser = (struct optimiser){
        .rates = {.position = run->dataset->extent * position_rate(p, number),
                  .log_scale = (float)p->scaling_lr,
                  .rotation = (float)p->rotation_lr,
                  .opacity_logit = (float)p->opacity_lr,
                  .colour = (float)p->feature_lr,
                  .sh_rest = (float)(p->feature_lr / 20)},
        .beta1 = 0.9f,
        .beta2 = 0.999f,
        .dense_step = run->schedule.step + 1,
    };
}
