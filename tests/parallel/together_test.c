/* Whole jobs on several devices, in each mode. */
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "splat/state.h"
#include "splat/strategy/census.h"
#include "tests/parallel/venture.h"
#include "tests/splat/old_state.h"

#define SMALL "\"steps\": 47, \"sh_degree\": 1, \"max_gaussians\": 500, \"holdout\": 3"
#define OPTIONS SMALL ", \"exposure\": true, \"background\": \"random\""
#define MCMC                                                                                       \
    SMALL ", \"strategy\": \"mcmc\", \"densify_from_iter\": 5, \"densification_interval\": 9"
#define REPLICATE ", \"parallel\": \"replicate\""
#define DOUBLED REPLICATE ", \"double_buffer\": true"

static bool write_scene(struct test *t) { return venture_write_scene(t, 32, 24, 12); }

static bool replicas_are_identical(struct venture *v)
{
    const struct model *model = &v->trainer->model;
    bool same = true;
    for (enum model_array a = 0; same && model->crew->replicated && a < MODEL_ARRAYS; a++) {
        size_t bytes = model_bytes(model, a, model->count);
        char *first = NULL, *other = malloc(bytes);
        same = other && model_download(model, a, (float **)&first, &v->err);
        for (size_t i = 1; same && i < model->crew->count; i++)
            same =
                site_download(&model->crew->sites[i], other, block_data(model->parts[i].arrays[a]),
                              bytes, model->parts[i].variable, &v->err) &&
                (memcmp(first, other, bytes) == 0 ||
                 error_set(&v->err, ERR_DEVICE, "replica %zu differs in array %d", i, a));
        free(first);
        free(other);
    }
    return same;
}

/* Returns the held-out PSNR. */
static double finish(struct test *t, struct device_settings devices, const char *asked,
                     const struct snapshot *checkpoint)
{
    struct venture v;
    cJSON *report = cJSON_CreateObject();
    bool ok = venture_open(t, &v, devices, asked, checkpoint) && venture_train(&v, INT64_MAX) &&
              replicas_are_identical(&v);
    CHECK(t, ok && v.progress.step == 47 && v.trainer->model.generation == 12);
    ok = ok && splat_job_kind.export(v.trainer, test_folder(t), report, &v.err);
    double psnr = cJSON_GetNumberValue(cJSON_GetObjectItem(report, "psnr"));
    double sent = cJSON_GetNumberValue(cJSON_GetObjectItem(report, "sent_bytes_per_step"));
    CHECK(t, (sent > 0) == (v.station.devices.count > 1));
    cJSON_Delete(report);
    venture_close(t, &v, ok);
    return psnr;
}

/* In the simulator this is the real NCCL code on four GPUs, against four CPU devices. They go on
 * from a checkpoint, with one round of growth to come. */
TEST(every_mode_trains_on_four_devices_and_replicas_stay_identical)
{
    const char *const modes[] = {OPTIONS, OPTIONS REPLICATE, OPTIONS DOUBLED};
    /* So short a run is noisy, and four replicas get only 12 updates out of it. */
    const double allowed_db[] = {0.7, 1.2, 1.2};
    const struct device_settings four_cpus = {.names = "cpu:0,cpu:1,cpu:2,cpu:3"};
    struct snapshot late = {0}, *from = SIMULATED ? &late : NULL;
    REQUIRE(t, write_scene(t) && (!from || venture_advance(t, ONE_CPU, OPTIONS, 32, from)));
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        double psnr = finish(t, station_devices(4), modes[i], from);
        double wanted = finish(t, SIMULATED ? four_cpus : ONE_CPU, modes[i], from);
        CHECK_THAT(t, psnr > 16 && fabs(psnr - wanted) < (SIMULATED ? 0.2 : allowed_db[i]),
                   "mode %zu: %.2f dB, against %.2f", i, psnr, wanted);
    }
    snapshot_close(&late);
}

static void expect_same_bytes(struct test *t, size_t devices, const char *asked)
{
    struct snapshot whole = {0}, pieced = {0};
    if (SIMULATED)
        SKIP(t, "only CPU devices promise the same bytes");
    bool ok =
        write_scene(t) && venture_advance(t, station_devices(devices), asked, INT64_MAX, &whole);
    for (int64_t step = 0; ok && step < 47;) {
        step += 1 + random_below(&t->random, 15);
        ok = venture_advance(t, station_devices(devices), asked, step, &pieced);
    }
    CHECK(t, ok && snapshots_are_equal(&whole, &pieced));
    CHECK(t, !snapshot_find(&whole, "pending_gradients")); /* The last have been applied. */
    snapshot_close(&whole);
    snapshot_close(&pieced);
}

