#include "client/ctl/demo/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { MAX_THREADS = 64 };

struct loop {
    void (*task)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next;
};

static void *take_tasks(void *argument)
{
    struct loop *loop = argument;
    for (size_t index; (index = loop->next++) < loop->count;)
        loop->task(loop->context, index);
    return NULL;
}

void parallel_run(size_t count, void (*task)(void *context, size_t index), void *context)
{
    struct loop loop = {.task = task, .context = context, .count = count};
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    pthread_t threads[MAX_THREADS];
    int started = 0;
    while (started < cores - 1 && started < MAX_THREADS &&
           pthread_create(&threads[started], NULL, take_tasks, &loop) == 0)
        started++;
    take_tasks(&loop);
    while (started > 0)
        pthread_join(threads[--started], NULL);
}
