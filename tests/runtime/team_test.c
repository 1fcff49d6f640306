#include <float.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "runtime/bulk.h"
#include "runtime/team.h"
#include "tests/runtime/latch.h"
#include "tests/support/harness.h"

enum { MAX_TASKS = 100, MAX_THREADS = 9 };

/* Not atomic, so that ThreadSanitizer judges the team's ordering. */
struct tally {
    struct test *t;
    const struct team *team;
    size_t count;
    unsigned size;
    int runs[MAX_TASKS];
    size_t own_tasks_of[MAX_THREADS];
};

static void count_task(void *context, size_t task, unsigned thread)
{
    struct tally *tally = context;
    REQUIRE(tally->t, thread < tally->size && task < MAX_TASKS);
    size_t first = team_slice_start(tally->team, tally->count, thread);
    if (task >= first && task < team_slice_start(tally->team, tally->count, thread + 1))
        CHECK(tally->t, task == first + tally->own_tasks_of[thread]++);
    tally->runs[task]++;
}

TEST(every_task_runs_once_and_a_threads_own_in_order_at_any_team_size)
{
    const unsigned sizes[] = {1, 2, 3, MAX_THREADS};
    for (size_t s = 0; s < COUNT_OF(sizes); s++) {
        struct team *team;
        struct error err;
        REQUIRE(t, team_open(sizes[s], &team, &err));
        CHECK(t, team_size(team) == sizes[s]);
        for (int round = 0; round < 2000; round++) {
            size_t count = random_below(&t->random, round % 2 ? MAX_TASKS + 1 : 4);
            struct tally tally = {.t = t, .team = team, .count = count, .size = sizes[s]};
            team_run(team, count, count_task, &tally);
            for (size_t i = 0; i < MAX_TASKS; i++)
                CHECK(t, tally.runs[i] == (i < count));
        }
        team_close(team);
    }
}

struct meeting {
    struct latch everyone;
    atomic_uint met_threads, flushing_threads; /* A bit for each. */
};

static bool flushes_denormals(void)
{
    volatile float smallest = FLT_MIN, denormal = FLT_TRUE_MIN;
    volatile float halved = smallest / 2, scaled = denormal * 0x1p100f;
    return halved == 0 && scaled == 0;
}

static void meet_task(void *context, size_t task, unsigned thread)
{
    (void)task;
    struct meeting *meeting = context;
    if (latch_meet(&meeting->everyone))
        meeting->met_threads |= 1u << thread;
    if (flushes_denormals())
        meeting->flushing_threads |= 1u << thread;
}

TEST(all_threads_work_at_once_and_flush_denormals_only_meanwhile)
{
    for (unsigned size = 1; size <= 5; size++) {
        struct team *team;
        struct error err;
        REQUIRE(t, team_open(size, &team, &err));
        for (int round = 0; round < 50 && !t->failures; round++) {
            struct meeting meeting = {.everyone = {.remaining = (int)size}};
            team_run(team, size, meet_task, &meeting);
            CHECK(t, meeting.met_threads == (1u << size) - 1);
            CHECK(t, meeting.flushing_threads == (1u << size) - 1);
            CHECK(t, !flushes_denormals());
        }
        team_close(team);
    }
}

struct rows {
    struct team *team;
    unsigned char from[4][300000], to[4][300000];
};

static void copy_row(void *context, size_t row, unsigned thread)
{
    (void)thread;
    struct rows *r = context;
    bulk_copy(r->team, r->to[row], r->from[row], sizeof r->to[row]);
}

TEST(a_task_may_copy_in_bulk_with_its_own_team)
{
    static struct rows r;
    struct error err;
    REQUIRE(t, team_open(3, &r.team, &err));
    for (size_t i = 0; i < sizeof r.from; i++)
        ((unsigned char *)r.from)[i] = (unsigned char)random_below(&t->random, 256);
    for (int round = 0; round < 20; round++) {
        bulk_zero(r.team, r.to, sizeof r.to);
        CHECK(t, r.to[0][0] == 0 && memcmp(r.to, &r.to[0][1], sizeof r.to - 1) == 0);
        team_run(r.team, COUNT_OF(r.to), copy_row, &r);
        CHECK(t, memcmp(r.to, r.from, sizeof r.to) == 0);
    }
    team_close(r.team);
}

struct visit {
    struct team *team;
    bool helped[2];
    unsigned thread_of[2];
    bool flushed;
};

static void *help_twice(void *context)
{
    struct visit *v = context;
    for (size_t i = 0; i < COUNT_OF(v->helped); i++)
        v->helped[i] = team_help(v->team);
    return NULL;
}

/* The first task lasts until an outsider has tried. */
static void host_task(void *context, size_t task, unsigned thread)
{
    struct visit *v = context;
    pthread_t outsider;
    v->thread_of[task] = thread;
    if (task == 1)
        v->flushed = flushes_denormals();
    else if (pthread_create(&outsider, NULL, help_twice, v) == 0)
        pthread_join(outsider, NULL);
}

TEST(a_guest_takes_tasks_only_of_a_run_that_allows_it)
{
    struct visit v = {0};
    struct error err;
    REQUIRE(t, team_open(1, &v.team, &err));
    team_run_with_guest(v.team, 2, host_task, &v);
    CHECK(t, v.helped[0] && !v.helped[1] && v.flushed);
    CHECK(t, v.thread_of[0] == 0 && v.thread_of[1] == 1 && team_seats(v.team) == 2);
    team_run(v.team, 2, host_task, &v);
    CHECK(t, !v.helped[0] && v.thread_of[1] == 0 && !team_help(v.team));
    team_close(v.team);
}
