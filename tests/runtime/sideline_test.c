#include <string.h>

#include "runtime/sideline.h"
#include "tests/runtime/latch.h"
#include "tests/support/harness.h"

static bool meet(void *latch, struct error *err)
{
    return latch_meet(latch) || error_set(err, ERR_IO, "nobody came");
}

static bool count_and_fail(void *runs, struct error *err)
{
    ++*(int *)runs;
    return error_set(err, ERR_IO, "the sideline's");
}

TEST(a_sideline_runs_while_its_caller_works)
{
    struct latch both = {.remaining = 2};
    struct sideline sideline;
    struct error err;
    sideline_start(&sideline, "test", meet, &both);
    CHECK(t, sideline_finish(&sideline, latch_meet(&both), &err));
    CHECK(t, sideline_finish(&(struct sideline){0}, true, &err));
}

TEST(the_callers_error_comes_before_the_sidelines)
{
    for (int ok = 0; ok < 2; ok++) {
        int runs = 0;
        struct sideline sideline;
        struct error err = {.code = ERR_MEMORY, .text = "the caller's"};
        sideline_start(&sideline, "test", count_and_fail, &runs);
        CHECK(t, !sideline_finish(&sideline, ok, &err) && runs == 1);
        CHECK(t, strcmp(err.text, ok ? "the sideline's" : "the caller's") == 0);
    }
}

TEST(with_no_thread_the_caller_does_it_unless_it_has_failed)
{
    for (int ok = 0; ok < 2; ok++) {
        int runs = 0;
        struct sideline sideline = {.work = count_and_fail, .context = &runs};
        struct error err;
        CHECK(t, !sideline_finish(&sideline, ok, &err) && runs == ok);
    }
}
