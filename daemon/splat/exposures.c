#include "splat/exposures.h"

#include <stdlib.h>

#include "splat/strategy/strategy.h"

static size_t bytes_of(const struct exposures *e) { return e->count * sizeof *e->host; }
static const struct crew *crew_of(const struct exposures *e) { return e->stepper->model->crew; }

static bool upload(const struct exposures *e, const void *maps, struct error *err)
{
    for (size_t i = 0; i < crew_of(e)->count; i++) {
        const struct pipeline *p = &e->stepper->pipelines[i];
        if (!site_upload(p->site, block_data(e->blocks[i]), maps, bytes_of(e), p->image_variable,
                         err))
            return false;
    }
    return true;
}

/* Takes each view's map from the replica that has updated it most. Shards all have the same. */
static bool download(const struct exposures *e, struct exposure *merged, struct error *err)
{
    const struct crew *crew = crew_of(e);
    for (unsigned rank = 0; rank < (crew->replicated ? crew->ranks : 1); rank++) {
        const struct site *site = crew_site_of(crew, rank);
        struct exposure *theirs = rank ? e->host + e->count : merged;
        if ((site && !site_download(site, theirs, block_data(e->blocks[site->place]), bytes_of(e),
                                    e->stepper->pipelines[site->place].image_variable, err)) ||
            !cluster_broadcast(crew->cluster, rank, theirs, bytes_of(e), err))
            return false;
        for (size_t view = 0; view < e->count; view++)
            if (theirs[view].updates > merged[view].updates)
                merged[view] = theirs[view];
    }
    return true;
}

bool exposures_open(struct exposures *e, const struct stepper *stepper, size_t count,
                    const struct snapshot *checkpoint, struct error *err)
{
    *e = (struct exposures){
        .stepper = stepper, .host = calloc(2 * count, sizeof *e->host), .count = count};
    if (!e->host)
        return error_set(err, ERR_MEMORY, "no host memory for %zu exposures", count);
    for (size_t i = 0; i < crew_of(e)->count; i++) {
        const struct site *site = &crew_of(e)->sites[i];
        if (!block_alloc(site->account, site->stream, bytes_of(e), &e->blocks[i], err))
            return false;
    }
    const void *maps = e->host;
    return (!checkpoint || snapshot_get(checkpoint, "exposures", bytes_of(e), &maps, err)) &&
           upload(e, maps, err);
}

bool exposures_save(const struct exposures *e, struct snapshot *snapshot, struct error *err)
{
    void *maps;
    return snapshot_add(snapshot, "exposures", bytes_of(e), &maps, err) && download(e, maps, err);
}

void exposures_close(struct exposures *e)
{
    for (size_t i = 0; e->stepper && i < crew_of(e)->count; i++)
        block_free(e->blocks[i], crew_of(e)->sites[i].stream);
    free(e->host);
    *e = (struct exposures){0};
}

static bool recentre(struct exposures *e, struct error *err)
{
    if (!download(e, e->host, err))
        return false;
    for (int c = 0; c < 3; c++) {
        for (int k = 0; k < 4; k++) {
            float mean = 0;
            for (size_t view = 0; view < e->count; view++)
                mean += e->host[view].change[c][k] / (float)e->count;
            for (size_t view = 0; view < e->count; view++)
                e->host[view].change[c][k] -= mean;
        }
    }
    return upload(e, e->host, err);
}

bool exposures_begin_step(struct exposures *e, const struct schedule *schedule, struct error *err)
{
    return schedule->step == 0 || (size_t)schedule->step % e->count != 0 || recentre(e, err);
}

void exposures_plan(const struct exposures *e, size_t place, size_t view,
                    const struct schedule *schedule, struct lesson *lesson)
{
    /* In the first pass, a render's colour says more about the model than about the photograph. */
    if ((size_t)schedule->step < e->count)
        return;
    lesson->exposure = (struct exposure *)block_data(e->blocks[place]) + view;
    lesson->exposure_rate = glide(0.01, 0.001, schedule->progress);
}
