/* Lets threads meet, with a deadline, so that a broken test fails instead of hanging. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <time.h>

enum { LATCH_DEADLINE_SECONDS = 60 };

/* Start it as `{.remaining = N}`. */
struct latch {
    int remaining;
    pthread_mutex_t lock;
    pthread_cond_t opened;
};

static inline void latch_arrive(struct latch *latch)
{
    pthread_mutex_lock(&latch->lock);
    if (--latch->remaining <= 0)
        pthread_cond_broadcast(&latch->opened);
    pthread_mutex_unlock(&latch->lock);
}

/* False if the others did not all arrive in time. */
static inline bool latch_wait(struct latch *latch)
{
    struct timespec deadline = {.tv_sec = time(NULL) + LATCH_DEADLINE_SECONDS};
    pthread_mutex_lock(&latch->lock);
    while (latch->remaining > 0 &&
           pthread_cond_timedwait(&latch->opened, &latch->lock, &deadline) == 0)
        continue;
    bool opened = latch->remaining <= 0;
    pthread_mutex_unlock(&latch->lock);
    return opened;
}

static inline bool latch_meet(struct latch *latch)
{
    latch_arrive(latch);
    return latch_wait(latch);
}
