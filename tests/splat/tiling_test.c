/* The CPU's choice of tiles, as the count of pairs shows it. */
#include "splat/selftest/trial.h"
#include "tests/splat/judge.h"

/* On an image that is one tile of the greatest height in AVX-512's kernels. */
static double pairs_for_each(struct test *t, const struct kernels *kernels, size_t count,
                             float radius_px)
{
    struct judge judge;
    struct rig rig;
    struct trial trial;
    double pairs = 0;
    if (judge_open(t, &judge, kernels, 1)) {
        rig_open(&rig, &judge.subject);
        trial_open(&trial, &rig,
                   &(struct recipe){.width = 8,
                                    .height = 32,
                                    .count = count,
                                    .sigma_px = {radius_px / 2, radius_px / 1.9},
                                    .thinness = {1, 1.01},
                                    .opacity = {0.03, 0.031},
                                    .outside = {0, 0.9}});
        trial_project(&trial);
        trial_blend(&trial);
        CHECK_THAT(t, !rig.stopped, "%s", rig.error.text);
        pairs = rig.stopped ? 0 : (double)kernels->work_done(rig.workspace).pairs;
        rig_close(&rig);
    }
    judge_close(&judge);
    return pairs / (double)count;
}

TEST(tiles_get_lower_for_a_crowd_unless_it_is_of_large_records)
{
    const struct kernels *variants[MAX_CPU_VARIANTS];
    enum { FEW = 500, CROWD = 4000 };
    size_t end = kernels_cpu_variants(variants) - 1;
    if (!end)
        SKIP(t, "the baseline's tiles are at their lowest already");
    for (size_t v = 0; v < end; v++) {
        const struct kernels *k = variants[v];
        CHECK(t, pairs_for_each(t, k, CROWD, 2) > pairs_for_each(t, k, FEW, 2) + 0.1);
        CHECK(t, pairs_for_each(t, k, CROWD, 40) == pairs_for_each(t, k, FEW, 40));
    }
}
