/* The CUDA kernels against the reference. GTRAIN_TEST_VERBOSE=1 prints each check's worst error. */
#include <stdio.h>

#include "splat/selftest/trial.h"
#include "tests/runtime/station.h"

/* The allocator keeps no cache, so that the simulator sees the bounds of each buffer. */
static bool subject_open(struct test *t, struct station *s, struct selftest_subject *subject)
{
    struct device_settings settings = {.names = "cuda:0", .allocator = ALLOCATOR_DIRECT};
    struct error err;
    *subject = (struct selftest_subject){.seed = random_next(&t->random)};
    bool ok = station_open(s, settings, &err) &&
              kernels_choose(s->list.devices[0], &subject->kernels, &err);
    CHECK_THAT(t, ok, "%s", err.text);
    subject->engine = s->engine;
    subject->device = s->list.devices[0];
    return ok;
}

static void expect_pass(struct test *t, const char *name, struct selftest_verdict verdict)
{
    CHECK_THAT(t, verdict.passed, "%s: %s", name, verdict.message);
    if (getenv("GTRAIN_TEST_VERBOSE"))
        printf("# %.3f %s: %s\n", verdict.worst, name, verdict.message);
}

TEST(every_check_of_the_self_test_passes)
{
    for (size_t check = 0; check < selftest_count(); check++) {
        struct station s;
        struct selftest_subject subject;
        if (subject_open(t, &s, &subject))
            expect_pass(t, selftest_name(check), selftest_run(&subject, check));
        station_close(t, &s);
    }
}

static void expect_scene(struct test *t, struct recipe recipe)
{
    struct station s;
    struct selftest_subject subject;
    if (subject_open(t, &s, &subject)) {
        struct rig rig;
        rig_open(&rig, &subject);
        rig.random = t->random;
        check_scene(&rig, &recipe);
        rig_close(&rig);
        expect_pass(t, t->name, rig.verdict);
    }
    station_close(t, &s);
}

TEST(a_record_may_span_more_rows_of_tiles_than_a_warp_has_lanes)
{
    expect_scene(t,
                 (struct recipe){.width = 3, .height = 4320, .count = 20, .sigma_px = {20, 900}});
}

TEST(a_record_may_span_more_columns_of_tiles_than_a_warp_has_lanes)
{
    expect_scene(t,
                 (struct recipe){.width = 7680, .height = 3, .count = 20, .sigma_px = {20, 900}});
}
