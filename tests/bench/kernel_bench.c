/* Times each CPU variant on one thread, beside the reference, and runs the self-test on it.
 * Usage: kernel_bench [GAUSSIANS WIDTHxHEIGHT] */
#include <stdio.h>

#include "splat/selftest/selftest.h"

enum { SEED = 1, MAX_SIDE = 8192, MAX_GAUSSIANS = 10000000 };

static bool parse_load(int argc, char **argv, struct selftest_load *load)
{
    *load = (struct selftest_load){50000, 480, 320, .sh_degree = 2, .steps = 10};
    char extra;
    return argc == 1 || (argc == 3 && sscanf(argv[1], "%9zu%c", &load->gaussians, &extra) == 1 &&
                         sscanf(argv[2], "%5dx%5d%c", &load->width, &load->height, &extra) == 2 &&
                         load->gaussians <= MAX_GAUSSIANS && MIN(load->width, load->height) > 0 &&
                         MAX(load->width, load->height) <= MAX_SIDE);
}

/* Returns whether every check passed. */
static bool print_worst_error(const struct selftest_subject *subject)
{
    struct selftest_verdict worst = {.passed = true};
    size_t worst_check = 0, passed = 0;
    for (size_t check = 0; check < selftest_count(); check++) {
        struct selftest_verdict verdict = selftest_run(subject, check);
        passed += verdict.passed;
        if (verdict.worst > worst.worst) {
            worst = verdict;
            worst_check = check;
        }
    }
    printf("%-9s %zu of %zu checks pass; the worst error is %.2f of its tolerance, in %s\n",
           subject->kernels->name, passed, selftest_count(), worst.worst,
           selftest_name(worst_check));
    if (!worst.passed)
        printf("          %s\n", worst.message);
    return worst.passed;
}

static void print_times(const char *name, const struct selftest_times *times, bool with_heading,
                        double reference_seconds)
{
    if (with_heading) {
        printf("%-9s", "");
        for (int s = 0; s < SELFTEST_STAGES; s++)
            printf("  %7s", times->stages[s].name);
        printf("  %8s  speed-up\n", "step");
    }
    printf("%-9s", name);
    for (int s = 0; s < SELFTEST_STAGES; s++)
        printf("%*.2f", snprintf(NULL, 0, "  %7s", times->stages[s].name),
               1e3 * times->stages[s].seconds);
    printf("  %8.2f  %7.0fx\n", 1e3 * times->step_seconds, reference_seconds / times->step_seconds);
}

static bool measure(struct selftest_subject subject, const struct selftest_load *load,
                    struct error *err)
{
    const struct kernels *variants[MAX_CPU_VARIANTS];
    size_t count = kernels_cpu_variants(variants);
    double reference_seconds;
    if (!selftest_time_reference(load, SEED, &reference_seconds, err))
        return false;
    printf("Milliseconds a step on one thread of %s,\nfor %zu Gaussians of SH degree %d at %dx%d. "
           "The double-precision reference takes %.0f.\n",
           device_model(subject.device), load->gaussians, load->sh_degree, load->width,
           load->height, 1e3 * reference_seconds);
    for (size_t v = 0; v < count; v++) {
        struct selftest_times times;
        subject.kernels = variants[v];
        if (!selftest_time(&subject, load, &times, err))
            return false;
        print_times(variants[v]->name, &times, v == 0, reference_seconds);
    }
    putchar('\n');
    bool passed = true;
    for (size_t v = 0; v < count; v++) {
        subject.kernels = variants[v];
        passed &= print_worst_error(&subject);
    }
    return passed || error_set(err, ERR_DEVICE, "a variant does not match the reference");
}

int main(int argc, char **argv)
{
    struct selftest_load load;
    if (!parse_load(argc, argv, &load)) {
        fprintf(stderr, "Usage: kernel_bench [GAUSSIANS WIDTHxHEIGHT]\n");
        return 2;
    }
    struct device_settings settings = {.names = "cpu:0", .cpu_threads = 1};
    struct device_list devices = {0};
    struct selftest_subject subject = {.seed = SEED};
    struct error err;
    bool ok =
        device_list_open(&devices, &settings, &err) && engine_open(&devices, &subject.engine, &err);
    subject.device = devices.devices[0];
    ok = ok && measure(subject, &load, &err);
    if (!ok)
        fprintf(stderr, "kernel_bench: %s\n", err.text);
    engine_close(subject.engine);
    device_list_close(&devices);
    return ok ? 0 : 1;
}
