/* The census, and the rules of the two papers: Kerbl et al. 2023 and Kheradmand et al. 2024. */
#include <sched.h>
#include <string.h>

#include "runtime/spread.h"
#include "tests/splat/tagged.h"

/* Gives the body a tagged model, and closes it however the body returns. */
#define MODEL_TEST(id)                                                                             \
    static void id##_body(struct test *t, struct tagged *m);                                       \
    TEST(id)                                                                                       \
    {                                                                                              \
        struct tagged *m = tagged_open(t);                                                         \
        id##_body(t, m);                                                                           \
        tagged_close(m);                                                                           \
    }                                                                                              \
    static void id##_body(struct test *t, struct tagged *m)

#define EACH(g, m)                                                                                 \
    const struct tagged_gaussian *g = (m)->gaussians;                                              \
    (g) < (m)->gaussians + (m)->count;                                                             \
    (g)++

static bool is_near(double got, double want) { return fabs(got - want) <= 1e-4 * fabs(want); }
static double scale_of(const struct tagged_gaussian *g) { return expf(g->geometry.log_scale[0]); }

static double opacity_of(const struct tagged_gaussian *g)
{
    return 1 / (1 + expf(-g->geometry.opacity_logit));
}

static bool is_at_its_origin(const struct tagged_gaussian *g)
{
    return g->geometry.position[0] == sinf((float)g->origin);
}

/* By its number, a Gaussian is dropped, kept, moved, or kept beside a fresh one. */
static void list_successors(struct census *c)
{
    for (size_t i = 0; i < c->count; i++) {
        struct geometry moved = census_geometry(c, i);
        moved.position[0] = -(float)i;
        if (i % 2)
            census_keep(c, i);
        if (i % 4 >= 2)
            census_derive(c, i, &moved, i % 4 == 3);
    }
}

MODEL_TEST(a_rebuild_keeps_every_array_in_step)
{
    const size_t counts[] = {0, 1, 2, 127, 128, 130, 700};
    for (size_t n = 0; n < COUNT_OF(counts); n++) {
        for (m->count = 0; m->count < counts[n];)
            tagged_add(m, 1, 0.5f, (float)m->count);
        REQUIRE(t, tagged_upload(t, m));
        struct census c;
        struct error err;
        bool ok = census_open(&c, &m->model, &err);
        if (ok)
            list_successors(&c);
        ok = ok && census_commit(&c, &m->model, &err);
        census_close(&c);
        REQUIRE(t, ok && tagged_download(t, m));
        for (size_t i = 0; i < counts[n]; i++)
            CHECK(t, tagged_successors(m, i) == (i % 4 + 1) / 2);
        for (EACH(g, m)) {
            bool moved = g->origin % 4 == 2 || g->fresh;
            CHECK(t, moved ? g->geometry.position[0] == -(float)g->origin : is_at_its_origin(g));
            CHECK(t, g->gradient == 8 * (float)g->origin && (!g->fresh || g->origin % 4 == 3));
        }
    }
}

TEST(the_best_scores_stay_and_never_more_than_allowed)
{
    const size_t kept_of[] = {0, 1, 1, 3, 4, 4}; /* A tie at the bar goes as a whole. */
    for (size_t most = 0; most < COUNT_OF(kept_of); most++) {
        float scores[] = {2, -1, 5, 0, 2, 1};
        struct census c = {.count = COUNT_OF(scores), .scores = scores};
        census_keep_best_scores(&c, most);
        size_t kept = 0;
        for (size_t i = 0; i < c.count; i++)
            kept += scores[i] > 0;
        CHECK(t, kept >= kept_of[most] && kept <= most);
        CHECK(t, scores[1] == -1 && (most == 0 || scores[2] == 1) && (most > 3 || scores[5] == 0));
    }
}

enum { STILL, CLONED, SPLIT, FAINT, LARGE, BROKEN, UNSEEN, CLASSIC_CASES };

/* Each is just to one side of a threshold. */
static void add_classic_cases(struct tagged *m)
{
    m->count = 0;
    tagged_add(m, 0.05f, 0.0051f, 1.99e-4f);
    tagged_add(m, 0.099f, 0.5f, 2.01e-4f);
    tagged_add(m, 0.101f, 0.5f, 2.01e-4f);
    tagged_add(m, 0.05f, 0.0049f, 1);
    tagged_add(m, 0.05f, 0.5f, 0)->geometry.log_scale[2] = logf(1.01f);
    tagged_add(m, 0.05f, 0.5f, 1)->geometry.position[1] = NAN;
    tagged_add(m, 0.99f, 0.5f, 0)->views = 0;
}

