/* Judges a table of kernels on any device against the double-precision reference, and times it.
 * Ownership: it borrows the subject. Each call opens a scope and an account, and closes them.
 * Threads: any that may wait, so never an op. */
#pragma once

#include "runtime/engine.h"
#include "splat/kernels/kernels.h"

struct selftest_subject {
    struct engine *engine;
    struct device *device;
    const struct kernels *kernels;
    uint64_t seed;
    bool sync; /* Waits after each op, so that a device's error names its kernel. */
};

struct selftest_verdict {
    bool passed;
    double worst;      /* The largest error, as a share of its tolerance; 1 or less passes. */
    char message[640]; /* Where that error was, or what else went wrong. */
    uint64_t digest;   /* Of every value that was judged. Equal results give equal digests. */
};

size_t selftest_count(void);
const char *selftest_name(size_t check);
struct selftest_verdict selftest_run(const struct selftest_subject *subject, size_t check);

/* A synthetic scene, with about 4 Gaussians in 10 in view. They shrink as their number grows, so
 * that a few dozen cover each pixel, as in a trained model. */
struct selftest_load {
    size_t gaussians;
    int width, height, sh_degree;
    int steps; /* Timed; two more come first, to warm up. */
};

enum { SELFTEST_STAGES = 6 };

struct selftest_times {
    struct {
        const char *name;
        double seconds; /* For one step, with a wait after each stage. */
    } stages[SELFTEST_STAGES];
    double step_seconds; /* Their sum. */
    size_t peak_bytes;
};

MUST_CHECK bool selftest_time(const struct selftest_subject *subject,
                              const struct selftest_load *load, struct selftest_times *times,
                              struct error *err);

/* The reference's time for one step of the same scene, on one thread. */
MUST_CHECK bool selftest_time_reference(const struct selftest_load *load, uint64_t seed,
                                        double *seconds, struct error *err);
