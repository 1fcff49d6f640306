#include "splat/strategy/course.h"

#include "runtime/team.h"

enum {
    TYPICAL_VIEWS = 80,
    DRAFT_STEPS = 1000, /* For the typical views. */
    STANDARD_EFFORT = 2,
    PIXELS_PER_GAUSSIAN = 600, /* Of all training views, in a draft. */
    VIEWS_PER_EFFORT = 16,
    MIN_BUDGET = 1000,
    MAX_BUDGET = 6000000,
    POLISH_GROWTH = 2,
    POLISH_STEP_COST = 3, /* In mean steps of shaping. */
};

#define CPU_PIXELS 2e7 /* In all training views; past it, a CPU's budget grows more slowly. */

static double draft_steps(const struct dataset *d)
{
    double views = (double)d->train_count / TYPICAL_VIEWS;
    return DRAFT_STEPS * fmax(sqrt(views), views / 5); /* At least 2.5 passes. */
}

static int64_t steps_for(const struct dataset *d, double effort)
{
    return 100 * (int64_t)ceil(effort * draft_steps(d) / 100);
}

/* A polish much shorter than the shaping could not train the Gaussians that it adds. */
static int64_t shaping_steps(const struct dataset *d, int64_t steps)
{
    int64_t standard = steps_for(d, STANDARD_EFFORT);
    return steps < standard + standard / 2 ? steps : MAX(standard, steps / 2);
}

/* More detail would fit the views and spoil all others, so further steps only get smaller. */
static double detail_of(const struct dataset *d, double effort)
{
    double most = CLAMP((double)d->train_count / VIEWS_PER_EFFORT, 0.25, 8);
    return CLAMP(effort, 0.25, most);
}

/* A guess, which only sizes the model and the rates: the clock decides when the run ends. */
static double effort_in_time(const struct dataset *d, enum device_type device, double seconds)
{
    double seconds_per_pixel = device == DEVICE_CPU ? 1.3e-8 / cores_available() : 5e-10;
    double draft_seconds = draft_steps(d) * fmax(d->pixels, 1e5) * seconds_per_pixel;
    double shaping_alone = pow(seconds / draft_seconds, 0.72);
    double half_polished = 2 * pow(seconds / draft_seconds / (1 + POLISH_STEP_COST), 0.72);
    return fmin(fmax(half_polished, fmin(shaping_alone, 1.4 * STANDARD_EFFORT)), 1000);
}

/* Tied to the pixels that there are to learn from. */
static int64_t budget_of(const struct dataset *d, enum device_type device, double detail)
{
    double views = (double)d->train_count;
    double pixels = d->pixels * sqrt(views * fmax(views, TYPICAL_VIEWS));
    if (device == DEVICE_CPU && pixels > CPU_PIXELS)
        pixels = CPU_PIXELS * pow(pixels / CPU_PIXELS, 0.6);
    return (int64_t)CLAMP(pixels / PIXELS_PER_GAUSSIAN * pow(detail, 0.7), MIN_BUDGET, MAX_BUDGET);
}

void course_choose(const struct dataset *d, enum device_type device, struct splat_options *o,
                   struct seeding *seeding)
{
    bool timed = o->time_limit_seconds > 0;
    int64_t steps = timed ? steps_for(d, effort_in_time(d, device, o->time_limit_seconds))
                    : o->preset == PRESET_DRAFT
                        ? steps_for(d, 1)
                        : steps_for(d, STANDARD_EFFORT) * (o->preset == PRESET_BEST ? 2 : 1);
    if (!o->steps || (timed && steps < o->steps))
        o->steps = steps;
    int64_t shaping = shaping_steps(d, o->steps), growth = shaping < o->steps ? POLISH_GROWTH : 1;
    double detail = detail_of(d, (double)shaping / draft_steps(d));
    if (o->sh_degree < 0)
        o->sh_degree = detail < 1.9 ? 1 : detail < 5.9 ? 2 : 3;
    if (!o->max_gaussians)
        o->max_gaussians = MIN(growth * budget_of(d, device, detail), MAX_BUDGET);
    *seeding =
        (struct seeding){.most = (size_t)ceil(0.6 * ((double)o->max_gaussians / (double)growth)),
                         .opacity = 0.2f,
                         .size = 0.65f,
                         .largest = 0.25f,
                         .fill_gaps = true};
}

struct course course_of(const struct run *run)
{
    const struct schedule *s = &run->schedule;
    double steps = (double)run->options->steps, most = (double)run->options->max_gaussians;
    double shaping = (double)shaping_steps(run->dataset, run->options->steps);
    double shaped = fmax(shaping < steps ? most / POLISH_GROWTH : most, (double)run->seed_count);
    struct course c = {.effort = shaping / draft_steps(run->dataset)};
    c.detail = detail_of(run->dataset, c.effort);

    /* The recipe is laid out in steps, and early steps are cheap. So when the clock drives the run,
     * the recipe is ahead of it. */
    bool by_clock = schedule_is_timed(s) && s->most_steps != run->options->steps;
    double share = shaping / (shaping + (by_clock ? POLISH_STEP_COST : 1) * (steps - shaping));
    c.polishing = share < 1 && s->progress >= share;
    double start = c.polishing ? share : 0, length = c.polishing ? 1 - share : share;
    double lead = !by_clock ? 1 : c.polishing ? 0.7 : 0.55;
    c.stage = pow((s->progress - start) / length, lead);
    c.previous_stage = pow(fmax(s->previous_progress - start, 0) / length, lead);
    c.first_count = c.polishing ? shaped : (double)run->seed_count;
    c.last_count = c.polishing ? most : fmin(shaped, most);
    return c;
}