TEST(shards_resume_to_the_same_bytes) { expect_same_bytes(t, 3, OPTIONS); }
TEST(replicas_resume_to_the_same_bytes) { expect_same_bytes(t, 3, OPTIONS REPLICATE); }
TEST(double_buffering_resumes_to_the_same_bytes) { expect_same_bytes(t, 2, OPTIONS DOUBLED); }
TEST(sharded_mcmc_resumes_to_the_same_bytes) { expect_same_bytes(t, 2, MCMC); }
TEST(double_buffered_mcmc_resumes_to_the_same_bytes) { expect_same_bytes(t, 3, MCMC DOUBLED); }

TEST(a_checkpoint_of_version_3_resumes_with_its_pending_gradients)
{
    struct snapshot whole = {0}, old = {0};
    if (SIMULATED)
        SKIP(t, "only CPU devices promise the same bytes");
    bool ok = write_scene(t) &&
              venture_advance(t, station_devices(2), OPTIONS DOUBLED, INT64_MAX, &whole) &&
              venture_advance(t, station_devices(2), OPTIONS DOUBLED, 38, &old) &&
              snapshot_find(&old, "pending_gradients") && state_make_version_3(&old) &&
              venture_advance(t, station_devices(2), OPTIONS DOUBLED, INT64_MAX, &old);
    CHECK(t, ok && snapshots_are_equal(&whole, &old));
    snapshot_close(&whole);
    snapshot_close(&old);
}

TEST(a_checkpoint_goes_on_in_any_mode_on_any_devices)
{
    struct snapshot s = {0};
    if (SIMULATED && !getenv("GTRAIN_TEST_LONG"))
        SKIP(t, "slow");
    bool ok = write_scene(t) && venture_advance(t, station_devices(2), OPTIONS DOUBLED, 36, &s);
    CHECK(t, ok && snapshot_find(&s, "pending_gradients"));
    ok = ok && venture_advance(t, station_devices(3), OPTIONS DOUBLED, 38, &s) &&
         venture_advance(t, ONE_CPU, OPTIONS, 41, &s) &&
         venture_advance(t, station_devices(4), OPTIONS, 43, &s);
    CHECK(t, ok && finish(t, station_devices(2), OPTIONS REPLICATE, &s) >
                       finish(t, ONE_CPU, OPTIONS, NULL) - 1.5);
    snapshot_close(&s);
}

TEST(a_batch_scales_the_rates_by_its_root_and_the_betas_to_its_power)
{
    struct optimiser one = {{1, 2, 3, 4, 5, 6, 7}, 0.5f, 0.75f, .dense_step = 40, 1, 2, .noise = 3};
    struct optimiser four = optimiser_for_batch(one, 4, false);
    const float *rates = &four.rates.position;
    for (size_t i = 0; i < sizeof four.rates / sizeof *rates; i++)
        CHECK(t, rates[i] == 2 * (float)(i + 1));
    CHECK(t, four.beta1 == 1 / 16.0f && four.beta2 == 81 / 256.0f && four.dense_step == 10);
    CHECK(t, four.opacity_penalty == 4 && four.scale_penalty == 8 && four.noise == 6);
    struct optimiser late = optimiser_for_batch(one, 8, true);
    CHECK(t, late.rates.rotation == four.rates.rotation && late.beta1 == 1 / 256.0f);
}

/* Takes what is left of one device, also whenever the job frees some. */
static bool train_while_filling(struct venture *v, struct account *rival)
{
    struct block *block;
    for (bool ok = true; ok && v->progress.step < v->progress.steps;) {
        ok = model_settle(&v->trainer->model, &v->err) &&
             scope_wait(v->station.devices.scope, &v->err);
        size_t left = device_available_bytes(v->station.list.devices[1]);
        if (!ok || (left && !block_alloc(rival, NULL, left, &block, &v->err)) ||
            !venture_train(v, v->progress.step + 1))
            return false;
    }
    return true;
}

TEST(a_rank_that_runs_out_of_memory_ends_the_job_and_the_devices_serve_the_next)
{
    const char *const modes[] = {SMALL, SMALL DOUBLED};
    struct device_settings devices = station_devices(3);
    devices.memory_limit = 8 << 20;
    devices.allocator = ALLOCATOR_DIRECT;
    REQUIRE(t, write_scene(t));
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        struct venture v;
        struct account *rival = NULL;
        bool ok = venture_open(t, &v, devices, modes[i], NULL) && venture_train(&v, 1) &&
                  account_open(v.station.list.devices[1], &rival, &v.err);
        CHECK(t, ok && !train_while_filling(&v, rival));
        CHECK_THAT(t,
                   v.err.code == ERR_MEMORY && strstr(v.err.text, "on " STATION_TYPE ":1") &&
                       !strstr(v.err.text, " 0.00 MiB by this job"),
                   "%s", v.err.text);
        venture_end(&v);
        account_close(rival);
        venture_close(t, &v,
                      station_next_job(&v.station, &v.err) &&
                          venture_start(t, &v, modes[i], NULL) && venture_train(&v, 1) &&
                          scope_wait(v.station.devices.scope, &v.err));
    }
}