MODEL_TEST(classic_clones_splits_and_prunes_at_the_papers_thresholds)
{
    const int64_t steps[] = {600, 2900, 3100, 14900};
    for (size_t n = 0; n < COUNT_OF(steps); n++) {
        add_classic_cases(m);
        REQUIRE(t, tagged_refine(t, m, &strategy_classic, steps[n]));
        const size_t successors[CLASSIC_CASES] = {1, 2, 2, 0, steps[n] < 3000, 0, 1};
        for (size_t i = 0; i < CLASSIC_CASES; i++)
            CHECK_THAT(t, tagged_successors(m, i) == successors[i], "case %zu, round %zu", i, n);
        size_t fresh[CLASSIC_CASES] = {0};
        for (EACH(g, m)) {
            REQUIRE(t, g->origin < CLASSIC_CASES);
            fresh[g->origin] += g->fresh;
            CHECK(t, g->views == 0 && g->gradient == 0);
            CHECK(t, is_at_its_origin(g) == (g->origin != SPLIT));
            if (g->origin == CLONED || g->origin == SPLIT)
                CHECK(t, is_near(scale_of(g), g->origin == SPLIT ? 0.101 / 1.6 : 0.099) &&
                             is_near(opacity_of(g), 0.5));
        }
        CHECK(t, fresh[STILL] == 0 && fresh[CLONED] == 1 && fresh[SPLIT] == 2);
    }
}

MODEL_TEST(classic_leaves_the_model_outside_its_rounds)
{
    const int64_t steps[] = {100, 500, 650, 15000, 18000};
    for (size_t n = 0; n < COUNT_OF(steps); n++) {
        add_classic_cases(m);
        REQUIRE(t, tagged_refine(t, m, &strategy_classic, steps[n]));
        CHECK(t, m->count == CLASSIC_CASES && m->gaussians[STILL].views == 8);
        CHECK(t, is_near(opacity_of(&m->gaussians[CLONED]), 0.5));
    }
}

MODEL_TEST(classic_draws_a_splits_children_from_the_parent)
{
    /* Its own x, y and z point along the world's y, z and x. */
    const struct geometry parent = {
        {1, 2, 3}, {logf(0.2f), logf(0.4f), logf(0.8f)}, {2, 2, 2, 2}, 0};
    const double sigmas[3] = {0.8, 0.2, 0.4};
    while (m->count < 2000)
        tagged_add(m, 1, 0.5f, 1)->geometry = parent;
    REQUIRE(t, tagged_refine(t, m, &strategy_classic, 600) && m->count == 4000);
    for (int j = 0; j < 3; j++) {
        double mean = 0, variance = 0;
        for (EACH(g, m)) {
            double deviate = (g->geometry.position[j] - parent.position[j]) / sigmas[j];
            mean += deviate / 4000;
            variance += deviate * deviate / 4000;
        }
        CHECK_THAT(t, fabs(mean) < 0.1 && fabs(variance - 1) < 0.14, "axis %d: %g, %g", j, mean,
                   variance); /* Six standard errors. */
    }
}

MODEL_TEST(classic_spends_a_limit_on_the_largest_gradients)
{
    while (m->count < 10)
        tagged_add(m, m->count % 2 ? 0.05f : 0.5f, m->count ? 0.5f : 0.001f, (float)m->count + 1);
    m->options.max_gaussians = 12;
    REQUIRE(t, tagged_refine(t, m, &strategy_classic, 600));
    for (size_t i = 0; i < 10; i++)
        CHECK(t, tagged_successors(m, i) == (size_t)(i > 0) + (i >= 7));
}

MODEL_TEST(classic_resets_opacity_every_3000_steps_and_at_500_on_white)
{
    const int64_t steps[] = {3000, 12000, 500};
    for (size_t n = 0; n < COUNT_OF(steps); n++) {
        if (steps[n] == 500)
            m->options.background = (struct option_colour){.rgb = {1, 1, 1}};
        m->count = 0;
        tagged_add(m, 0.05f, 0.9f, 0);
        tagged_add(m, 0.05f, 0.007f, 0);
        REQUIRE(t, tagged_refine(t, m, &strategy_classic, steps[n]) && m->count == 2);
        for (EACH(g, m))
            CHECK(t, is_near(opacity_of(g), g->origin ? 0.007 : 0.01) && g->opacity_restarted &&
                         !g->fresh);
    }
}

