/* A queue of tiny jobs on real devices, for the C tests of the queue and the listener. */
#pragma once

#include "jobs/queue.h"
#include "tests/support/harness.h"

struct queue_rig {
    struct device_list devices;
    struct engine *engine;
    struct store store;
    struct queue *queue;
};

/* Aborts if it cannot. The state folder is the test's own. */
void queue_rig_open(struct test *t, struct queue_rig *rig, const char *device_names);
void queue_rig_close(struct queue_rig *rig);
