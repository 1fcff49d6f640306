/* A time limit with a thread of its own, so that it holds whatever the other threads are stuck in.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

struct grace {
    bool is_running;
    pthread_t thread;
    sem_t closed;
    double deadline;
    void (*on_over)(void *context);
    void *context;
};

/* Calls `on_over` on that thread after `seconds`, unless it is closed first. There is no limit with
 * 0, or if no thread can start. */
void grace_open(struct grace *grace, double seconds, void (*on_over)(void *context), void *context);
void grace_close(struct grace *grace); /* Accepts a zeroed one. */
