/* The CPU's results do not depend on the number of threads. */
#include <string.h>

#include "tests/splat/judge.h"

/* Between them, these cut every stage's work differently for each size of team. */
static bool is_chosen(size_t check)
{
    const char *const names[] = {"whole_step", "long_tile_lists", "loss_of_a_tall_image",
                                 "loss_33x17"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(selftest_name(check), names[i]) == 0)
            return true;
    return false;
}

static uint64_t digest_on(struct test *t, const struct kernels *kernels, unsigned threads)
{
    struct judge judge;
    uint64_t digest = 0;
    int runs = 0;
    bool ok = judge_open(t, &judge, kernels, threads);
    for (size_t check = 0; ok && check < selftest_count(); check++) {
        if (!is_chosen(check))
            continue;
        struct selftest_verdict verdict = selftest_run(&judge.subject, check);
        CHECK_THAT(t, verdict.passed, "%u threads: %s", threads, verdict.message);
        digest += verdict.digest;
        runs++;
    }
    CHECK(t, runs == 4 && device_threads(judge.subject.device) == threads);
    judge_close(&judge);
    return digest;
}

TEST(a_step_gives_the_same_bits_on_1_to_64_threads)
{
    const struct kernels *variants[MAX_CPU_VARIANTS];
    const unsigned teams[] = {2, 3, 7, 64};
    size_t count = kernels_cpu_variants(variants);
    for (size_t v = 0; v < count; v++) {
        uint64_t alone = digest_on(t, variants[v], 1);
        for (size_t i = 0; i < COUNT_OF(teams); i++)
            CHECK_THAT(t, digest_on(t, variants[v], teams[i]) == alone, "%s differs on %u threads",
                       variants[v]->name, teams[i]);
        t->random.state++;
        CHECK(t,
              v > 0 || digest_on(t, variants[v], 1) != alone); /* Another scene, another digest. */
    }
}
