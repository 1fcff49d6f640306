/* gtrain's own recipe. It is written for a draft, and stretches with a run's effort: its steps over
 * a draft's. docs/performance.md says what each part is worth. */
#include "runtime/team.h"
#include "splat/draws.h"
#include "splat/strategy/census.h"
#include "splat/strategy/strategy.h"

enum {
    TYPICAL_VIEWS = 80,
    DRAFT_STEPS = 1000,        /* For the typical views. */
    PIXELS_PER_GAUSSIAN = 600, /* Of all training views, in a draft. */
    VIEWS_PER_EFFORT = 16,
    MIN_BUDGET = 1000,
    MAX_BUDGET = 6000000,
    MIN_SAMPLED_PIXELS = 3000,
    DRAFT_GROWTH_ROUNDS = 12,
};

#define CPU_PIXELS 2e7 /* In all training views; past it, a CPU's budget grows more slowly. */

/* Shares of the run. */
#define PER_SH_BAND 0.25
#define GROW_UNTIL 0.7
#define COOL_DOWN 0.22

#define MIN_OPACITY 0.015f
#define MIN_WEIGHT 0.01 /* Of the mean blend weight. */

static double draft_steps(const struct dataset *d)
{
    double views = (double)d->train_count / TYPICAL_VIEWS;
    return DRAFT_STEPS * fmax(sqrt(views), views / 5); /* At least 2.5 passes. */
}

static double effort_of(const struct dataset *d, const struct splat_options *o)
{
    return (double)o->steps / draft_steps(d);
}

/* The effort that the views can put into detail. More would fit them and spoil all other views, so
 * further steps only get smaller. */
static double detail_of(const struct dataset *d, const struct splat_options *o)
{
    double most = CLAMP((double)d->train_count / VIEWS_PER_EFFORT, 0.25, 8);
    return CLAMP(effort_of(d, o), 0.25, most);
}

/* A guess, which only sizes the model and the rates: the clock decides when the run ends. */
static double effort_in_time(const struct dataset *d, enum device_type device, double seconds)
{
    double seconds_per_pixel = device == DEVICE_CPU ? 3e-8 / cores_available() : 5e-10;
    double draft_seconds = draft_steps(d) * fmax(d->pixels, 1e5) * seconds_per_pixel;
    return fmin(pow(seconds / draft_seconds, 0.72), 1000);
}

/* Tied to the pixels that there are to learn from. */
static int64_t budget_of(const struct dataset *d, enum device_type device, double detail)
{
    double views = (double)d->train_count;
    double pixels = d->pixels * sqrt(views * fmax(views, TYPICAL_VIEWS));
    if (device == DEVICE_CPU && pixels > CPU_PIXELS)
        pixels = CPU_PIXELS * pow(pixels / CPU_PIXELS, 0.6);
    double budget = pixels / PIXELS_PER_GAUSSIAN * pow(detail, 0.7);
    return (int64_t)CLAMP(budget, MIN_BUDGET, MAX_BUDGET);
}

static void choose(const struct dataset *d, enum device_type device, struct splat_options *o,
                   struct seeding *seeding)
{
    static const double efforts[] = {[PRESET_DRAFT] = 1, [PRESET_STANDARD] = 2, [PRESET_BEST] = 6};
    bool timed = o->time_limit_seconds > 0;
    double wanted = timed ? effort_in_time(d, device, o->time_limit_seconds) : efforts[o->preset];
    int64_t steps = 100 * (int64_t)ceil(wanted * draft_steps(d) / 100);
    if (!o->steps || (timed && steps < o->steps))
        o->steps = steps;
    double detail = detail_of(d, o);
    if (o->sh_degree < 0)
        o->sh_degree = detail < 1.9 ? 1 : detail < 5.9 ? 2 : 3;
    if (!o->max_gaussians)
        o->max_gaussians = budget_of(d, device, detail);
    *seeding = (struct seeding){.most = (size_t)ceil(0.6 * (double)o->max_gaussians),
                                .opacity = 0.2f,
                                .size = 0.65f,
                                .largest = 0.25f,
                                .fill_gaps = true};
}

/* The recipe is laid out in steps, and early steps are cheap. So when the clock drives the run, the
 * recipe is ahead of it. */
static double stage_at(const struct run *run, double progress)
{
    const struct schedule *s = &run->schedule;
    bool by_clock = schedule_is_timed(s) && s->most_steps != run->options->steps;
    return by_clock ? pow(progress, 0.55) : progress;
}

static double stage_of(const struct run *run) { return stage_at(run, run->schedule.progress); }

/* A grid of single pixels at a random offset. It costs what a smaller image would, yet its gradient
 * is an unbiased estimate of the full image's, so the model learns full detail. */
static struct sampling sampling_of(const struct run *run, double detail)
{
    double ideal = glide(7, 2, stage_of(run)) * pow(detail, -0.4);
    int stride = (int)fmax(1, fmin(ideal + 0.5, sqrt(run->dataset->pixels / MIN_SAMPLED_PIXELS)));
    struct random random = draw_for((uint64_t)run->options->seed, DRAW_STEP, run->schedule.step);
    int left = (int)random_below(&random, (uint32_t)stride);
    int top = (int)random_below(&random, (uint32_t)stride);
    return (struct sampling){.stride = stride, .box = 1, .left = left, .top = top};
}

