/* A queue of tiny jobs on real devices, for the C tests of the queue and the listener. */
#pragma once

#include <semaphore.h>

#include "jobs/queue.h"
#include "tests/support/harness.h"

struct queue_rig {
    struct device_list devices;
    struct engine *engine;
    struct store store;
    struct queue *queue;
    sem_t news;
};

/* Aborts if it cannot. The state folder is the test's own. */
void queue_rig_open(struct test *t, struct queue_rig *rig, const char *device_names);
void queue_rig_open_for(struct test *t, struct queue_rig *rig, const char *device_names,
                        const struct job_kind *const *kinds);
void queue_rig_close(struct queue_rig *rig);

/* A job of `owner`, with options as JSON; NULL if it is refused. The queue frees it as it closes.
 */
struct job *queue_rig_submit(struct queue_rig *rig, uid_t owner, int priority, const char *format,
                             ...) PRINTF_LIKE(4);

/* Whether the job's description or its log holds `fragment`: now, or before a deadline. */
bool job_shows(struct job *job, const char *fragment);
bool queue_rig_await(struct queue_rig *rig, struct job *job, const char *fragment);

/* Waits until it is neither queued nor running. */
enum job_state queue_rig_await_rest(struct queue_rig *rig, struct job *job);
