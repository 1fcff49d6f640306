#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/jobs/queue_rig.h"

static bool left_nothing(struct queue_rig *rig, const struct job *job)
{
    char folder[PATH_MAX + 32];
    snprintf(folder, sizeof folder, "%s/jobs/%" PRId64 "/draft", rig->store.folder, job_id(job));
    return access(folder, F_OK) != 0 && device_memory(rig->devices.devices[0]).used_bytes == 0;
}

static const char *const places[] = {"prepare", "open", "step", "op", "export"};

TEST(a_failure_anywhere_ends_only_that_job_and_leaves_nothing)
{
    struct queue_rig rig;
    queue_rig_open(t, &rig, "cpu:0");
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct job *job = queue_rig_submit(&rig, 0, 0, "{\"fail\": \"%s\"}", places[i]);
        CHECK_THAT(t, queue_rig_await_rest(&rig, job) == JOB_FAILED, "in %s", places[i]);
        CHECK_THAT(t, job_shows(job, "failed on request") && left_nothing(&rig, job), "in %s",
                   places[i]);
    }
    CHECK(t, queue_rig_await_rest(&rig, queue_rig_submit(&rig, 0, 0, "{}")) == JOB_DONE);
    queue_rig_close(&rig);
}

TEST(a_running_job_can_be_cancelled_anywhere_and_leaves_nothing)
{
    struct queue_rig rig;
    queue_rig_open(t, &rig, "cpu:0");
    for (size_t i = 1; i < COUNT_OF(places); i++) {
        struct job *job = queue_rig_submit(&rig, 0, 0, "{\"hold\": \"%s\"}", places[i]);
        CHECK(t, queue_rig_await(&rig, job, "holding"));
        job_cancel(job);
        CHECK_THAT(t, queue_rig_await_rest(&rig, job) == JOB_CANCELLED, "in %s", places[i]);
        CHECK_THAT(t, job_shows(job, "\"error\":null") && left_nothing(&rig, job), "in %s",
                   places[i]);
    }
    queue_rig_close(&rig);
}

TEST(one_job_loads_ahead_and_jobs_without_a_device_are_cancelled_at_once)
{
    struct queue_rig rig;
    queue_rig_open(t, &rig, "cpu:0");
    struct job *running = queue_rig_submit(&rig, 0, 0, "{\"hold\": \"op\"}");
    struct job *ready = queue_rig_submit(&rig, 0, 0, "{}");
    struct job *loading = queue_rig_submit(&rig, 0, 0, "{\"hold\": \"prepare\"}");
    struct job *untouched = queue_rig_submit(&rig, 0, 0, "{}");
    struct job *last = queue_rig_submit(&rig, 0, 0, "{}");
    CHECK(t, queue_rig_await(&rig, ready, "waiting for a free device"));
    CHECK(t, job_pulse(running).state == JOB_RUNNING && job_pulse(ready).state == JOB_QUEUED);
    CHECK(t, !job_shows(loading, "loading"));

    job_cancel(ready);
    CHECK(t, job_pulse(ready).state == JOB_CANCELLED && queue_rig_await(&rig, loading, "holding"));
    job_cancel(untouched);
    job_cancel(loading);
    CHECK(t, job_pulse(untouched).state == JOB_CANCELLED && !job_shows(untouched, "loading"));
    CHECK(t, job_pulse(loading).state == JOB_CANCELLED);

    job_cancel(running);
    CHECK(t, queue_rig_await_rest(&rig, last) == JOB_DONE);
    job_cancel(last);
    CHECK(t, job_pulse(last).state == JOB_DONE);
    queue_rig_close(&rig);
}

