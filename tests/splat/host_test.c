/* Neighbours, selection, Morton order and the schedule. */
#include <stdlib.h>

#include "splat/neighbours.h"
#include "splat/ranking.h"
#include "splat/schedule.h"
#include "tests/support/harness.h"

enum { MAX_POINTS = 600 };
enum cloud { SCATTERED, ON_A_GRID, ON_A_LINE, IN_ONE_PLACE, WITH_OUTLIERS, CLOUDS };

static void draw_cloud(struct random *r, enum cloud cloud, size_t count, float (*points)[3])
{
    for (size_t i = 0; i < 3 * count; i++) {
        double value = cloud == ON_A_GRID ? random_below(r, 5) : random_normal(r);
        if (cloud == IN_ONE_PLACE || (cloud == ON_A_LINE && i % 3 != 1))
            value = 0.25;
        points[i / 3][i % 3] = (float)(cloud == WITH_OUTLIERS && i % 50 == 0 ? 1e9 * value : value);
    }
}

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static double spacing_by_brute_force(float (*points)[3], size_t count, size_t i)
{
    float squares[MAX_POINTS] = {0};
    for (size_t other = 0; other < count; other++)
        for (int j = 0; j < 3; j++)
            squares[other] += (points[other][j] - points[i][j]) * (points[other][j] - points[i][j]);
    qsort(squares, count, sizeof *squares, compare_floats);
    return count < 4 ? INFINITY : sqrt(((double)squares[1] + squares[2] + squares[3]) / 3);
}

TEST(spacing_matches_brute_force_with_duplicates_and_outliers)
{
    const size_t counts[] = {0, 1, 3, 4, 16, 17, 33, 129, 400};
    for (size_t n = 0; n < COUNT_OF(counts) * CLOUDS; n++) {
        size_t count = counts[n / CLOUDS];
        float points[MAX_POINTS][3], spacing[MAX_POINTS];
        struct error err;
        draw_cloud(&t->random, n % CLOUDS, count, points);
        REQUIRE(t, neighbour_spacing((const float(*)[3])points, count, spacing, &err));
        for (size_t i = 0; i < count; i++) {
            double want = spacing_by_brute_force(points, count, i);
            CHECK_THAT(t, spacing[i] == want || fabs(spacing[i] / want - 1) < 1e-6,
                       "cloud %zu of %zu: point %zu has %g for %g", n % CLOUDS, count, i,
                       spacing[i], want);
        }
    }
}

TEST(nth_smallest_agrees_with_a_sort_and_loses_no_value)
{
    for (int round = 0; round < 500; round++) {
        size_t count = 1 + random_below(&t->random, 60);
        size_t n = random_below(&t->random, (uint32_t)count);
        float values[60], sorted[60];
        for (size_t i = 0; i < count; i++) {
            float value = (float)random_below(&t->random, 1 + round % 40);
            values[i] = sorted[i] = value == 7 ? INFINITY : value;
        }
        qsort(sorted, count, sizeof *sorted, compare_floats);
        CHECK(t, nth_smallest(values, count, n) == sorted[n]);
        qsort(values, count, sizeof *values, compare_floats);
        for (size_t i = 0; i < count; i++)
            CHECK(t, values[i] == sorted[i]);
    }
}

TEST(morton_order_lists_each_point_once_even_if_it_is_not_finite)
{
    for (enum cloud cloud = 0; cloud < CLOUDS; cloud++) {
        float points[MAX_POINTS][3];
        uint32_t order[MAX_POINTS];
        bool seen[MAX_POINTS] = {false};
        struct error err;
        draw_cloud(&t->random, cloud, MAX_POINTS, points);
        points[3][0] = NAN, points[4][1] = INFINITY, points[5][2] = -3e38f;
        REQUIRE(t, morton_order(NULL, (const float(*)[3])points, MAX_POINTS, order, &err));
        for (size_t i = 0; i < MAX_POINTS; i++) {
            REQUIRE(t, order[i] < MAX_POINTS && !seen[order[i]]);
            seen[order[i]] = true;
        }
    }
}

