/* The default recipe's presets. */
#include "splat/strategy/course.h"
#include "tests/splat/judge.h"

struct planned {
    struct dataset dataset;
    struct splat_options options;
    struct seeding seeding;
    struct run run;
};

static void choose(struct planned *p, size_t views, struct splat_options options)
{
    *p = (struct planned){.dataset = {.train_count = views, .pixels = 1e6, .depth = 4},
                          .options = options};
    p->options.sh_degree = -1;
    strategy_default.choose(&p->dataset, DEVICE_CUDA, &p->options, &p->seeding);
    p->run = (struct run){.dataset = &p->dataset,
                          .options = &p->options,
                          .schedule = schedule_by_steps(p->options.steps),
                          .seed_count = 100};
}

static struct step_plan next_plan(struct planned *p)
{
    struct step_plan plan;
    strategy_default.plan_step(&p->run, &plan);
    schedule_advance(&p->run.schedule, 0);
    return plan;
}

TEST(best_is_standard_and_then_a_polish)
{
    const size_t view_counts[] = {5, 84, 301};
    for (size_t i = 0; i < COUNT_OF(view_counts); i++) {
        struct planned standard, best;
        choose(&standard, view_counts[i], (struct splat_options){.preset = PRESET_STANDARD});
        choose(&best, view_counts[i], (struct splat_options){.preset = PRESET_BEST});
        CHECK(t, best.seeding.most == standard.seeding.most);
        CHECK(t, best.options.sh_degree == standard.options.sh_degree);
        bool same = true, settles = true;
        while (!schedule_is_over(&standard.run.schedule)) {
            struct course ours = course_of(&best.run), theirs = course_of(&standard.run);
            struct step_plan a = next_plan(&best), b = next_plan(&standard);
            same &= ours.stage == theirs.stage && ours.last_count == theirs.last_count &&
                    a.sampling.stride == b.sampling.stride && a.min_alpha == b.min_alpha &&
                    a.lesson.optimiser.rates.position == b.lesson.optimiser.rates.position &&
                    a.lesson.optimiser.settling == 0;
        }
        struct step_plan last = {0};
        while (!schedule_is_over(&best.run.schedule)) {
            last = next_plan(&best);
            settles &= last.lesson.optimiser.settling > 0;
        }
        CHECK(t, same && settles && last.sampling.stride == 1);
        CHECK(t, course_of(&best.run).last_count == 2.0 * (double)standard.options.max_gaussians);
    }
}

TEST(steps_beyond_what_few_views_support_add_no_gaussians_or_bands)
{
    struct planned enough, more;
    choose(&enough, 16, (struct splat_options){.steps = 500});
    choose(&more, 16, (struct splat_options){.steps = 1200});
    CHECK(t, more.options.max_gaussians == enough.options.max_gaussians &&
                 more.options.sh_degree == enough.options.sh_degree);
    CHECK(t, next_plan(&more).lesson.optimiser.rates.log_scale <
                 next_plan(&enough).lesson.optimiser.rates.log_scale);
}

TEST(a_cycle_of_passes_shows_each_pixel_of_a_view_once)
{
    enum { VIEWS = 3, MOST_STRIDE = 16 };
    for (int tenth = 0; tenth < 10; tenth++) {
        struct planned p;
        choose(&p, VIEWS, (struct splat_options){.steps = 1000, .seed = tenth});
        p.run.schedule.progress = tenth / 10.0;
        struct step_plan plan;
        strategy_default.plan_step(&p.run, &plan);
        int stride = plan.sampling.stride, offsets = stride * stride;
        REQUIRE(t, (stride > 1 || tenth > 0) && stride <= MOST_STRIDE);
        int shown[MOST_STRIDE][MOST_STRIDE] = {{0}};
        for (int pass = offsets; pass < 2 * offsets; pass++) {
            p.run.schedule.step = (int64_t)pass * VIEWS + random_below(&t->random, VIEWS);
            strategy_default.plan_step(&p.run, &plan);
            CHECK(t, plan.sampling.top < stride && plan.sampling.left < stride &&
                         shown[plan.sampling.top][plan.sampling.left]++ == 0);
        }
    }
}

/* Or a Gaussian that shows only through others would be dropped as unseen. */
TEST(blend_weights_count_once_a_whole_pass_has_reached_every_layer)
{
    enum { VIEWS = 7, STEPS = 12 * VIEWS };
    for (int64_t restart = 0; restart < STEPS / 2; restart++) {
        struct planned p;
        choose(&p, VIEWS, (struct splat_options){.steps = STEPS});
        p.run.weighed_at = restart;
        int deep_in_pass = 0, shallow = 0;
        bool covered = false, agrees = true;
        for (int64_t step = 0; step < STEPS; step++) {
            struct lesson lesson = next_plan(&p).lesson;
            bool deep = lesson.min_backward_transmittance == 0 && lesson.statistics;
            deep_in_pass = (step % VIEWS ? deep_in_pass : 0) + (deep && step >= restart);
            shallow += !deep;
            covered |= deep_in_pass == VIEWS;
            agrees &= run_has_weighed_every_view(&p.run) == covered;
        }
        CHECK(t, agrees && covered && shallow > STEPS / 2);
    }
}

TEST(every_length_of_run_ends_cooled_and_at_its_limit_of_gaussians)
{
    for (int64_t steps = 1; steps < 100000; steps += steps / 3 + 1) {
        struct planned p;
        choose(&p, 84, (struct splat_options){.steps = steps, .max_gaussians = 5001});
        schedule_resume(&p.run.schedule, steps);
        struct course end = course_of(&p.run);
        CHECK_THAT(t, fabs(end.stage - 1) < 1e-9 && end.last_count == 5001, "%d steps", (int)steps);
    }
}
