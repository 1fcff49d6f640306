/* Commits the fault that its argument names, to prove that sanitizer reports reach tests/run.py. */
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct contest {
    volatile int value;
    atomic_int written; /* Relaxed, so it orders nothing for the sanitizer. */
};

static void *write_value(void *argument)
{
    struct contest *contest = argument;
    contest->value++;
    atomic_store_explicit(&contest->written, 1, memory_order_relaxed);
    return NULL;
}

static void *leak(void *unused)
{
    (void)unused;
    return malloc(1);
}

int main(int argc, char **argv)
{
    const char *fault = argc > 1 ? argv[1] : "none";
    struct contest contest = {.value = 1};
    pthread_t thread;
    if (strcmp(fault, "overrun") == 0) {
        char *volatile bytes = calloc(1, 1);
        contest.value = bytes && bytes[contest.value];
        free(bytes);
    } else if (strcmp(fault, "overflow") == 0) {
        contest.value += INT_MAX;
    } else if (strcmp(fault, "leak") == 0) {
        for (int i = 0; i < 8; i++) /* A stale copy of an address may hide one. */
            if (pthread_create(&thread, NULL, leak, NULL) == 0)
                pthread_join(thread, NULL);
    } else if (strcmp(fault, "race") == 0 &&
               pthread_create(&thread, NULL, write_value, &contest) == 0) {
        while (!atomic_load_explicit(&contest.written, memory_order_relaxed))
            continue;
        contest.value++;
        pthread_join(thread, NULL);
    }
    return 0;
}
