#include "grace.h"

#include <errno.h>

#include "base/clock.h"
#include "runtime/thread.h"

static void *grace_run(void *argument)
{
    struct grace *grace = argument;
    const struct timespec deadline = clock_timespec(grace->deadline);
    int rc;
    while ((rc = sem_clockwait(&grace->closed, CLOCK_MONOTONIC, &deadline)) != 0 && errno == EINTR)
        continue;
    if (rc != 0)
        grace->on_over(grace->context);
    return NULL;
}

void grace_open(struct grace *grace, double seconds, void (*on_over)(void *context), void *context)
{
    struct error ignored;
    *grace = (struct grace){
        .deadline = clock_seconds() + seconds, .on_over = on_over, .context = context};
    sem_init(&grace->closed, 0, 0);
    grace->is_running =
        seconds > 0 && thread_start(&grace->thread, "grace", grace_run, grace, &ignored);
}

void grace_close(struct grace *grace)
{
    if (!grace->is_running)
        return;
    sem_post(&grace->closed);
    pthread_join(grace->thread, NULL);
    grace->is_running = false;
}
