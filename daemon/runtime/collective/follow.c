/* A rank other than 0: it makes the calls that rank 0 announces, and keeps nothing. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/text.h"
#include "proto/json.h"
#include "runtime/collective/orders.h"
#include "runtime/launch.h"

/* A launcher ends all ranks once one has failed, so rank 0 gets this long to say why. */
enum { LAST_WORD_SECONDS = 2 };

struct follower {
    struct cluster *cluster;
    struct device_list list;
    struct engine *engine;
    struct job_order order;
    const struct job_kind *kind;
    atomic_bool cancelled;
    struct job_host host;
    struct job_devices devices;
    struct job_progress progress;
    void *state;
};

static bool open_device(struct follower *f, const struct device_settings *settings,
                        struct error *err)
{
    if (!device_list_open(&f->list, settings, err) || !engine_open(&f->list, &f->engine, err))
        return false;
    struct device *device = f->list.devices[launch_place_of_daemon().local_rank % f->list.count];
    f->devices = (struct job_devices){.devices = {device}, .count = 1, .cluster = f->cluster};
    if (!scope_open(f->engine, &f->devices.scope, err))
        return false;
    cluster_watch(f->cluster, f->devices.scope, NULL);
    return account_open(device, &f->devices.accounts[0], err);
}

static const char *unless_empty(const char *path) { return path[0] ? path : NULL; }

static bool prepare(struct follower *f, const struct job_kind *const *kinds, struct error *err)
{
    struct job_order *order = &f->order;
    if (!cluster_assemble(f->cluster, err) ||
        !cluster_broadcast(f->cluster, 0, order, sizeof *order, err))
        return false;
    f->kind = job_kind_find(kinds, order->kind);
    if (!f->kind || strcmp(order->version, GTRAIN_VERSION) != 0 ||
        order->option_bytes != f->kind->options->struct_bytes)
        return error_set(err, ERR_USAGE, "it runs another build of gtrain than rank 0");
    f->host = (struct job_host){.kind = f->kind,
                                .input = order->input,
                                .options = malloc(order->option_bytes),
                                .cancelled = &f->cancelled,
                                .work_folder = unless_empty(order->work_folder),
                                .cache_folder = unless_empty(order->cache_folder)};
    if (!f->host.options)
        return error_set(err, ERR_MEMORY, "no memory for the job's options");
    if (!cluster_broadcast(f->cluster, 0, f->host.options, order->option_bytes, err))
        return false;
    cJSON *options = options_to_json(f->kind->options, f->host.options);
    if (cJSON_IsTrue(json_get(options, "sync")))
        scope_set_sync(f->devices.scope);
    cJSON_Delete(options);
    return f->kind->prepare(&f->host, &f->state, &f->progress, err) &&
           cluster_assemble(f->cluster, err);
}

static bool make_call(struct follower *f, enum lockstep_call call, struct error *err)
{
    struct snapshot snapshot = {0};
    cJSON *report = NULL;
    bool ok = true;
    scope_set_step(f->devices.scope, call == LOCKSTEP_STEP ? f->progress.step + 1 : 0);
    if (call == LOCKSTEP_OPEN) {
        ok = orders_pass_snapshot(f->cluster, &snapshot, err);
        f->devices.checkpoint = snapshot.count ? &snapshot : NULL;
        ok = ok && f->kind->open(f->state, &f->devices, &f->progress, err);
        f->devices.checkpoint = NULL;
    } else if (call == LOCKSTEP_STEP) {
        ok = f->kind->step(f->state, &f->progress, err);
    } else if (call == LOCKSTEP_SAVE) {
        ok = f->kind->save(f->state, &snapshot, err);
    } else if (call == LOCKSTEP_EXPORT) { /* The kind writes files on rank 0 alone. */
        ok = ((report = cJSON_CreateObject()) ||
              error_set(err, ERR_MEMORY, "no memory for a report")) &&
             f->kind->export(f->state, "", report, err) && scope_wait(f->devices.scope, err);
    }
    if (!ok) { /* An op may still use what is freed here. */
        cluster_fail(f->cluster, err);
        job_stop_ops(&f->devices);
    }
    cJSON_Delete(report);
    snapshot_close(&snapshot);
    return ok;
}

static bool follow(struct follower *f, const struct job_kind *const *kinds,
                   const struct device_settings *devices, struct error *err)
{
    bool ok = open_device(f, devices, err) && prepare(f, kinds, err);
    for (enum lockstep_call call = LOCKSTEP_OPEN; ok && call != LOCKSTEP_CLOSE;)
        ok = cluster_await_leader(f->cluster, &call, sizeof call, err) && make_call(f, call, err);
    if (!ok)
        cluster_fail(f->cluster, err);
    job_stop_ops(&f->devices);
    if (f->kind && f->state)
        f->kind->close(f->state);
    scope_close(f->devices.scope);
    account_close(f->devices.accounts[0]);
    engine_close(f->engine);
    device_list_close(&f->list);
    free(f->host.options);
    cluster_close(f->cluster);
    return ok;
}

bool lockstep_join(const struct job_kind *const *kinds, const struct device_settings *devices,
                   int *exit_status)
{
    struct launch_place place = launch_place_of_daemon();
    if (place.size > 1 && place.rank == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (place.size == 1 || place.rank == 0)
        return true;

    /* A launcher signals every rank, and rank 0 decides how the job ends. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    struct follower f = {0};
    struct error err;
    bool joined = cluster_open(&f.cluster, &err);
    *exit_status = joined && follow(&f, kinds, devices, &err) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (*exit_status == EXIT_SUCCESS)
        return false;
    sleep(LAST_WORD_SECONDS);
    text_make_printable(err.text);
    if (err.code != ERR_CANCELLED)
        fprintf(stderr, "gtraind of rank %u: %s\n", place.rank, err.text);
    return false;
}
