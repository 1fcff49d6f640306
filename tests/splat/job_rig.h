/* Drives the splat kind through its table on one CPU device, as the daemon's runner does. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "splat/options.h"
#include "splat/splat.h"
#include "tests/splat/judge.h"

struct job_rig {
    struct judge judge;
    struct splat_options options;
    atomic_bool cancelled;
    struct job_host host;
    struct job_devices devices;
    struct job_progress progress;
    void *state;
    char warnings[1024];
    struct error err;
};

static inline void job_rig_log(void *context, enum log_level level, const char *line)
{
    struct job_rig *r = context;
    size_t used = strlen(r->warnings);
    if (level != LOG_INFO)
        snprintf(r->warnings + used, sizeof r->warnings - used, "%s\n", line);
}

/* The scene is the test's folder, and `asked` is JSON. Close it also after a failure. */
static inline bool job_rig_open(struct test *t, struct job_rig *r, const char *asked,
                                size_t limit_bytes, const struct snapshot *checkpoint)
{
    *r = (struct job_rig){.devices = {.count = 1, .checkpoint = checkpoint}};
    r->host = (struct job_host){.input = test_folder(t),
                                .options = &r->options,
                                .cancelled = &r->cancelled,
                                .log = job_rig_log,
                                .log_context = r};
    struct device_settings settings = {
        .names = "cpu:0", .memory_limit = limit_bytes, .cpu_threads = 1};
    cJSON *json = cJSON_Parse(asked);
    bool ok = options_from_json(&splat_option_table, json, &r->options, &r->err) &&
              judge_open_with(t, &r->judge, NULL, &settings);
    cJSON_Delete(json);
    r->devices.devices[0] = r->judge.subject.device;
    return ok && scope_open(r->judge.subject.engine, &r->devices.scope, &r->err) &&
           account_open(r->devices.devices[0], &r->devices.accounts[0], &r->err) &&
           splat_job_kind.prepare(&r->host, &r->state, &r->progress, &r->err) &&
           splat_job_kind.open(r->state, &r->devices, &r->progress, &r->err);
}

/* Trains up to that step, or to the end, and then saves. */
static inline bool job_rig_train(struct job_rig *r, int64_t until, struct snapshot *saved)
{
    while (r->progress.step < MIN(until, r->progress.steps))
        if (!splat_job_kind.step(r->state, &r->progress, &r->err))
            return false;
    return splat_job_kind.save(r->state, saved, &r->err);
}

static inline void job_rig_close(struct job_rig *r)
{
    scope_close(r->devices.scope);
    if (r->state)
        splat_job_kind.close(r->state);
    account_close(r->devices.accounts[0]);
    judge_close(&r->judge);
}
