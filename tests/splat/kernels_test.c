/* Every check of the self-test, on every variant that this processor runs. With EMULATED_AVX512,
 * on that variant alone. GTRAIN_TEST_VERBOSE=1 prints each check's worst error. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/splat/judge.h"

enum { MAX_CASES = 64 * MAX_CPU_VARIANTS };

struct kernel_case {
    struct test test;
    char name[96];
    const struct kernels *kernels;
    size_t check;
};

static void run_case(struct test *t)
{
    const struct kernel_case *c = t->parameter;
    struct judge judge;
    if (judge_open(t, &judge, c->kernels, 2)) {
        struct selftest_verdict verdict = selftest_run(&judge.subject, c->check);
        CHECK_THAT(t, verdict.passed, "%s", verdict.message);
        CHECK(t, device_memory(judge.subject.device).used_bytes == 0);
        if (getenv("GTRAIN_TEST_VERBOSE"))
            printf("# %.3f %s: %s\n", verdict.worst, t->name, verdict.message);
    }
    judge_close(&judge);
}

static size_t list_variants(const struct kernels *variants[MAX_CPU_VARIANTS])
{
#ifdef EMULATED_AVX512
    extern const struct kernels kernels_avx512_emulated;
    variants[0] = &kernels_avx512_emulated;
    return 1;
#else
    return kernels_cpu_variants(variants);
#endif
}

__attribute__((constructor)) static void register_cases(void)
{
    static struct kernel_case cases[MAX_CASES];
    const struct kernels *variants[MAX_CPU_VARIANTS];
    size_t count = list_variants(variants) * selftest_count();
    if (count > MAX_CASES)
        abort();
    for (size_t i = 0; i < count; i++) {
        struct kernel_case *c = &cases[i];
        c->kernels = variants[i / selftest_count()];
        c->check = i % selftest_count();
        snprintf(c->name, sizeof c->name, "%s/%s", c->kernels->name, selftest_name(c->check));
        c->test = (struct test){.name = c->name, .body = run_case, .parameter = c};
        test_register(&c->test);
    }
}
