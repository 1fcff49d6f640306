/* Devices with all that a job gets from the daemon. In the simulator's tests, "cuda:0" to "cuda:3"
 * are fresh simulated GPUs. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/job_kind.h"
#include "tests/support/harness.h"

#ifdef GTRAIN_SIMULATED
#include "cudasim.h"
#define STATION_TYPE "cuda"
#else
#define STATION_TYPE "cpu"
#endif

struct station {
    struct device_list list;
    struct engine *engine;
    struct job_devices devices;
};

/* The first 1 to 4 devices: simulated GPUs in the simulator's tests, and else CPU devices. */
static inline struct device_settings station_devices(size_t count)
{
#define FIRST(n) STATION_TYPE ":" #n
    static const char *const names[] = {FIRST(0), FIRST(0) "," FIRST(1),
                                        FIRST(0) "," FIRST(1) "," FIRST(2),
                                        FIRST(0) "," FIRST(1) "," FIRST(2) "," FIRST(3)};
#undef FIRST
    return (struct device_settings){.names = names[count - 1]};
}

/* Close it also after a failure. Each CPU device has one thread, unless the settings give more. */
static inline bool station_open(struct station *s, struct device_settings settings,
                                struct error *err)
{
    *s = (struct station){0};
#ifdef GTRAIN_SIMULATED
    unsetenv("CUDA_VISIBLE_DEVICES");
    cudasim_restart((struct cudasim_machine){4, CUDART_VERSION, 90, (size_t)4 << 30});
#endif
    settings.cpu_threads = MAX(settings.cpu_threads, 1);
    bool ok = device_list_open(&s->list, &settings, err) &&
              engine_open(&s->list, &s->engine, err) &&
              scope_open(s->engine, &s->devices.scope, err);
    for (size_t i = 0; ok && i < s->list.count; i++, s->devices.count++) {
        s->devices.devices[i] = s->list.devices[i];
        ok = account_open(s->list.devices[i], &s->devices.accounts[i], err);
    }
    return ok;
}

/* Whatever holds the job's memory may close after this. */
static inline void station_stop(struct station *s)
{
    struct error cancelled;
    if (s->devices.scope)
        scope_cancel(s->devices.scope);
    bool ended_well = s->devices.scope && scope_wait(s->devices.scope, &cancelled);
    (void)ended_well;
}

/* Gives the devices to another job, once the last one has stopped and closed. */
static inline bool station_next_job(struct station *s, struct error *err)
{
    scope_close(s->devices.scope);
    s->devices.scope = NULL;
    return scope_open(s->engine, &s->devices.scope, err);
}

static inline void station_close(struct test *t, struct station *s)
{
    scope_close(s->devices.scope);
    for (size_t i = 0; i < s->list.count; i++) {
        CHECK(t, device_memory(s->list.devices[i]).used_bytes == 0);
        account_close(s->devices.accounts[i]);
    }
    engine_close(s->engine);
    device_list_close(&s->list);
#ifdef GTRAIN_SIMULATED
    CHECK_THAT(t, !cudasim_fault()[0], "%s", cudasim_fault());
    CHECK(t, cudasim_counts().live_objects == 0);
#endif
}