TEST(jobs_run_side_by_side_and_a_slow_load_keeps_its_claim_on_a_device)
{
    struct queue_rig rig;
    queue_rig_open(t, &rig, "cpu:0,cpu:1");
    struct job *slow = queue_rig_submit(&rig, 0, 0, "{\"hold\": \"prepare\"}");
    struct job *second = queue_rig_submit(&rig, 0, 0, "{\"hold\": \"op\"}");
    struct job *third = queue_rig_submit(&rig, 0, 0, "{\"hold\": \"op\"}");
    CHECK(t, queue_rig_await(&rig, second, "holding") && !job_shows(third, "loading"));
    job_cancel(slow);
    CHECK(t, queue_rig_await(&rig, third, "holding") && job_pulse(second).state == JOB_RUNNING);
    CHECK(t, job_shows(second, "[\"cpu:1\"]") && job_shows(third, "[\"cpu:0\"]"));
    job_cancel(second);
    job_cancel(third);
    queue_rig_close(&rig);
}

TEST(a_user_at_the_limit_is_refused_until_there_is_room)
{
    struct queue_rig rig;
    queue_rig_open(t, &rig, "cpu:0");
    struct job *job = NULL;
    queue_set_policy(rig.queue, &(struct queue_policy){.user_jobs = 5});
    for (int i = 0; i < 5; i++)
        job = queue_rig_submit(&rig, 0, 0, "{\"hold\": \"prepare\"}");
    REQUIRE(t, job && !queue_rig_submit(&rig, 0, 0, "{}"));
    CHECK(t, queue_rig_submit(&rig, 1, 0, "{}"));
    job_cancel(job);
    CHECK(t, queue_rig_submit(&rig, 0, 0, "{}"));
    queue_rig_close(&rig);
}

TEST(random_failures_and_cancels_lose_no_job_and_no_memory)
{
    enum { JOBS = 100 };
    struct job *jobs[JOBS];
    bool fails[JOBS], cancelled[JOBS] = {0};
    struct queue_rig rig;
    queue_rig_open(t, &rig, "cpu:0,cpu:1,cpu:2");
    for (uint32_t i = 0; i < JOBS; i++) {
        fails[i] = random_below(&t->random, 4) == 0;
        jobs[i] = queue_rig_submit(&rig, 0, 0, "{\"steps\": %u, \"fail\": \"%s\"}", i % 20 + 1,
                                   fails[i] ? places[random_below(&t->random, COUNT_OF(places))]
                                            : "none");
    }
    for (uint32_t i = 0; i < JOBS; i++) {
        uint32_t victim = i + random_below(&t->random, 10);
        if (victim < JOBS && random_below(&t->random, 2)) {
            cancelled[victim] = true;
            job_cancel(jobs[victim]);
        }
        enum job_state state = queue_rig_await_rest(&rig, jobs[i]);
        REQUIRE(t, state == (fails[i] ? JOB_FAILED : JOB_DONE) ||
                       (cancelled[i] && state == JOB_CANCELLED));
        struct result_part part = {0};
        struct error err;
        CHECK(t, job_read_result(jobs[i], RESULTS_LATEST, "sum.txt", 0, &part, &err) ==
                     (state == JOB_DONE));
        char sum[16];
        snprintf(sum, sizeof sum, "%u\n", (i % 20 + 1) * (i % 20 + 2) / 2);
        CHECK(t, !part.data || (part.bytes == strlen(sum) && !memcmp(part.data, sum, part.bytes)));
        free(part.data);
    }
    for (size_t i = 0; i < rig.devices.count; i++)
        CHECK(t, device_memory(rig.devices.devices[i]).used_bytes == 0);
    queue_rig_close(&rig);
}

#define HELD "{\"hold\": \"step\"}"

/* Each job runs until it is cancelled, so the next to start is the only one that can. */
static void check_order(struct test *t, struct queue_rig *rig, struct job *const *jobs,
                        size_t count)
{
    for (size_t i = 0; i < count; i++) {
        CHECK_THAT(t, queue_rig_await(rig, jobs[i], "holding"), "number %zu did not start", i);
        job_cancel(jobs[i]);
    }
}

