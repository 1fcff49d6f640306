#include <stdio.h>
#include "splat/draws.h"
#include "splat/strategy/census.h"
#include "splat/strategy/strategy.h"
#include "splat/tune.h"

static void choose(const struct dataset *d, enum device_type device, struct splat_options *o, struct seeding *seeding)
{
    (void)device;
    if (!o->steps)
        o->steps = (int64_t)TUNE(steps, 1500);
    if (o->sh_degree < 0)
        o->sh_degree = (int)TUNE(sh, 1);
    if (!o->max_gaussians)
        o->max_gaussians = (int64_t)(TUNE(budget, 0.2) * d->pixels);
    *seeding = (struct seeding){.most = (size_t)(o->max_gaussians * fmin(1,TUNE(seed_share, 0.6))),
                                .opacity = TUNE(seed_opacity, 0.3), .size = TUNE(seed_size, 0.7),
                                .largest = TUNE(seed_largest, 0.03), .fill_gaps = TUNE(fill, 1)};
}

static void plan_step(const struct run *run, struct step_plan *plan)
{
    double p = run->schedule.progress;
    double cs = 1-fmin(1,TUNE(cool_len, 0.3));
    double cool = 0.5 - 0.5 * cos(M_PI * fmax(0, (p - cs) / (1 - cs)));
    struct random random = draw_for((uint64_t)run->options->seed, DRAW_STEP, run->schedule.step);
    int stride = p < TUNE(p6, 0) ? 6 : p < TUNE(p4, 0.2) ? 4 : p < TUNE(p3, 0.4) ? 3 : p < TUNE(p2, 1) ? 2 : 1;
    int box = (int)TUNE(box, 0) == 1 ? stride : (int)TUNE(box, 0) == 2 ? (stride+1)/2 : 1;
    *plan = (struct step_plan){
        .sampling = {stride, box, (int)random_below(&random, stride), (int)random_below(&random, stride)},
        .sh_degree = (int)fmin(run->options->sh_degree, p / TUNE(sh_at, 0.5) * run->options->sh_degree),
        .min_transmittance = TUNE(min_t, 0.004),
        .min_alpha = glide(TUNE(min_a, 0.004), TUNE(min_a_end, 0.004), cool),
        .lesson = {.absolute_weight = TUNE(l1, 0.7), .squared_weight = TUNE(l2, 6) * (1 + TUNE(l2_cool,1.5) * cool),
                   .ssim_weight = p < TUNE(ssim_from, 0) ? 0 : TUNE(ssim, 0.3), .statistics = true},
    };
    float geo = glide(1, TUNE(geo_end, 0.1), cool), col = glide(1, TUNE(col_end, 0.3), cool);
    float pos = glide(1, TUNE(pos_decay, 0.1), p) * geo;
    plan->lesson.optimiser = (struct optimiser){
        .rates = {.position = run->dataset->depth * TUNE(lr_pos, 2e-4) * pos,
                  .position_per_scale = TUNE(lr_rel, 0.02) * pos,
                  .log_scale = TUNE(lr_scale, 0.02) * geo * glide(1, TUNE(scale_decay, 0.5), p),
                  .rotation = TUNE(lr_rot, 0.01) * geo * glide(1, TUNE(rot_decay, 0.3), p),
                  .opacity_logit = TUNE(lr_op, 0.05) * col * glide(1, TUNE(op_decay, 0.5), p),
                  .colour = TUNE(lr_col, 0.01) * col * glide(1, TUNE(col_decay, 0.3), p),
                  .sh_rest = TUNE(lr_sh, 1e-3) * col * glide(1, TUNE(col_decay, 0.3), p)},
        .opacity_penalty = TUNE(op_pen, 0) / run->gaussians * (1 - cool),
        .beta1 = 1 - TUNE(gain1, 0.1),
        .beta2 = 1 - TUNE(gain2, 0.01),
    };
}

static void split(struct census *c, size_t i)
{
    struct geometry g = census_geometry(c, i);
    int axis = geometry_longest_axis(&g);
    for (int side = -1; side <= 1; side += 2) {
        struct geometry child = g;
        float sigmas[3] = {0};
        sigmas[axis] = (float)side * TUNE(split_shift, 0.7);
        geometry_shift(&child, sigmas);
        for (int j = 0; j < 3; j++)
            child.log_scale[j] += logf(j == axis ? TUNE(split_long, 0.6) : TUNE(split_other, 0.9));
        child.opacity_logit = logit_from_opacity(opacity_from_logit(g.opacity_logit) * TUNE(split_op, 0.8));
        census_derive(c, i, &child, TUNE(fresh, 0));
    }
}

static bool refine(struct run *run, struct model *model, struct error *err)
{
    const struct schedule *s = &run->schedule;
    double until = fmin(0.95,TUNE(grow_until, 0.7)), rounds = TUNE(rounds, 12);
    if ((int)(s->progress / until * rounds) == (int)(s->previous_progress / until * rounds) || s->previous_progress > until)
        return true;
    double x = fmin(1, s->progress / until);
    double target = run->seed_count + (run->options->max_gaussians - (double)run->seed_count) * pow(x, TUNE(grow_pow, 1));
    bool weighed = s->step - run->weighed_at >= (int64_t)run->dataset->train_count;
    double epochs = (double)(s->step - run->weighed_at) / run->dataset->train_count;
    struct census c;
    bool ok = census_open(&c, model, err);
    size_t alive = 0;
    for (size_t i = 0; ok && i < c.count; i++) {
        struct geometry g = census_geometry(&c, i);
        float weight = census_statistic(&c, i, STATISTIC_WEIGHT);
        bool dies = !geometry_is_finite(&g) || opacity_from_logit(g.opacity_logit) < TUNE(min_op, 0.02) ||
                    (weighed && weight / epochs / run->dataset->train_count * c.count < TUNE(min_weight, 0.02));
        float views = fmaxf(1, census_statistic(&c, i, STATISTIC_VIEWS));
        float a = census_statistic(&c, i, STATISTIC_SHARP), e = census_statistic(&c, i, STATISTIC_ERROR);
        c.scores[i] = dies ? -1 : e > 0 ? e * powf(a / e, TUNE(sharp_pow, 0.5)) / powf(views, TUNE(view_pow, 0.5)) : 0;
        alive += !dies;
    }
    ok = ok && census_keep_best_scores(&c, (size_t)fmax(0, fmin(target - alive, 0.5*alive)), err);
    for (size_t i = 0; ok && i < c.count; i++) {
        if (c.scores[i] > 0)
            split(&c, i);
        else if (c.scores[i] == 0)
            census_keep(&c, i);
    }
    if (TUNE(verbose, 0)) fprintf(stderr, "step %ld: %zu alive %zu -> %zu\n", s->step, c.count, alive, c.next_count);
    ok = ok && census_commit(&c, model, err);
    census_close(&c);
    for (int f = 0; ok && f < STATISTIC_FIELDS; f++)
        if (f != STATISTIC_WEIGHT || weighed)
            ok = statistic_restart(model, f, err);
    if (weighed)
        run->weighed_at = s->step;
    return ok;
}

const struct strategy strategy_default = {choose, plan_step, refine};
