#include "splat/crew.h"

#include <stdio.h>
#include <string.h>

static bool check_kernels(const struct crew *crew, struct error *err)
{
    const char *name = crew->sites[0].kernels->name;
    return crew_check_same(crew, name, strlen(name),
                           "variant of the kernels (GTRAIN_KERNELS chooses one for all)", err);
}

bool crew_open(struct crew *crew, const struct job_devices *devices, enum splat_parallel parallel,
               struct error *err)
{
    unsigned ranks = cluster_size(devices->cluster) * (unsigned)devices->count;
    *crew = (struct crew){.count = devices->count,
                          .first_rank = cluster_rank(devices->cluster),
                          .ranks = ranks,
                          .sharded = ranks > 1 && parallel == PARALLEL_SHARD,
                          .replicated = ranks > 1 && parallel == PARALLEL_REPLICATE,
                          .scope = devices->scope,
                          .cluster = devices->cluster};
    for (size_t i = 0; i < crew->count; i++)
        if (!site_open(&crew->sites[i], devices, i, err))
            return false;
    struct communicator_settings settings = {.scope = crew->scope,
                                             .devices = devices->devices,
                                             .count = crew->count,
                                             .cluster = crew->cluster};
    return ranks == 1 ||
           (communicator_open(&settings, &crew->communicator, err) && check_kernels(crew, err));
}

void crew_close(struct crew *crew)
{
    communicator_close(crew->communicator);
    crew->communicator = NULL;
}

const struct site *crew_site_of(const struct crew *crew, unsigned rank)
{
    bool here = rank >= crew->first_rank && rank - crew->first_rank < crew->count;
    return here ? &crew->sites[rank - crew->first_rank] : NULL;
}

bool crew_push(const struct crew *crew, const char *name, op_function *run, const void *args,
               size_t args_bytes, const struct access *accesses, struct error *err)
{
    struct op ops[MAX_DEVICES];
    for (size_t i = 0; i < crew->count; i++) {
        ops[i] = (struct op){.name = name,
                             .run = run,
                             .arguments = (const char *)args + i * args_bytes,
                             .argument_bytes = args_bytes};
        memcpy(ops[i].reads, accesses[i].reads, sizeof accesses->reads);
        memcpy(ops[i].writes, accesses[i].writes, sizeof accesses->writes);
    }
    return communicator_push(crew->communicator, ops, err) || site_give_up(crew->sites, err);
}

bool crew_follow(const struct crew *crew, void *data, size_t bytes, struct error *err)
{
    return cluster_broadcast(crew->cluster, 0, data, bytes, err);
}

bool crew_check_same(const struct crew *crew, const void *data, size_t bytes, const char *what,
                     struct error *err)
{
    if (!crew->cluster)
        return true;
    uint64_t own = 0xcbf29ce484222325u; /* FNV-1a */
    for (size_t i = 0; i < bytes; i++)
        own = (own ^ ((const uint8_t *)data)[i]) * 0x100000001b3u;
    uint64_t leaders = own;
    return crew_follow(crew, &leaders, sizeof leaders, err) &&
           (own == leaders || error_set(err, ERR_INPUT, "it differs from rank 0 in the %s", what));
}

bool crew_take_least(const struct crew *crew, size_t *value, struct error *err)
{
    size_t own = *value;
    for (unsigned process = 0; process < cluster_size(crew->cluster); process++) {
        size_t theirs = own;
        if (!cluster_broadcast(crew->cluster, process, &theirs, sizeof theirs, err))
            return false;
        *value = MIN(*value, theirs);
    }
    return true;
}

struct crew_name crew_name(const struct crew *crew)
{
    struct crew_name name;
    const char *first = device_name(crew->sites[0].device);
    if (crew->ranks == 1)
        snprintf(name.text, sizeof name.text, "%s", first);
    else if (crew->count == 2)
        snprintf(name.text, sizeof name.text, "%s and %s", first,
                 device_name(crew->sites[1].device));
    else
        snprintf(name.text, sizeof name.text, "%u %s", crew->ranks,
                 crew->cluster ? "ranks" : "devices");
    return name;
}
