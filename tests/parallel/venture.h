/* Drives the splat kind through its table on any devices, as the daemon's runner does. */
#pragma once

#include "client/ctl/demo/demo_scene.h"
#include "splat/splat.h"
#include "splat/trainer.h"
#include "tests/runtime/station.h"

#ifdef GTRAIN_SIMULATED
enum { SIMULATED = true };
#else
enum { SIMULATED = false };
#endif

#define ONE_CPU ((struct device_settings){.names = "cpu:0"})

struct venture {
    struct station station;
    struct splat_options options;
    atomic_bool cancelled;
    struct job_host host;
    struct job_progress progress;
    struct trainer *trainer;
    struct error err;
};

static inline bool venture_write_scene(struct test *t, int width, int height, int views)
{
    struct error err;
    bool ok = demo_scene_write(test_folder(t), width, height, views, &err);
    CHECK_THAT(t, ok, "%s", err.text);
    return ok;
}

/* On the station's devices. The scene is the test's folder, and `asked` is JSON without braces. */
static inline bool venture_start(struct test *t, struct venture *v, const char *asked,
                                 const struct snapshot *checkpoint)
{
    char text[512];
    snprintf(text, sizeof text, "{%s}", asked);
    cJSON *json = cJSON_Parse(text);
    void *state = NULL;
    v->host = (struct job_host){
        .input = test_folder(t), .options = &v->options, .cancelled = &v->cancelled};
    v->station.devices.checkpoint = checkpoint;
    bool ok = json && options_from_json(&splat_option_table, json, &v->options, &v->err) &&
              splat_job_kind.prepare(&v->host, &state, &v->progress, &v->err) &&
              splat_job_kind.open(state, &v->station.devices, &v->progress, &v->err);
    v->trainer = state;
    cJSON_Delete(json);
    return ok;
}

/* Close it also after a failure. */
static inline bool venture_open(struct test *t, struct venture *v, struct device_settings devices,
                                const char *asked, const struct snapshot *checkpoint)
{
    *v = (struct venture){0};
    return station_open(&v->station, devices, &v->err) && venture_start(t, v, asked, checkpoint);
}

/* Trains up to that step or just past it, or to the end. */
static inline bool venture_train(struct venture *v, int64_t until)
{
    while (v->progress.step < MIN(until, v->progress.steps))
        if (!splat_job_kind.step(v->trainer, &v->progress, &v->err))
            return false;
    return true;
}

static inline void venture_end(struct venture *v)
{
    station_stop(&v->station);
    if (v->trainer)
        splat_job_kind.close(v->trainer);
    v->trainer = NULL;
}

/* The test fails unless `ok`. */
static inline bool venture_close(struct test *t, struct venture *v, bool ok)
{
    CHECK_THAT(t, ok, "%s", v->err.text);
    venture_end(v);
    station_close(t, &v->station);
    return ok;
}

/* Replaces *snapshot, which may be empty, with one of a later step. */
static inline bool venture_advance(struct test *t, struct device_settings devices,
                                   const char *asked, int64_t until, struct snapshot *snapshot)
{
    struct venture v;
    struct snapshot next = {0};
    bool ok = venture_open(t, &v, devices, asked, snapshot->count ? snapshot : NULL) &&
              venture_train(&v, until) && splat_job_kind.save(v.trainer, &next, &v.err);
    snapshot_close(snapshot);
    *snapshot = next;
    return venture_close(t, &v, ok);
}

/* Leaves out the facts, which hold the loss that is shown, and so follow the clock. */
static inline bool snapshots_are_equal(const struct snapshot *a, const struct snapshot *b)
{
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = strcmp(a->arrays[i].name, "facts") == 0 ||
                (a->arrays[i].bytes == b->arrays[i].bytes &&
                 memcmp(a->arrays[i].data, b->arrays[i].data, a->arrays[i].bytes) == 0);
    return equal;
}