TEST(morton_order_finishes_each_octant_before_the_next_and_keeps_neighbours_near)
{
    float points[MAX_POINTS][3];
    uint32_t order[MAX_POINTS];
    struct error err;
    for (int i = 0; i < 3 * MAX_POINTS; i++) /* Clear of the planes between the octants. */
        points[i / 3][i % 3] =
            (float)random_between(&t->random, 0.05, 4) * (random_below(&t->random, 2) ? 1 : -1);
    points[0][0] = 1e7f; /* It must not flatten the rest. */
    REQUIRE(t, morton_order(NULL, (const float(*)[3])points, MAX_POINTS, order, &err));
    int crossings = 0, near = 0;
    for (size_t i = 1; i < MAX_POINTS; i++) {
        const float *a = points[order[i - 1]], *b = points[order[i]];
        crossings += a[0] * b[0] < 0 || a[1] * b[1] < 0 || a[2] * b[2] < 0;
        near += hypotf(hypotf(a[0] - b[0], a[1] - b[1]), a[2] - b[2]) < 1.5f;
    }
    CHECK(t, crossings == 7);
    CHECK_THAT(t, near > MAX_POINTS / 2, "%d are near", near); /* By chance, one in eight. */
}

/* Steps take `seconds` each, and `later_seconds` from step 100 on. Returns the time at the end. */
static double run_to_the_end(struct test *t, struct schedule *s, double now, double seconds,
                             double later_seconds)
{
    while (!schedule_is_over(s) && s->step < 1000000) {
        double before = s->progress;
        now += s->step < 100 ? seconds : later_seconds;
        schedule_advance(s, now);
        CHECK(t, s->previous_progress == before && s->progress >= before && s->progress <= 1);
        CHECK(t, schedule_is_over(s) == (s->progress == 1));
    }
    CHECK(t, s->steps == s->step);
    return now;
}

TEST(a_schedule_of_steps_ignores_the_clock)
{
    const int64_t counts[] = {1, 3, 49, 30000};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        struct schedule s = schedule_by_steps(counts[i]);
        run_to_the_end(t, &s, 0, NAN, 1e9);
        CHECK(t, s.step == counts[i] && !schedule_is_timed(&s));
    }
}

TEST(a_timed_schedule_ends_at_its_deadline_whatever_was_expected)
{
    const int64_t expected[] = {1, 500, 1000000};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        struct schedule s = schedule_by_time(1000, 1060, 0, expected[i]);
        double end = run_to_the_end(t, &s, 1000, 0.001, 0.05);
        CHECK_THAT(t, end >= 1060 && end < 1060.051, "it ended at %g", end);
    }
}

TEST(a_timed_schedule_learns_its_length_from_the_pace)
{
    struct schedule s = schedule_by_time(5, 105, 0, 77777);
    for (int step = 1; step <= 100; step++)
        schedule_advance(&s, 5 + 0.125 * step);
    CHECK(t, s.steps == 800 && s.progress == 0.125);
    schedule_advance(&s, 6); /* The time to leave for closing can shrink. */
    CHECK(t, s.progress == 0.125);
}

TEST(with_steps_and_a_deadline_the_first_to_come_ends_the_run)
{
    struct schedule s = schedule_by_time(10, 70, 200, 5);
    CHECK(t, run_to_the_end(t, &s, 10, 0.01, 0.01) < 13 && s.step == 200);
    s = schedule_by_time(10, 70, 200, 5);
    CHECK(t, run_to_the_end(t, &s, 10, 1, 1) == 70 && s.step == 60);
}

TEST(a_deadline_that_has_passed_leaves_one_step)
{
    struct schedule s = schedule_by_time(10, 9, 0, 500);
    run_to_the_end(t, &s, 10, 0.01, 0.01);
    CHECK(t, s.step == 1);
}
