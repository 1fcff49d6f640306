#include <string.h>

#include "runtime/errand.h"
#include "tests/runtime/latch.h"
#include "tests/support/harness.h"

static bool meet(void *latch, struct error *err)
{
    return latch_meet(latch) || error_set(err, ERR_IO, "nobody came");
}

static bool count_and_fail(void *runs, struct error *err)
{
    ++*(int *)runs;
    return error_set(err, ERR_IO, "the errand's");
}

TEST(an_errand_runs_while_its_caller_works)
{
    struct latch both = {.remaining = 2};
    struct errand errand;
    struct error err;
    errand_start(&errand, "test", meet, &both);
    CHECK(t, errand_finish(&errand, latch_meet(&both), &err));
    CHECK(t, errand_finish(&(struct errand){0}, true, &err));
}

TEST(the_callers_error_comes_before_the_errands)
{
    for (int ok = 0; ok < 2; ok++) {
        int runs = 0;
        struct errand errand;
        struct error err = {.code = ERR_MEMORY, .text = "the caller's"};
        errand_start(&errand, "test", count_and_fail, &runs);
        CHECK(t, !errand_finish(&errand, ok, &err) && runs == 1);
        CHECK(t, strcmp(err.text, ok ? "the errand's" : "the caller's") == 0);
    }
}

TEST(with_no_thread_the_caller_does_it_unless_it_has_failed)
{
    for (int ok = 0; ok < 2; ok++) {
        int runs = 0;
        struct errand errand = {.work = count_and_fail, .context = &runs};
        struct error err;
        CHECK(t, !errand_finish(&errand, ok, &err) && runs == ok);
    }
}