struct churn {
    const struct site *site;
    atomic_bool stops;
};

static void *churn_blocks(void *context)
{
    struct churn *c = context;
    struct error err;
    for (struct block *block; !c->stops; sched_yield())
        if (block_alloc(c->site->account, c->site->stream, 64, &block, &err))
            block_free(block, c->site->stream);
    return NULL;
}

/* A free records an event on its stream, which NCCL forbids while a call is in progress. */
TEST(another_thread_may_free_blocks_during_collectives)
{
    struct venture v;
    pthread_t thread;
    if (!SIMULATED)
        SKIP(t, "it is about NCCL");
    REQUIRE(t, venture_write_scene(t, 24, 18, 4));
    bool ok = venture_open(t, &v, station_devices(2), "\"steps\": 12", NULL);
    struct churn churn = {.site = ok ? v.trainer->crew.sites : NULL};
    if (ok && (ok = pthread_create(&thread, NULL, churn_blocks, &churn) == 0)) {
        ok = venture_train(&v, 12) && scope_wait(v.station.devices.scope, &v.err);
        churn.stops = true;
        pthread_join(thread, NULL);
    }
    venture_close(t, &v, ok);
}

/* Many small Gaussians near the seeds, as a large scene has them. */
static bool multiply(struct test *t, struct venture *v, uint32_t count)
{
    struct census c;
    uint32_t *sources = malloc(count * sizeof *sources);
    struct geometry_edit *edits = malloc(count * sizeof *edits);
    bool ok = census_open(&c, &v->trainer->model, &v->err) && sources && edits;
    for (uint32_t i = 0; ok && i < count; i++) {
        sources[i] = (uint32_t)(i * c.count / count);
        struct geometry g = census_geometry(&c, sources[i]);
        float sigmas[3];
        for (int j = 0; j < 3; j++)
            sigmas[j] = (float)random_normal(&t->random);
        geometry_shift(&g, sigmas);
        for (int j = 0; j < 3; j++)
            g.log_scale[j] -= 3;
        edits[i].gaussian = i;
        memcpy(edits[i].geometry, &g, sizeof g);
    }
    ok = ok && model_rebuild(&v->trainer->model,
                             &(struct model_change){sources, count, edits, count}, &v->err);
    census_close(&c);
    free(sources);
    free(edits);
    return ok;
}

#define LARGE "\"strategy\": \"classic\", \"steps\": 4, \"holdout\": 4"

/* The largest of the devices' peaks, or 0 if the job does not fit. */
static double peak_of(struct test *t, size_t count, size_t limit, const struct snapshot *large)
{
    struct venture v;
    struct device_settings devices = station_devices(count);
    cJSON *report = cJSON_CreateObject(), *each;
    double peak = 0;
    devices.memory_limit = limit;
    bool ok = venture_open(t, &v, devices, LARGE, large) && venture_train(&v, INT64_MAX) &&
              splat_job_kind.export(v.trainer, test_folder(t), report, &v.err);
    cJSON_ArrayForEach(each, cJSON_GetObjectItem(report, "device_peak_bytes")) peak =
        fmax(peak, each->valuedouble);
    cJSON_Delete(report);
    venture_close(t, &v, ok || v.err.code == ERR_MEMORY);
    return peak;
}

TEST(a_model_that_is_too_large_for_one_device_fits_on_two)
{
    struct venture v;
    struct snapshot large = {0};
    if (SIMULATED)
        SKIP(t, "slow");
    REQUIRE(t, venture_write_scene(t, 96, 72, 4));
    bool ok = venture_open(t, &v, ONE_CPU, LARGE, NULL) && multiply(t, &v, 40000) &&
              splat_job_kind.save(v.trainer, &large, &v.err);
    if (venture_close(t, &v, ok)) {
        double alone = peak_of(t, 1, 0, &large);
        size_t limit = (size_t)(0.9 * alone);
        double shared = peak_of(t, 2, limit, &large);
        printf("# %.0f%% of the peak on one device\n", 100 * shared / alone);
        CHECK(t, peak_of(t, 1, limit, &large) == 0 && shared > 0 && shared <= 0.6 * alone);
    }
    snapshot_close(&large);
}
