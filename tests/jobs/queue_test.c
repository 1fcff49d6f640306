#include <errno.h>
#include <inttypes.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "proto/json.h"
#include "tests/jobs/queue_rig.h"

enum { DEADLINE_SECONDS = 30 };

struct bench {
    struct queue_rig rig;
    sem_t news;
};

static void on_news(void *news) { sem_post(news); }

static void bench_open(struct test *t, struct bench *bench, const char *device_names)
{
    queue_rig_open(t, &bench->rig, device_names);
    sem_init(&bench->news, 0, 0);
    queue_watch(bench->rig.queue, on_news, &bench->news);
}

static void bench_close(struct bench *bench)
{
    queue_rig_close(&bench->rig);
    sem_destroy(&bench->news);
}

PRINTF_LIKE(2) static struct job *submit(struct bench *bench, const char *options_format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, options_format);
    vsnprintf(text, sizeof text, options_format, arguments);
    va_end(arguments);
    cJSON *options = cJSON_Parse(text);
    const struct submission submission = {.input = "/", .options = options};
    struct job *job;
    struct error err;
    bool ok = queue_submit(bench->rig.queue, &submission, &job, &err);
    cJSON_Delete(options);
    return ok ? job : NULL;
}

/* Whether the job's description or its log holds `fragment`. */
static bool shows(struct job *job, const char *fragment)
{
    uint64_t cursor = 0;
    cJSON *json = job_describe(job);
    json_put(json, "log", job_read_log(job, &cursor));
    char *text = cJSON_PrintUnformatted(json);
    bool found = strstr(text, fragment);
    cJSON_free(text);
    cJSON_Delete(json);
    return found;
}

static bool comes_to_show(struct bench *bench, struct job *job, const char *fragment)
{
    const struct timespec deadline = {.tv_sec = time(NULL) + DEADLINE_SECONDS};
    while (!shows(job, fragment))
        if (sem_timedwait(&bench->news, &deadline) != 0 && errno == ETIMEDOUT)
            return false;
    return true;
}

static enum job_state await_end(struct bench *bench, struct job *job)
{
    comes_to_show(bench, job, "\"stage\":null");
    return job_pulse(job).state;
}

static bool left_nothing(struct bench *bench, const struct job *job)
{
    char folder[PATH_MAX + 32];
    snprintf(folder, sizeof folder, "%s/jobs/%" PRId64, bench->rig.store.folder, job_id(job));
    return rmdir(folder) == 0 && device_memory(bench->rig.devices.devices[0]).used_bytes == 0;
}

static const char *const places[] = {"prepare", "open", "step", "op", "export"};

TEST(a_failure_anywhere_ends_only_that_job_and_leaves_nothing)
{
    struct bench bench;
    bench_open(t, &bench, "cpu:0");
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct job *job = submit(&bench, "{\"fail\": \"%s\"}", places[i]);
        CHECK_THAT(t, await_end(&bench, job) == JOB_FAILED, "in %s", places[i]);
        CHECK_THAT(t, shows(job, "failed on request") && left_nothing(&bench, job), "in %s",
                   places[i]);
    }
    CHECK(t, await_end(&bench, submit(&bench, "{}")) == JOB_DONE);
    bench_close(&bench);
}

TEST(a_running_job_can_be_cancelled_anywhere_and_leaves_nothing)
{
    struct bench bench;
    bench_open(t, &bench, "cpu:0");
    for (size_t i = 1; i < COUNT_OF(places); i++) {
        struct job *job = submit(&bench, "{\"hold\": \"%s\"}", places[i]);
        CHECK(t, comes_to_show(&bench, job, "holding"));
        job_cancel(job);
        CHECK_THAT(t, await_end(&bench, job) == JOB_CANCELLED, "in %s", places[i]);
        CHECK_THAT(t, shows(job, "\"error\":null") && left_nothing(&bench, job), "in %s",
                   places[i]);
    }
    bench_close(&bench);
}

