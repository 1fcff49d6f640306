/* A test program is a list of TEST bodies linked with this harness, which prints TAP.
 * Arguments choose tests by part of their name. GTRAIN_TEST_SEED changes the seed. */
#pragma once

#include "base/error.h"
#include "base/random.h"

struct test {
    const char *name;
    void (*body)(struct test *t);
    const void *parameter; /* For a body that is registered several times. */
    struct random random;  /* Seeded; a failure prints the seed. */
    int failures;
    const char *skipped;
    char folder[64];
    struct test *next;
};

void test_register(struct test *t);
void test_fail(struct test *t, const char *file, int line, const char *format, ...) PRINTF_LIKE(4);

/* An empty folder that is removed when the test ends. */
const char *test_folder(struct test *t);

#define TEST(id)                                                                                   \
    static void id(struct test *t);                                                                \
    __attribute__((constructor)) static void register_##id(void)                                   \
    {                                                                                              \
        static struct test entry = {.name = #id, .body = (id)};                                    \
        test_register(&entry);                                                                     \
    }                                                                                              \
    static void id(struct test *t)

/* CHECK goes on after a failure and REQUIRE returns. The _THAT forms print their own message. */
#define CHECK_THAT(t, condition, ...)                                                              \
    ((condition) ? (void)0 : test_fail(t, __FILE__, __LINE__, __VA_ARGS__))
#define CHECK(t, condition) CHECK_THAT(t, condition, "%s", #condition)
#define REQUIRE_THAT(t, condition, ...)                                                            \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            test_fail(t, __FILE__, __LINE__, __VA_ARGS__);                                         \
            return;                                                                                \
        }                                                                                          \
    } while (0)
#define REQUIRE(t, condition) REQUIRE_THAT(t, condition, "%s", #condition)
#define SKIP(t, reason)                                                                            \
    do {                                                                                           \
        (t)->skipped = (reason);                                                                   \
        return;                                                                                    \
    } while (0)
