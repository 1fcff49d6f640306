/* Whole jobs on a simulated GPU, beside the same jobs on the CPU device. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/demo/demo_scene.h"
#include "splat/results.h"
#include "tests/runtime/station.h"

enum { WIDTH = 64, HEIGHT = 48, VIEWS = 16 };

/* The papers first refine at step 600, so their jobs start at a pass shortly before. */
enum { PAPERS_FIRST_STEP = 47 * 12 };

/* Rounding alone sets the CPU's own variants 0.1 dB apart, and up to 0.35 dB with the default
 * recipe's large steps. */
#define AGREEMENT_DB 0.2
#define LOOSE_AGREEMENT_DB 0.4

struct outcome {
    double psnr, skipped_steps;
    size_t seeds, gaussians, resident_photos, passed_photos;
    uint32_t rebuilds;
};

static void on_log(void *context, enum log_level level, const char *line)
{
    (void)context, (void)level, (void)line;
}

static bool train(struct trainer *trainer, struct station *s, const char *folder,
                  struct outcome *out, struct error *err)
{
    bool ok = trainer_open(trainer, &s->devices, err);
    out->seeds = trainer->model.count;
    if (trainer->strategy != &strategy_default)
        trainer->run.schedule.step = PAPERS_FIRST_STEP;
    while (ok && !schedule_is_over(&trainer->run.schedule))
        ok = trainer_step(trainer, err);
    out->gaussians = trainer->model.count;
    out->rebuilds = trainer->model.generation;
    out->resident_photos = trainer->photos->resident_count;
    out->passed_photos = trainer->photos->passed_count;
    cJSON *report = cJSON_CreateObject();
    ok = ok && results_write(trainer, folder, report, err);
    out->psnr = cJSON_GetNumberValue(cJSON_GetObjectItem(report, "psnr"));
    out->skipped_steps = cJSON_GetNumberValue(cJSON_GetObjectItem(report, "skipped_steps"));
    cJSON_Delete(report);
    return ok;
}

/* Trains on the scene in the test's folder. The options are JSON. */
static struct outcome run_job(struct test *t, struct device_settings settings, const char *asked)
{
    struct splat_options options;
    atomic_bool cancelled = false;
    struct job_host host = {
        .input = test_folder(t), .options = &options, .cancelled = &cancelled, .log = on_log};
    struct trainer trainer = {0};
    struct outcome outcome = {.psnr = NAN};
    struct station s;
    struct error err;
    cJSON *json = cJSON_Parse(asked);
    bool ok = station_open(&s, settings, &err) &&
              options_from_json(&splat_option_table, json, &options, &err) &&
              trainer_prepare(&trainer, &host, &err) &&
              train(&trainer, &s, test_folder(t), &outcome, &err);
    CHECK_THAT(t, ok, "%s: %s", settings.names, err.text);
    cJSON_Delete(json);
    station_stop(&s);
    trainer_close(&trainer);
    station_close(t, &s);
    return outcome;
}

static struct outcome expect_agreement(struct test *t, double decibels, size_t gpu_limit,
                                       const char *asked)
{
    setenv("GTRAIN_KERNELS", "baseline", 1); /* The same rounding on every machine. */
    struct outcome cpu = run_job(t, (struct device_settings){.names = "cpu:0"}, asked);
    struct device_settings settings = {.names = "cuda:0", .memory_limit = gpu_limit};
    if (gpu_limit) /* The cache's segments are too coarse for so small a limit. */
        settings.allocator = ALLOCATOR_DIRECT;
    struct outcome gpu = run_job(t, settings, asked);
    printf("# %.3f dB with %zu Gaussians from %zu; on the CPU, %.3f dB with %zu\n", gpu.psnr,
           gpu.gaussians, gpu.seeds, cpu.psnr, cpu.gaussians);
    CHECK(t, fabs(gpu.psnr - cpu.psnr) <= decibels);
    CHECK(t, gpu.skipped_steps == 0 && cpu.skipped_steps == 0);
    CHECK(t, cpu.resident_photos == 0 && cpu.passed_photos == 0);
    return gpu;
}

static bool write_scene(struct test *t, int width, int height, int views)
{
    struct error err;
    bool ok = demo_scene_write(test_folder(t), width, height, views, &err);
    CHECK_THAT(t, ok, "%s", err.text);
    return ok;
}

TEST(the_default_recipe_ends_where_the_cpu_does)
{
    REQUIRE(t, write_scene(t, WIDTH, HEIGHT, 3 * VIEWS));
    struct outcome gpu = expect_agreement(
        t, LOOSE_AGREEMENT_DB, 0,
        "{\"steps\": 200, \"holdout\": 2, \"max_gaussians\": 800, \"sh_degree\": 1}");
    CHECK(t, gpu.psnr > 14);
    CHECK(t, gpu.rebuilds > 0 && gpu.gaussians > gpu.seeds);
    CHECK(t, gpu.resident_photos == 24 && gpu.passed_photos == 0);
}

TEST(the_options_end_where_the_cpu_does)
{
    REQUIRE(t, write_scene(t, WIDTH, HEIGHT, 2 * VIEWS)); /* A mean over few is too noisy. */
    expect_agreement(t, LOOSE_AGREEMENT_DB, 0,
                     "{\"steps\": 40, \"holdout\": 2, \"max_gaussians\": 300, \"sh_degree\": 3,"
                     " \"antialias\": true, \"exposure\": true, \"background\": \"random\"}");
}

/* They refine by random draws, where one close call changes all that follow. So the devices are
 * compared just before, and the GPU goes on alone. */
static void expect_strategy(struct test *t, const char *strategy)
{
    char before[128], after[128];
    const char *format = "{\"strategy\": \"%s\", \"steps\": %d, \"holdout\": 4,"
                         " \"max_gaussians\": 1000, \"sh_degree\": 0}";
    snprintf(before, sizeof before, format, strategy, 599);
    snprintf(after, sizeof after, format, strategy, 610);
    REQUIRE(t, write_scene(t, WIDTH / 2, HEIGHT / 2, VIEWS));
    struct outcome early = expect_agreement(t, AGREEMENT_DB, 0, before);
    struct outcome late = run_job(t, (struct device_settings){.names = "cuda:0"}, after);
    CHECK_THAT(t, early.psnr > 10, "%.2f dB; a black image has 6.7", early.psnr);
    CHECK_THAT(t, late.rebuilds > 0 && late.psnr > early.psnr - 1, "%.2f dB", late.psnr);
}

TEST(the_classic_strategy_ends_where_the_cpu_does) { expect_strategy(t, "classic"); }
TEST(the_mcmc_strategy_ends_where_the_cpu_does) { expect_strategy(t, "mcmc"); }

TEST(photographs_that_exceed_the_memory_limit_are_streamed)
{
    enum { MANY_VIEWS = 300, LIMIT_BYTES = 2600000 };
    _Static_assert(3 * WIDTH * HEIGHT * MANY_VIEWS > LIMIT_BYTES, "they must not fit");
    REQUIRE(t, write_scene(t, WIDTH, HEIGHT, MANY_VIEWS));
    struct outcome gpu = expect_agreement(
        t, LOOSE_AGREEMENT_DB, LIMIT_BYTES,
        "{\"steps\": 80, \"holdout\": 50, \"max_gaussians\": 300, \"sh_degree\": 0}");
    CHECK(t, gpu.resident_photos > 0 && gpu.passed_photos > (size_t)4 * PASSING_SLOTS);
}
