#include "tests/jobs/queue_rig.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/jobs/tiny.h"

void queue_rig_open(struct test *t, struct queue_rig *rig, const char *device_names)
{
    static const struct job_kind *const kinds[] = {&tiny_job_kind, NULL};
    const struct device_settings devices = {.names = device_names, .memory_limit = 64 << 20};
    struct queue_settings queue = {.kinds = kinds, .devices = &rig->devices, .store = &rig->store};
    struct error err;
    if (!device_list_open(&rig->devices, &devices, &err) ||
        !engine_open(&rig->devices, &queue.engine, &err) ||
        !store_open(&rig->store, test_folder(t), &err) || !queue_open(&queue, &rig->queue, &err)) {
        fprintf(stderr, "%s\n", err.text);
        abort();
    }
    rig->engine = queue.engine;
}

void queue_rig_close(struct queue_rig *rig)
{
    queue_close(rig->queue);
    store_close(&rig->store);
    engine_close(rig->engine);
    device_list_close(&rig->devices);
}
