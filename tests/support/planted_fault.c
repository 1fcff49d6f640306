/* Commits the fault that its argument names, to prove that sanitizer reports reach tests/run.py.
 * "reuse" only looks like one. */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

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

static void *open_when_told(void *told)
{
    while (!atomic_load_explicit((atomic_int *)told, memory_order_relaxed))
        continue;
    open("/dev/null", O_RDONLY | O_CLOEXEC);
    return NULL;
}

/* Another thread is given the number of a descriptor that libuv has closed. */
static int reuse_descriptor(void)
{
    atomic_int closed = 0;
    pthread_t thread;
    uv_loop_t loop;
    if (pthread_create(&thread, NULL, open_when_told, &closed) != 0 || uv_loop_init(&loop) != 0)
        return 1;
    int fd = uv_backend_fd(&loop);
    uv_loop_close(&loop);
    atomic_store_explicit(&closed, 1, memory_order_relaxed);
    pthread_join(thread, NULL);
    return fcntl(fd, F_GETFD) < 0;
}

int main(int argc, char **argv)
{
    const char *fault = argc > 1 ? argv[1] : "none";
    struct contest contest = {.value = 1};
    pthread_t thread;
    if (strcmp(fault, "reuse") == 0)
        return reuse_descriptor();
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
