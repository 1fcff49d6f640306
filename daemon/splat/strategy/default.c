/* gtrain's own recipe. It is written for a draft, and stretches with a run's course.
 * docs/performance.md says what each part is worth. */
#include <stdatomic.h>

#include "runtime/spread.h"
#include "splat/draws.h"
#include "splat/strategy/census.h"
#include "splat/strategy/course.h"

enum { MIN_SAMPLED_PIXELS = 3000, DRAFT_GROWTH_ROUNDS = 12 };

/* Shares of a part of the course. */
#define PER_SH_BAND 0.25
#define GROW_UNTIL 0.7
#define COOL_DOWN 0.22
#define POLISH_COOL_DOWN 0.5

#define MIN_OPACITY 0.015f
/* Of the mean blend weight, to which hidden layers add in deep passes only. */
#define MIN_WEIGHT 0.01

/* Of the scene's depth. A polish slows the Gaussians past the first, and splits none past the
 * second. */
#define SETTLED_SIZE 0.02f
#define WHOLE_SIZE 0.055f

static double widest_stride(const struct run *run)
{
    return sqrt(run->dataset->pixels / MIN_SAMPLED_PIXELS);
}

/* A grid of single pixels at an offset. It costs what a smaller image would, yet its gradient is an
 * unbiased estimate of the full image's, so the model learns full detail. Each cycle of
 * passes takes every offset once, diagonal by diagonal from a random one. */
static struct sampling sampling_of(const struct run *run, const struct course *course)
{
    double ideal = course->polishing ? glide(2, 1, course->stage)
                                     : glide(7, 2, course->stage) * pow(course->detail, -0.4);
    int stride = (int)fmax(1, fmin(ideal + 0.5, widest_stride(run)));
    int64_t pass = run_pass(run);
    int offsets = stride * stride, turn = (int)(pass % offsets);
    struct random random = draw_for((uint64_t)run->options->seed, DRAW_STEP, pass / offsets);
    int left = (turn + (int)random_below(&random, (uint32_t)stride)) % stride;
    int top = (turn + turn / stride + (int)random_below(&random, (uint32_t)stride)) % stride;
    return (struct sampling){.stride = stride, .box = 1, .left = left, .top = top};
}

static void plan_step(const struct run *run, struct step_plan *plan)
{
    struct course course = course_of(run);
    double progress = course.stage, detail = course.detail;
    double cool_down = course.polishing ? POLISH_COOL_DOWN : COOL_DOWN;
    double cooled = 0.5 - 0.5 * cos(M_PI * fmax(0, 1 - (1 - progress) / cool_down));
    int64_t bands = course.polishing ? MAX_SH_DEGREE : (int64_t)(progress / PER_SH_BAND);
    bool deep = run_is_in_deep_pass(run);
    *plan = (struct step_plan){
        .sampling = sampling_of(run, &course),
        .sh_degree = (int)MIN(run->options->sh_degree, bands),
        .min_transmittance = glide(0.03, 0.003, cooled),
        /* It ends with what viewers render. */
        .min_alpha = glide(course.polishing ? 0.03 : 0.05, 1 / 255.0, cooled),
        .lesson = {.absolute_weight = 0.3f,
                   .squared_weight = 1.5f,
                   .ssim_weight = 0.3f,
                   /* It is cheaper, and scores higher unless the photographs are tiny. */
                   .narrow_window = widest_stride(run) >= 2,
                   .min_backward_transmittance = deep ? 0 : 0.25f,
                   /* Once growth is over, only the weights matter. */
                   .statistics = deep || progress < GROW_UNTIL},
    };
    /* A Gaussian gets only a few hundred updates, so Adam has a short memory and large steps. */
    float heat = (float)(pow(detail, -0.3) * pow(fmax(course.effort / detail, 1), -0.8));
    heat *= course.polishing ? 0.5f : 1;
    float shape = heat * glide(1, 0.1, cooled), look = heat * glide(1, 0.2, cooled);
    float move = shape * glide(1, 0.25, progress), wander = course.polishing ? 0.4f : 1;
    plan->lesson.optimiser = (struct optimiser){
        .rates = {.position = 2.3e-4f * run->dataset->depth * move,
                  .position_per_scale = 0.2f * wander * move,
                  .log_scale = glide(0.06, 0.09, progress) * shape,
                  .rotation = 0.04f * shape,
                  .opacity_logit = glide(0.2, 0.1, progress) * look,
                  .colour = 0.008f * look,
                  /* Harmonics that wander far extrapolate badly. */
                  .sh_rest = 0.006f * wander * look / (float)fmax(detail / 2.5, 1)},
        .beta1 = 0.7f,
        .beta2 = 0.8f,
        .settling = course.polishing ? 1 / (SETTLED_SIZE * run->dataset->depth) : 0,
    };
}

