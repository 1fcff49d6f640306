/* The host's loops, on enough Gaussians to be spread over threads. */
#include <stdatomic.h>
#include <stdlib.h>

#include "runtime/spread.h"
#include "splat/frame.h"
#include "splat/neighbours.h"
#include "splat/ranking.h"
#include "splat/strategy/census.h"
#include "tests/runtime/latch.h"
#include "tests/support/harness.h"

enum { COUNT = 9 * SPREAD_RANGE + 321, SLOTS = ROUND_UP(COUNT, BLOCK_GAUSSIANS) };

static float points[COUNT][3], values[COUNT], geometry[SLOTS * GEOMETRY_FIELDS];

static void draw_points(struct random *random)
{
    for (size_t i = 0; i < COUNT; i++)
        for (int j = 0; j < 3; j++)
            points[i][j] = (float)random_normal(random);
}

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

enum { THREADS = 3 };

struct meeting {
    struct latch all;
    atomic_uint newcomers, let_down;
};

static void meet_the_others(void *context, size_t first, size_t end)
{
    (void)first, (void)end;
    static _Thread_local bool known;
    struct meeting *m = context;
    m->newcomers += !known;
    known = true;
    m->let_down += !latch_meet(&m->all);
}

TEST(loops_on_a_team_use_its_threads_and_start_none)
{
    struct team *team;
    struct error err;
    REQUIRE(t, team_open(THREADS, &team, &err));
    for (int loop = 0; loop < 2; loop++) {
        struct meeting m = {.all.remaining = THREADS};
        spread_on(team, (size_t)THREADS * SPREAD_RANGE, meet_the_others, &m);
        CHECK(t, m.let_down == 0 && m.newcomers == (loop ? 0 : THREADS));
    }
    team_close(team);
}

TEST(spacing_matches_brute_force)
{
    static float spacing[COUNT];
    struct error err;
    draw_points(&t->random);
    REQUIRE(t, neighbour_spacing((const float(*)[3])points, COUNT, spacing, &err));
    for (size_t i = 0; i < COUNT; i += COUNT / 20) {
        for (size_t other = 0; other < COUNT; other++) {
            values[other] = 0;
            for (int j = 0; j < 3; j++)
                values[other] += powf(points[other][j] - points[i][j], 2);
        }
        float sum = 0;
        for (size_t n = 1; n <= 3; n++)
            sum += nth_smallest(values, COUNT, n);
        CHECK(t, fabsf(spacing[i] / sqrtf(sum / 3) - 1) < 1e-5f);
    }
}

TEST(morton_order_is_that_of_each_pair_alone)
{
    static uint32_t order[COUNT];
    struct error err;
    draw_points(&t->random);
    REQUIRE(t, morton_order(NULL, (const float(*)[3])points, COUNT, order, &err));
    uint64_t sum = 0;
    for (size_t i = 0; i < COUNT; i++)
        sum += order[i];
    CHECK(t, sum == (uint64_t)COUNT * (COUNT - 1) / 2);
    for (size_t i = 0; i + 1 < COUNT; i += 97) {
        float pair[2][3];
        uint32_t pair_order[2];
        memcpy(pair[0], points[order[i]], sizeof *pair);
        memcpy(pair[1], points[order[i + 1]], sizeof *pair);
        REQUIRE(t, morton_order(NULL, (const float(*)[3])pair, 2, pair_order, &err));
        CHECK(t, pair_order[0] == 0);
    }
}

TEST(nth_largest_positive_agrees_with_a_sort)
{
    static float sorted[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        sorted[i] = values[i] = i % 7 ? (float)pow(random_normal(&t->random), 9) : (float)(i % 3);
    qsort(sorted, COUNT, sizeof *sorted, compare_floats);
    for (size_t n = 0; n < COUNT; n += 1 + n / 2)
        CHECK(t, nth_largest_positive(NULL, values, COUNT, n) == fmaxf(sorted[COUNT - 1 - n], 0));
    CHECK(t, nth_largest_positive(NULL, values, COUNT, COUNT) == 0);
}

static void multiply(struct census *c, size_t gaussian, const void *context)
{
    for (int copy = 0; copy <= (int)c->scores[gaussian]; copy++)
        census_derive(c, gaussian, context, false);
}

TEST(successors_are_listed_in_order_and_without_gaps)
{
    static uint32_t sources[2 * COUNT];
    static float positions[2 * COUNT][3];
    static struct geometry_edit edits[2 * COUNT];
    struct census_range ranges[DIV_UP(COUNT, SPREAD_RANGE)];
    struct census c = {.count = COUNT,
                       .geometry = geometry,
                       .scores = values,
                       .capacity = COUNT_OF(sources),
                       .sources = sources,
                       .positions = positions,
                       .edits = edits,
                       .ranges = ranges};
    for (size_t i = 0; i < COUNT; i++)
        values[i] = (float)random_below(&t->random, 4) - 1;
    census_list_by_scores(&c, multiply, &(struct geometry){0});
    size_t listed = 0, edited = 0;
    for (size_t i = 0; i < COUNT; i++) {
        for (int n = 0; n <= (int)values[i]; n++, listed++) {
            REQUIRE(t, sources[listed] == i);
            REQUIRE(t, values[i] == 0 || edits[edited++].gaussian == listed);
        }
    }
    CHECK(t, c.next_count == listed && c.edit_count == edited);
}

TEST(a_cloud_holds_the_gaussians_that_show_in_order)
{
    static float colour[SLOTS * 3];
    for (size_t i = 0; i < COUNT; i++) {
        geometry[field_index(GEOMETRY_FIELDS, FIELD_POSITION, i)] = (float)i;
        geometry[field_index(GEOMETRY_FIELDS, FIELD_ROTATION, i)] = 1;
        geometry[field_index(GEOMETRY_FIELDS, FIELD_OPACITY_LOGIT, i)] = i % 3 ? -9.0f : 0.0f;
    }
    struct model_arrays host = {.arrays = {[ARRAY_GEOMETRY] = geometry, [ARRAY_COLOUR] = colour},
                                .count = COUNT,
                                .colour_fields = 3};
    struct cloud cloud;
    struct error err;
    REQUIRE(t, cloud_of_model(&host, &(struct file_frame){.scale = 1}, &cloud, &err));
    size_t in_place = 0;
    for (size_t i = 0; i < cloud.count; i++)
        in_place += cloud_row(&cloud, i)[0] == 3.0f * (float)i;
    CHECK(t, cloud.count == DIV_UP(COUNT, 3) && in_place == cloud.count);
    cloud_free(&cloud);
}