static struct step_plan plan_of(struct tagged *m, const struct strategy *strategy, int64_t number)
{
    struct step_plan plan;
    m->run.schedule = schedule_by_steps(m->options.steps);
    m->run.schedule.step = number - 1;
    tagged_choose(m, strategy);
    strategy->plan_step(&m->run, &plan);
    return plan;
}

MODEL_TEST(the_papers_schedule_does_not_scale_with_the_run)
{
    m->options.steps = 20000;
    m->run.gaussians = 500;
    CHECK(t, plan_of(m, &strategy_classic, 999).sh_degree == 0);
    CHECK(t, plan_of(m, &strategy_classic, 1000).sh_degree == 1);
    struct step_plan plan = plan_of(m, &strategy_mcmc, 15000);
    const struct optimiser *o = &plan.lesson.optimiser;
    CHECK(t, plan.sh_degree == 3 && plan.sampling.stride == 1 && o->dense_step == 15000);
    CHECK(t, plan.lesson.absolute_weight == 0.8f && plan.lesson.ssim_weight == 0.2f);
    CHECK(t, is_near(o->rates.position, 1.6e-5 * 10) && is_near(o->noise, 5e5 * 1.6e-4));
    CHECK(t, is_near(o->opacity_penalty, 0.01 / 500) && is_near(o->scale_penalty, 0.01 / 1500));
    CHECK(t, o->noise_seed != plan_of(m, &strategy_mcmc, 15001).lesson.optimiser.noise_seed);
}

/* Equation 9 of the paper, as its double sum. */
static double relocated_scale(double scale, double opacity, int copies)
{
    double shared = 1 - pow(1 - opacity, 1.0 / copies), sum = 0;
    for (int i = 1; i <= copies; i++) {
        double binomial = 1;
        for (int k = 0; k < i; k++) {
            sum += binomial * pow(-1, k) * pow(shared, k + 1) / sqrt(k + 1);
            binomial *= (double)(i - 1 - k) / (k + 1);
        }
    }
    return scale * opacity / sum;
}

MODEL_TEST(mcmc_moves_the_dead_onto_a_live_one_by_the_papers_formula)
{
    const struct {
        float opacity;
        int copies;
    } cases[] = {{0.6f, 2}, {0.95f, 7}, {0.999f, 50}, {0.9f, 80}, {0.006f, 3}};
    for (size_t n = 0; n < COUNT_OF(cases); n++) {
        m->count = 0;
        tagged_add(m, 0.3f, cases[n].opacity, 0);
        while (m->count < (size_t)cases[n].copies)
            tagged_add(m, 2, 0.0049f, 0);
        m->options.max_gaussians = cases[n].copies;
        REQUIRE(t, tagged_refine(t, m, &strategy_mcmc, 600));
        CHECK(t, m->count == (size_t)cases[n].copies && tagged_successors(m, 0) == m->count);
        int copies = MIN(cases[n].copies, 50), fresh = 0;
        for (EACH(g, m)) {
            CHECK(t,
                  is_near(opacity_of(g), fmax(1 - pow(1 - cases[n].opacity, 1.0 / copies), 0.005)));
            CHECK(t, is_near(scale_of(g), relocated_scale(0.3, cases[n].opacity, copies)));
            CHECK(t, is_at_its_origin(g));
            fresh += g->fresh;
        }
        CHECK(t, fresh == 1);
    }
}

MODEL_TEST(mcmc_draws_its_targets_by_opacity)
{
    tagged_add(m, 0.3f, 0.2f, 0);
    tagged_add(m, 0.3f, 0.6f, 0);
    while (m->count < 2000)
        tagged_add(m, 0.3f, 0.001f, 0);
    m->options.max_gaussians = 2000;
    REQUIRE(t, tagged_refine(t, m, &strategy_mcmc, 600) && m->count == 2000);
    size_t faint = tagged_successors(m, 0);
    CHECK(t, faint > 380 && faint < 620 && faint + tagged_successors(m, 1) == 2000);
}

