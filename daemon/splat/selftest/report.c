#include "splat/selftest/report.h"

#include <math.h>
#include <stdio.h>

#include "splat/selftest/selftest.h"

enum { CPU_SCALE_DIVISOR = 10 }; /* Keeps a CPU's timings to seconds. */

static const struct selftest_load full_loads[] = {
    {.gaussians = 1000000, .width = 1600, .height = 1060, .sh_degree = 3, .steps = 20},
    {.gaussians = 3000000, .width = 1600, .height = 1060, .sh_degree = 3, .steps = 20},
};

static size_t run_checks(const struct selftest_subject *subject)
{
    size_t failures = 0;
    for (size_t check = 0; check < selftest_count(); check++) {
        struct selftest_verdict verdict = selftest_run(subject, check);
        if (verdict.passed)
            printf("  ok      %s (%.0f%% of its tolerance)\n", selftest_name(check),
                   100 * verdict.worst);
        else
            printf("  FAILED  %s: %s\n", selftest_name(check), verdict.message);
        failures += !verdict.passed;
        struct error cause;
        if (!device_check(subject->device, &cause)) {
            printf("  The device has failed, so the other checks cannot run.\n");
            return MAX(failures, 1);
        }
    }
    return failures;
}

/* A scene that does not fit is no fault of the device's. */
static bool run_timing(const struct selftest_subject *subject, struct selftest_load load,
                       double scale)
{
    load.gaussians = (size_t)lround((double)load.gaussians * scale);
    load.width = (int)lround(load.width * sqrt(scale));
    load.height = (int)lround(load.height * sqrt(scale));
    load.steps = (int)ceil(load.steps * scale);
    printf("  %zu Gaussians at %dx%d", load.gaussians, load.width, load.height);
    struct selftest_times times;
    struct error err;
    if (!selftest_time(subject, &load, &times, &err)) {
        printf(": %s: %s\n", err.code == ERR_MEMORY ? "not timed" : "FAILED", err.text);
        return err.code == ERR_MEMORY;
    }
    printf(", in %.0f MiB, with a wait after each stage:\n", (double)times.peak_bytes / (1 << 20));
    for (int stage = 0; stage < SELFTEST_STAGES; stage++)
        printf("    %-16s%10.3f ms\n", times.stages[stage].name, 1e3 * times.stages[stage].seconds);
    printf("    %-16s%10.3f ms\n", "sum", 1e3 * times.step_seconds);
    return true;
}

static size_t test_device(struct engine *engine, struct device *device, int scale_percent)
{
    struct selftest_subject subject = {.engine = engine, .device = device, .seed = 1, .sync = true};
    struct error err;
    printf("%s\n", device_describe(device).text);
    if (!kernels_choose(device, &subject.kernels, &err)) {
        printf("  FAILED  %s\n", err.text);
        return 1;
    }
    size_t failures = run_checks(&subject);
    subject.sync = false;
    double scale =
        scale_percent / 100.0 / (device_type(device) == DEVICE_CPU ? CPU_SCALE_DIVISOR : 1);
    for (size_t i = 0; scale_percent && !failures && i < COUNT_OF(full_loads); i++)
        failures += !run_timing(&subject, full_loads[i], scale);
    device_trim(device);
    return failures;
}

bool selftest_report(const struct device_settings *settings, int scale_percent, struct error *err)
{
    struct device_list list;
    struct engine *engine;
    setvbuf(stdout, NULL, _IOLBF, 0); /* If a driver hangs, the log shows where. */
    if (!device_list_open(&list, settings, err))
        return false;
    if (!engine_open(&list, &engine, err)) {
        device_list_close(&list);
        return false;
    }
    if (list.passed_over.code != ERR_NONE)
        printf("%s%s\n", list.surprising ? "FAILED  " : "", list.passed_over.text);
    size_t failures = list.surprising;
    for (size_t i = 0; i < list.count; i++)
        failures += test_device(engine, list.devices[i], scale_percent);
    engine_close(engine);
    device_list_close(&list);
    if (failures)
        return error_set(err, ERR_DEVICE, "the self-test had %zu failure%s", failures,
                         failures == 1 ? "" : "s");
    printf("The self-test passed.\n");
    return true;
}