TEST(users_take_turns_and_priority_orders_only_ones_own_jobs)
{
    struct queue_rig rig;
    queue_rig_open(t, &rig, "cpu:0");
    struct job *first = queue_rig_submit(&rig, 1, 0, HELD);
    REQUIRE(t, queue_rig_await(&rig, first, "holding"));
    struct job *plain = queue_rig_submit(&rig, 1, 0, HELD);
    REQUIRE(t, queue_rig_await(&rig, plain, "waiting for a free device"));
    struct job *urgent = queue_rig_submit(&rig, 1, 1000, HELD);
    struct job *others[] = {queue_rig_submit(&rig, 2, -5, HELD),
                            queue_rig_submit(&rig, 2, -5, HELD)};
    CHECK(t, job_shows(others[1], "its turn"));
    check_order(t, &rig, (struct job *[]){first, others[0], urgent, others[1], plain}, 5);
    queue_rig_close(&rig);
}

TEST(jobs_that_loaded_and_were_overtaken_do_not_use_up_the_runners)
{
    enum { JOBS = 12 };
    struct job *jobs[JOBS];
    struct queue_rig rig;
    queue_rig_open(t, &rig, "cpu:0");
    jobs[0] = queue_rig_submit(&rig, 0, 0, HELD);
    REQUIRE(t, queue_rig_await(&rig, jobs[0], "holding"));
    for (int i = 1; i < JOBS; i++) {
        jobs[JOBS - i] = queue_rig_submit(&rig, 0, i, HELD);
        REQUIRE(t, queue_rig_await(&rig, jobs[JOBS - i], "waiting for a free device"));
    }
    check_order(t, &rig, jobs, JOBS);
    queue_rig_close(&rig);
}

TEST(a_job_takes_all_its_devices_at_once_and_smaller_ones_do_not_starve_it)
{
    struct queue_rig rig;
    queue_rig_open(t, &rig, "cpu:0,cpu:1,cpu:2");
    CHECK(t, !queue_rig_submit(&rig, 0, 0, "{\"device_count\": 4}"));
    struct job *first = queue_rig_submit(&rig, 0, 0, HELD);
    REQUIRE(t, queue_rig_await(&rig, first, "holding"));
    struct job *wide = queue_rig_submit(&rig, 0, 0, "{\"hold\": \"step\", \"device_count\": 3}");
    struct job *small = queue_rig_submit(&rig, 0, 0, HELD);
    CHECK(t, queue_rig_await(&rig, wide, "waiting for 3 free devices"));
    CHECK(t, job_shows(wide, "\"devices\":[]") && job_shows(small, "its turn"));
    check_order(t, &rig, (struct job *[]){first, wide, small}, 3);
    CHECK(t, job_shows(wide, "[\"cpu:0\",\"cpu:1\",\"cpu:2\"]"));
    queue_rig_close(&rig);
}

TEST(random_widths_users_pauses_and_resumes_all_reach_the_right_sum)
{
    enum { JOBS = 40 };
    struct job *jobs[JOBS];
    struct queue_rig rig;
    struct error err;
    queue_rig_open(t, &rig, "cpu:0,cpu:1,cpu:2");
    for (uint32_t i = 0; i < JOBS; i++) {
        jobs[i] = queue_rig_submit(
            &rig, random_below(&t->random, 3), (int)random_below(&t->random, 3),
            "{\"steps\": 200, \"device_count\": %u}", 1 + random_below(&t->random, 3));
        struct job *victim = jobs[i - random_below(&t->random, MIN(i + 1, 3))];
        job_pause(victim);
        if (queue_rig_await_rest(&rig, victim) == JOB_PAUSED)
            CHECK_THAT(t, job_resume(victim, NULL, &err), "%s", err.text);
    }
    for (uint32_t i = 0; i < JOBS; i++)
        CHECK(t, queue_rig_await_rest(&rig, jobs[i]) == JOB_DONE &&
                     job_shows(jobs[i], "\"sum\":20100"));
    queue_rig_close(&rig);
}
