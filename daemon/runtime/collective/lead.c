/* Rank 0's side of lockstep.h. */
#include <stdio.h>

#include "runtime/collective/orders.h"
#include "runtime/launch.h"

static bool check_one_device(size_t count, struct error *err)
{
    return count == 1 ||
           error_set(err, ERR_DEVICE,
                     "under mpirun or srun each rank has one device; leave out --device-count, and "
                     "start a rank for each device");
}

bool lockstep_widen_offer(struct device_offer *offer, struct error *err)
{
    unsigned ranks = launch_place_of_daemon().size;
    if (ranks > 1 && !check_one_device(offer->count, err))
        return false;
    offer->count *= ranks;
    return true;
}

bool lockstep_open(struct lockstep *l, const struct job_kind *kind, const struct job_host *host,
                   struct error *err)
{
    struct launch_place place = launch_place_of_daemon();
    *l = (struct lockstep){.kind = kind, .host = host};
    if (place.size == 1 || place.rank > 0)
        return true;
    if (!(l->asked = malloc(kind->options->struct_bytes)))
        return error_set(err, ERR_MEMORY, "no memory for the job's options");
    memcpy(l->asked, host->options, kind->options->struct_bytes);
    if (!cluster_open(&l->cluster, err))
        return false;
    cluster_watch(l->cluster, NULL, host->cancelled);
    return true;
}

bool lockstep_announce_job(struct lockstep *l, struct error *err)
{
    const struct job_host *host = l->host;
    if (!l->cluster)
        return true;
    struct job_order order = {.version = GTRAIN_VERSION,
                              .option_bytes = l->kind->options->struct_bytes};
    snprintf(order.kind, sizeof order.kind, "%s", l->kind->name);
    snprintf(order.input, PATH_MAX, "%s", host->input);
    snprintf(order.work_folder, PATH_MAX, "%s", host->work_folder ? host->work_folder : "");
    snprintf(order.cache_folder, PATH_MAX, "%s", host->cache_folder ? host->cache_folder : "");
    return cluster_assemble(l->cluster, err) &&
           cluster_broadcast(l->cluster, 0, &order, sizeof order, err) &&
           cluster_broadcast(l->cluster, 0, l->asked, order.option_bytes, err) &&
           cluster_assemble(l->cluster, err);
}

bool orders_pass_snapshot(struct cluster *cluster, struct snapshot *snapshot, struct error *err)
{
    struct snapshot outline = *snapshot;
    bool ok = cluster_broadcast(cluster, 0, &outline, sizeof outline, err);
    for (struct snapshot_array *a = outline.arrays; ok && a < outline.arrays + outline.count; a++)
        ok = (cluster_rank(cluster) == 0 ||
              snapshot_add(snapshot, a->name, a->bytes, &a->data, err)) &&
             cluster_broadcast(cluster, 0, a->data, a->bytes, err);
    return ok;
}

bool lockstep_announce_open(struct lockstep *l, struct job_devices *devices, struct error *err)
{
    if (!l->cluster)
        return true;
    struct snapshot borrowed = devices->checkpoint ? *devices->checkpoint : (struct snapshot){0};
    devices->cluster = l->cluster;
    cluster_watch(l->cluster, devices->scope, l->host->cancelled);
    return check_one_device(devices->count, err) && lockstep_announce(l, LOCKSTEP_OPEN, err) &&
           orders_pass_snapshot(l->cluster, &borrowed, err);
}

bool lockstep_announce(struct lockstep *l, enum lockstep_call call, struct error *err)
{
    l->exported = call == LOCKSTEP_EXPORT;
    return !l->cluster || cluster_await_leader(l->cluster, &call, sizeof call, err);
}

bool lockstep_result(struct lockstep *l, bool ok, const struct error *err)
{
    if (!ok && l->cluster)
        cluster_fail(l->cluster, err);
    return ok;
}

/* A job that stopped early may have skipped collectives that the others are still in. */
void lockstep_announce_close(struct lockstep *l)
{
    struct error err = {ERR_CANCELLED, "stopped"};
    if (!l->cluster)
        return;
    cluster_watch(l->cluster, NULL, NULL);
    lockstep_result(l, l->exported && lockstep_announce(l, LOCKSTEP_CLOSE, &err), &err);
}

void lockstep_close(struct lockstep *l)
{
    cluster_close(l->cluster);
    free(l->asked);
    *l = (struct lockstep){0};
}
