#include "tests/support/harness.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PRINTED_FAILURES = 10 };

static struct test *first_test;
static struct test **last_link = &first_test;

void test_register(struct test *t)
{
    *last_link = t;
    last_link = &t->next;
}

void test_fail(struct test *t, const char *file, int line, const char *format, ...)
{
    if (__atomic_fetch_add(&t->failures, 1, __ATOMIC_RELAXED) >= MAX_PRINTED_FAILURES)
        return;
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: %s: ", file, line, t->name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

const char *test_folder(struct test *t)
{
    if (!t->folder[0]) {
        snprintf(t->folder, sizeof t->folder, "/tmp/gtrain-test-XXXXXX");
        if (!mkdtemp(t->folder)) {
            perror("mkdtemp");
            abort();
        }
    }
    return t->folder;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    return remove(path);
}

static bool is_chosen(const struct test *t, int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (strstr(t->name, argv[i]))
            return true;
    return argc == 1;
}

int main(int argc, char **argv)
{
    const char *seed_text = getenv("GTRAIN_TEST_SEED");
    uint64_t seed = seed_text ? strtoull(seed_text, NULL, 10) : 1;
    int count = 0, failed = 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (struct test *t = first_test; t; t = t->next) {
        if (!is_chosen(t, argc, argv))
            continue;
        t->random = random_at(seed, 0, 0);
        t->body(t);
        if (t->folder[0])
            nftw(t->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
        count++;
        if (t->failures) {
            failed++;
            fprintf(stderr, "%s failed with GTRAIN_TEST_SEED=%" PRIu64 "\n", t->name, seed);
            printf("not ok %d - %s\n", count, t->name);
        } else if (t->skipped) {
            printf("ok %d - %s # SKIP %s\n", count, t->name, t->skipped);
        } else {
            printf("ok %d - %s\n", count, t->name);
        }
    }
    printf("1..%d\n", count);
    return failed ? 1 : 0;
}
