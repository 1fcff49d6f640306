/* One device with all that a job gets from the daemon. "cuda:0" is a fresh simulated GPU. */
#pragma once

#include <stdlib.h>

#include "cudasim.h"
#include "runtime/job_kind.h"
#include "tests/support/harness.h"

struct station {
    struct device_list list;
    struct engine *engine;
    struct job_devices devices;
};

/* Close it also after a failure. */
static inline bool station_open(struct station *s, struct device_settings settings,
                                struct error *err)
{
    *s = (struct station){.devices.count = 1};
    unsetenv("CUDA_VISIBLE_DEVICES");
    cudasim_restart((struct cudasim_machine){1, CUDART_VERSION, 90, (size_t)4 << 30});
    settings.cpu_threads = 1;
    if (!device_list_open(&s->list, &settings, err))
        return false;
    s->devices.devices[0] = s->list.devices[0];
    return engine_open(&s->list, &s->engine, err) &&
           scope_open(s->engine, &s->devices.scope, err) &&
           account_open(s->list.devices[0], &s->devices.accounts[0], err);
}

/* Whatever holds the job's memory may close after this. */
static inline void station_stop(struct station *s)
{
    scope_close(s->devices.scope);
    s->devices.scope = NULL;
}

static inline void station_close(struct test *t, struct station *s)
{
    station_stop(s);
    CHECK(t, !s->list.count || device_memory(s->list.devices[0]).used_bytes == 0);
    account_close(s->devices.accounts[0]);
    engine_close(s->engine);
    device_list_close(&s->list);
    CHECK_THAT(t, !cudasim_fault()[0], "%s", cudasim_fault());
    CHECK(t, cudasim_counts().live_objects == 0);
}