static void plan_step(const struct run *run, struct step_plan *plan)
{
    double progress = stage_of(run), effort = effort_of(run->dataset, run->options);
    double detail = detail_of(run->dataset, run->options);
    double cooled = 0.5 - 0.5 * cos(M_PI * fmax(0, 1 - (1 - progress) / COOL_DOWN));
    *plan = (struct step_plan){
        .sampling = sampling_of(run, detail),
        .sh_degree = (int)MIN(run->options->sh_degree, (int64_t)(progress / PER_SH_BAND)),
        .min_transmittance = 0.003f,
        .min_alpha = glide(0.05, 1 / 255.0, cooled), /* It ends with what viewers render. */
        .lesson = {.absolute_weight = 0.3f,
                   .squared_weight = 1.5f,
                   .ssim_weight = 0.3f,
                   .statistics = true},
    };
    /* A Gaussian gets only a few hundred updates, so Adam has a short memory and large steps. */
    float heat = (float)(pow(detail, -0.3) * pow(fmax(effort / detail, 1), -0.8));
    float shape = heat * glide(1, 0.1, cooled), look = heat * glide(1, 0.2, cooled);
    float move = shape * glide(1, 0.25, progress);
    plan->lesson.optimiser = (struct optimiser){
        .rates = {.position = 2.3e-4f * run->dataset->depth * move,
                  .position_per_scale = 0.025f * move,
                  .log_scale = glide(0.06, 0.09, progress) * shape,
                  .rotation = 0.04f * shape,
                  .opacity_logit = glide(0.2, 0.1, progress) * look,
                  .colour = 0.008f * look,
                  /* Harmonics that wander far extrapolate badly. */
                  .sh_rest = 0.007f * look / (float)fmax(detail / 2.5, 1)},
        .beta1 = 0.7f,
        .beta2 = 0.8f,
    };
}

/* Two halves along the longest axis. They inherit the moments, so they need no time to settle. */
static void split(struct census *c, size_t i)
{
    struct geometry g = census_geometry(c, i);
    int axis = geometry_longest_axis(&g);
    for (int side = -1; side <= 1; side += 2) {
        struct geometry half = g;
        float sigmas[3] = {0};
        sigmas[axis] = 0.7f * (float)side;
        geometry_shift(&half, sigmas);
        for (int j = 0; j < 3; j++)
            half.log_scale[j] += logf(j == axis ? 0.65f : 0.8f);
        half.opacity_logit = logit_from_opacity(0.8f * opacity_from_logit(g.opacity_logit));
        census_derive(c, i, &half, false);
    }
}

/* Prunes, then splits those with the largest absolute gradient until the count is on its curve. */
static bool regrow(const struct run *run, struct census *c, bool weighed, struct error *err)
{
    double total_weight = 0;
    for (size_t i = 0; weighed && i < c->count; i++)
        total_weight += census_statistic(c, i, STATISTIC_WEIGHT);
    float min_weight = (float)(MIN_WEIGHT * total_weight / (double)MAX(c->count, 1));
    float min_logit = logit_from_opacity(MIN_OPACITY);
    size_t alive = 0;
    for (size_t i = 0; i < c->count; i++) {
        struct geometry g = census_geometry(c, i);
        bool dies = !geometry_is_finite(&g) || g.opacity_logit < min_logit ||
                    census_statistic(c, i, STATISTIC_WEIGHT) < min_weight;
        float views = fmaxf(1, census_statistic(c, i, STATISTIC_VIEWS));
        c->scores[i] = dies ? -1 : census_statistic(c, i, STATISTIC_ABSOLUTE) / sqrtf(views);
        alive += !dies;
    }
    double grown = pow(fmin(1, stage_of(run) / GROW_UNTIL), 1.6);
    double seeds = (double)run->seed_count;
    double room = seeds + ((double)run->options->max_gaussians - seeds) * grown - (double)alive;
    if (!census_keep_best_scores(c, (size_t)CLAMP(room, 0, 0.5 * (double)alive + 1), err))
        return false;
    for (size_t i = 0; i < c->count; i++) {
        if (c->scores[i] > 0)
            split(c, i);
        else if (c->scores[i] == 0)
            census_keep(c, i);
    }
    return true;
}

static bool refine(struct run *run, struct model *model, struct error *err)
{
    const struct schedule *s = &run->schedule;
    double rounds =
        floor(DRAFT_GROWTH_ROUNDS * sqrt(fmax(detail_of(run->dataset, run->options), 1)));
    double round = floor(stage_at(run, s->previous_progress) / GROW_UNTIL * rounds);
    if (round >= rounds || round == floor(stage_of(run) / GROW_UNTIL * rounds))
        return true;
    bool weighed = run_has_weighed_every_view(run);
    struct census c;
    bool ok = census_open(&c, model, err) && regrow(run, &c, weighed, err) &&
              census_commit(&c, model, err);
    run->broken += c.broken;
    census_close(&c);
    if (weighed)
        run->weighed_at = s->step;
    return ok && statistic_restart(model, STATISTIC_VIEWS, err) &&
           statistic_restart(model, STATISTIC_ABSOLUTE, err) &&
           (!weighed || statistic_restart(model, STATISTIC_WEIGHT, err));
}

const struct strategy strategy_default = {choose, plan_step, refine};
