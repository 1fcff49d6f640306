/* A CPU device with its engine, as the subject of the kernel checks. */
#pragma once

#include "splat/selftest/selftest.h"
#include "tests/support/harness.h"

struct judge {
    struct device_list devices;
    struct selftest_subject subject;
};

static inline bool judge_open_with(struct test *t, struct judge *judge,
                                   const struct kernels *kernels,
                                   const struct device_settings *settings)
{
    struct random seeds = t->random;
    struct error err;
    *judge = (struct judge){.subject = {.kernels = kernels, .seed = random_next(&seeds)}};
    bool ok = device_list_open(&judge->devices, settings, &err) &&
              engine_open(&judge->devices, &judge->subject.engine, &err);
    CHECK_THAT(t, ok, "%s", err.text);
    judge->subject.device = judge->devices.devices[0];
    return ok;
}

/* The allocator keeps no cache, so that AddressSanitizer sees the bounds of each buffer. */
static inline bool judge_open(struct test *t, struct judge *judge, const struct kernels *kernels,
                              unsigned threads)
{
    struct device_settings settings = {
        .names = "cpu:0", .allocator = ALLOCATOR_DIRECT, .cpu_threads = threads};
    return judge_open_with(t, judge, kernels, &settings);
}

static inline void judge_close(struct judge *judge)
{
    engine_close(judge->subject.engine);
    device_list_close(&judge->devices);
}