MODEL_TEST(mcmc_grows_by_a_twentieth_in_its_rounds_up_to_the_limit)
{
    const struct {
        int64_t step, limit;
        float opacity;
        size_t count;
    } cases[] = {{600, 999, 0.5f, 210}, {24900, 204, 0.5f, 204}, {500, 999, 0.5f, 200},
                 {601, 999, 0.5f, 200}, {25000, 999, 0.5f, 200}, {600, 200, 0.001f, 200}};
    for (size_t n = 0; n < COUNT_OF(cases); n++) {
        for (m->count = 0; m->count < 200;)
            tagged_add(m, 0.3f, cases[n].opacity, 0);
        m->options.max_gaussians = cases[n].limit;
        REQUIRE(t, tagged_refine(t, m, &strategy_mcmc, cases[n].step));
        CHECK_THAT(t, m->count == cases[n].count, "case %zu has %zu", n, m->count);
        for (EACH(g, m)) {
            int copies = (int)tagged_successors(m, g->origin);
            CHECK(t, g->fresh == (copies > 1));
            CHECK(t, is_near(scale_of(g), relocated_scale(0.3, cases[n].opacity, copies)));
        }
    }
}

/* A part is whole ranges, and large enough for the counts of its draws to be sharp. */
enum { PART = 4 * SPREAD_RANGE, SEVERAL_RANGES = 2 * PART + 3000 };

MODEL_TEST(mcmc_draws_by_opacity_across_the_ranges_of_its_threads)
{
    /* Every other one is dead, and the live ones of the second part are three times as opaque. */
    while (m->count < SEVERAL_RANGES)
        tagged_add(m, 0.3f, m->count % 2 ? 0.001f : m->count / PART == 1 ? 0.6f : 0.2f, 0);
    m->options.max_gaussians = SEVERAL_RANGES;
    REQUIRE(t, tagged_refine(t, m, &strategy_mcmc, 600) && m->count == SEVERAL_RANGES);
    const double live[] = {PART / 2.0, PART / 2.0, 1500};
    double found[3] = {0}, share = SEVERAL_RANGES / 2.0 / (live[0] + 3 * live[1] + live[2]);
    for (EACH(g, m)) {
        REQUIRE(t, g->origin % 2 == 0);
        found[g->origin / PART]++;
    }
    for (int part = 0; part < 3; part++) {
        double expected = live[part] * (part == 1 ? 3 : 1) * share;
        CHECK_THAT(t, fabs(found[part] - live[part] - expected) < 6 * sqrt(expected),
                   "part %d has %g", part, found[part]);
    }
}

static bool refine_several_ranges(struct test *t, struct tagged *m, const struct strategy *strategy)
{
    struct random random = t->random;
    for (m->count = 0; m->count < SEVERAL_RANGES;) {
        float scale = (float)random_between(&random, 0.01, 2);
        tagged_add(m, scale, (float)random_between(&random, 0.001, 0.05), m->count % 3 ? 0 : 1);
    }
    return tagged_refine(t, m, strategy, 3100) && m->count != SEVERAL_RANGES;
}

MODEL_TEST(the_papers_grow_the_same_model_on_one_core_as_on_all)
{
    static struct geometry on_all[TAGGED_MAX];
    const struct strategy *strategies[] = {&strategy_classic, &strategy_mcmc};
    cpu_set_t all, one;
    REQUIRE(t, sched_getaffinity(0, sizeof all, &all) == 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    for (size_t n = 0; n < COUNT_OF(strategies); n++) {
        REQUIRE(t, refine_several_ranges(t, m, strategies[n]));
        size_t count = m->count, same = 0;
        for (size_t i = 0; i < count; i++)
            on_all[i] = m->gaussians[i].geometry;
        bool ok = sched_setaffinity(0, sizeof one, &one) == 0 &&
                  refine_several_ranges(t, m, strategies[n]);
        REQUIRE(t, sched_setaffinity(0, sizeof all, &all) == 0 && ok && m->count == count);
        for (size_t i = 0; i < count; i++)
            same += memcmp((const char *)&on_all[i], (const char *)&m->gaussians[i].geometry,
                           sizeof *on_all) == 0;
        CHECK(t, same == count);
    }
}

MODEL_TEST(classic_judges_a_large_one_that_splits_by_its_children)
{
    tagged_add(m, 1.59f, 0.5f, 1);
    tagged_add(m, 1.61f, 0.5f, 1);
    REQUIRE(t, tagged_refine(t, m, &strategy_classic, 3100));
    CHECK(t, tagged_successors(m, 0) == 2 && tagged_successors(m, 1) == 0);
}
