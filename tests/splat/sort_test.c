/* The CPU's sort of a tile's list, in each variant that this processor runs. */
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "splat/kernels/kernels.h"
#include "tests/support/harness.h"

enum { MOST = 40000, ROOM = 65536 + 64 };

typedef void sorter(const uint32_t *depth_bits, size_t count, uint32_t *order, void *rows);
sorter sort_by_depth_baseline, sort_by_depth_avx2, sort_by_depth_avx512;

static sorter *sorter_of(const struct kernels *variant)
{
#ifdef __x86_64__
    if (strcmp(variant->name, "baseline") != 0)
        return strcmp(variant->name, "avx2") == 0 ? sort_by_depth_avx2 : sort_by_depth_avx512;
#endif
    (void)variant;
    return sort_by_depth_baseline;
}

/* A cluster that keys cannot resolve, since a few others lie anywhere. */
static void draw_depths(struct test *t, uint32_t *depth_bits, size_t count)
{
    uint32_t spread = 1u << random_below(&t->random, 28), outliers = random_below(&t->random, 3);
    for (size_t i = 0; i < count; i++)
        depth_bits[i] = random_below(&t->random, 50) < outliers
                            ? 0x800000 + random_below(&t->random, 0x7f000000)
                            : 0x3f800000 + random_below(&t->random, spread);
}

static bool is_in_order(const uint32_t *depth_bits, const uint32_t *order, size_t count)
{
    uint64_t last = 0;
    for (size_t i = 0; i < count; i++) {
        if (order[i] >= count || ((uint64_t)depth_bits[order[i]] << 32 | order[i]) <= last)
            return false;
        last = (uint64_t)depth_bits[order[i]] << 32 | order[i];
    }
    return true;
}

TEST(pairs_come_out_by_exact_depth_and_then_by_place)
{
    static _Alignas(64) uint32_t depth_bits[ROOM], order[ROOM], rows[ROOM];
    const struct kernels *variants[MAX_CPU_VARIANTS];
    for (size_t v = 0, end = kernels_cpu_variants(variants); v < end; v++) {
        for (size_t trial = 0; trial < 400; trial++) {
            size_t count =
                trial < 270 ? trial : random_below(&t->random, trial % 10 ? MOST / 8 : MOST);
            draw_depths(t, depth_bits, count);
            memset(order, 0xff, sizeof order);
            sorter_of(variants[v])(depth_bits, count, order, rows);
            CHECK_THAT(t, is_in_order(depth_bits, order, count), "%s, with %zu pairs",
                       variants[v]->name, count);
        }
    }
}
