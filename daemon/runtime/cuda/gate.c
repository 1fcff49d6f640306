#include "runtime/cuda/gate.h"

#include <stdlib.h>

#include "base/clock.h"

struct gate *gate_open(void)
{
    struct gate *gate = calloc(1, sizeof *gate);
    if (!gate)
        return NULL;
    pthread_mutex_init(&gate->lock, NULL);
    pthread_cond_init(&gate->changed, NULL);
    list_init(&gate->waiting);
    return gate_share(gate);
}

struct gate *gate_share(struct gate *gate)
{
    gate->owners++;
    return gate;
}

void gate_close(struct gate *gate)
{
    if (!gate || --gate->owners)
        return;
    pthread_cond_destroy(&gate->changed);
    pthread_mutex_destroy(&gate->lock);
    free(gate);
}

static bool admits(const struct gate *gate, const struct link *caller, enum gate_purpose purpose)
{
    return gate->waiting.next == caller &&
           (!gate->inside || (gate->purpose == purpose && purpose != GATE_ALONE));
}

bool gate_enter(struct gate *gate, enum gate_purpose purpose, double timeout_seconds)
{
    const struct timespec deadline = clock_timespec(clock_seconds() + timeout_seconds);
    struct link caller;
    pthread_mutex_lock(&gate->lock);
    list_append(&gate->waiting, &caller);
    while (!admits(gate, &caller, purpose) &&
           pthread_cond_clockwait(&gate->changed, &gate->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    bool admitted = admits(gate, &caller, purpose);
    if (admitted) {
        gate->purpose = purpose;
        gate->inside++;
    }
    list_remove(&caller);
    pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->lock);
    return admitted;
}

void gate_leave(struct gate *gate)
{
    pthread_mutex_lock(&gate->lock);
    if (--gate->inside == 0)
        pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->lock);
}