TEST(one_job_loads_ahead_and_jobs_without_a_device_are_cancelled_at_once)
{
    struct bench bench;
    bench_open(t, &bench, "cpu:0");
    struct job *running = submit(&bench, "{\"hold\": \"op\"}");
    struct job *ready = submit(&bench, "{}");
    struct job *loading = submit(&bench, "{\"hold\": \"prepare\"}");
    struct job *untouched = submit(&bench, "{}");
    struct job *last = submit(&bench, "{}");
    CHECK(t, comes_to_show(&bench, ready, "waiting for a free device"));
    CHECK(t, job_pulse(running).state == JOB_RUNNING && job_pulse(ready).state == JOB_QUEUED);
    CHECK(t, !shows(loading, "loading"));

    job_cancel(ready);
    CHECK(t, job_pulse(ready).state == JOB_CANCELLED && comes_to_show(&bench, loading, "holding"));
    job_cancel(untouched);
    job_cancel(loading);
    CHECK(t, job_pulse(untouched).state == JOB_CANCELLED && !shows(untouched, "loading"));
    CHECK(t, job_pulse(loading).state == JOB_CANCELLED);

    job_cancel(running);
    CHECK(t, await_end(&bench, last) == JOB_DONE);
    job_cancel(last);
    CHECK(t, job_pulse(last).state == JOB_DONE);
    bench_close(&bench);
}

TEST(jobs_run_side_by_side_and_a_slow_load_keeps_its_claim_on_a_device)
{
    struct bench bench;
    bench_open(t, &bench, "cpu:0,cpu:1");
    struct job *slow = submit(&bench, "{\"hold\": \"prepare\"}");
    struct job *second = submit(&bench, "{\"hold\": \"op\"}");
    struct job *third = submit(&bench, "{\"hold\": \"op\"}");
    CHECK(t, comes_to_show(&bench, second, "holding") && !shows(third, "loading"));
    job_cancel(slow);
    CHECK(t, comes_to_show(&bench, third, "holding") && job_pulse(second).state == JOB_RUNNING);
    CHECK(t, shows(second, "[\"cpu:0\"]") && shows(third, "[\"cpu:1\"]"));
    bench_close(&bench); /* With both still running. */
}

TEST(a_full_queue_refuses_until_there_is_room)
{
    struct bench bench;
    bench_open(t, &bench, "cpu:0");
    struct job *job = NULL;
    for (int i = 0; i < QUEUE_MAX_UNFINISHED; i++)
        job = submit(&bench, "{\"hold\": \"prepare\"}");
    REQUIRE(t, job && !submit(&bench, "{}"));
    job_cancel(job);
    CHECK(t, submit(&bench, "{}"));
    bench_close(&bench);
}

TEST(random_failures_and_cancels_lose_no_job_and_no_memory)
{
    enum { JOBS = 200 };
    struct job *jobs[JOBS];
    bool fails[JOBS], cancelled[JOBS] = {0};
    struct bench bench;
    bench_open(t, &bench, "cpu:0,cpu:1,cpu:2");
    for (uint32_t i = 0; i < JOBS; i++) {
        fails[i] = random_below(&t->random, 4) == 0;
        jobs[i] = submit(&bench, "{\"steps\": %u, \"fail\": \"%s\"}", i % 20 + 1,
                         fails[i] ? places[random_below(&t->random, COUNT_OF(places))] : "none");
    }
    for (uint32_t i = 0; i < JOBS; i++) {
        uint32_t victim = i + random_below(&t->random, 10);
        if (victim < JOBS && random_below(&t->random, 2)) {
            cancelled[victim] = true;
            job_cancel(jobs[victim]);
        }
        enum job_state state = await_end(&bench, jobs[i]);
        REQUIRE(t, state == (fails[i] ? JOB_FAILED : JOB_DONE) ||
                       (cancelled[i] && state == JOB_CANCELLED));
        struct result_part part = {0};
        struct error err;
        CHECK(t, job_read_result(jobs[i], "sum.txt", 0, &part, &err) == (state == JOB_DONE));
        char sum[16];
        snprintf(sum, sizeof sum, "%u\n", (i % 20 + 1) * (i % 20 + 2) / 2);
        CHECK(t, !part.data || (part.bytes == strlen(sum) && !memcmp(part.data, sum, part.bytes)));
        free(part.data);
    }
    for (size_t i = 0; i < bench.rig.devices.count; i++)
        CHECK(t, device_memory(bench.rig.devices.devices[i]).used_bytes == 0);
    bench_close(&bench);
}