/* Two halves along the longest axis. They inherit the moments, so they need no time to settle. */
static void split(struct census *c, size_t i, const void *context)
{
    (void)context;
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

struct scoring {
    struct census *census;
    float min_weight, min_logit, max_log_scale;
    atomic_size_t alive;
};

static void score_range(void *context, size_t first, size_t end)
{
    struct scoring *s = context;
    struct census *c = s->census;
    size_t alive = 0;
    for (size_t i = first; i < end; i++) {
        struct geometry g = census_geometry(c, i);
        bool dies = !geometry_is_finite(&g) || g.opacity_logit < s->min_logit ||
                    census_statistic(c, i, STATISTIC_WEIGHT) < s->min_weight;
        float views = fmaxf(1, census_statistic(c, i, STATISTIC_VIEWS));
        bool stays_whole = g.log_scale[geometry_longest_axis(&g)] > s->max_log_scale;
        c->scores[i] = dies          ? -1
                       : stays_whole ? 0
                                     : census_statistic(c, i, STATISTIC_ABSOLUTE) / sqrtf(views);
        alive += !dies;
    }
    atomic_fetch_add(&s->alive, alive);
}

/* Prunes, then splits those with the largest absolute gradient until the count is on its curve. */
static void regrow(const struct run *run, const struct course *course, struct census *c,
                   bool weighed)
{
    struct scoring scoring = {
        .census = c,
        .min_weight =
            weighed ? (float)(MIN_WEIGHT * c->total_weight / (double)MAX(c->count, 1)) : 0,
        .min_logit = logit_from_opacity(MIN_OPACITY),
        .max_log_scale = course->polishing ? logf(WHOLE_SIZE * run->dataset->depth) : INFINITY,
    };
    spread_on(c->team, c->count, score_range, &scoring);
    double grown = pow(fmin(1, course->stage / GROW_UNTIL), course->polishing ? 0.7 : 1.6);
    double first = course->first_count, alive = (double)scoring.alive;
    double room = first + (course->last_count - first) * grown - alive;
    census_keep_best_scores(c, (size_t)CLAMP(room, 0, 0.5 * alive + 1));
    census_list_by_scores(c, split, NULL);
}

static bool refine(struct run *run, struct model *model, struct error *err)
{
    struct course course = course_of(run);
    double rounds = floor(DRAFT_GROWTH_ROUNDS * sqrt(fmax(course.detail, 1)));
    double round = floor(course.previous_stage / GROW_UNTIL * rounds);
    if (round >= rounds || round == floor(course.stage / GROW_UNTIL * rounds))
        return true;
    bool weighed = run_has_weighed_every_view(run);
    struct census c;
    bool ok = census_open(&c, model, err);
    if (ok)
        regrow(run, &course, &c, weighed);
    ok = ok && census_commit(&c, model, err);
    run->broken += c.broken;
    census_close(&c);
    if (weighed)
        run->weighed_at = run->schedule.step;
    return ok && statistic_restart(model, STATISTIC_VIEWS, err) &&
           statistic_restart(model, STATISTIC_ABSOLUTE, err) &&
           (!weighed || statistic_restart(model, STATISTIC_WEIGHT, err));
}

const struct strategy strategy_default = {
    .choose = course_choose,
    .plan_step = plan_step,
    .refine = refine,
    .passes_per_deep_one = 4,
    .lean_harmonics = true,
};
