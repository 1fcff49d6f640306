#include "splat/exposures.h"

#include <stdlib.h>

#include "splat/strategy/strategy.h"

bool exposures_open(struct exposures *e, const struct pipeline *pipeline, size_t count,
                    const struct snapshot *checkpoint, struct error *err)
{
    const struct site *site = pipeline->site;
    *e = (struct exposures){
        .pipeline = pipeline, .host = calloc(count, sizeof *e->host), .count = count};
    if (!e->host)
        return error_set(err, ERR_MEMORY, "no host memory for %zu exposures", count);
    size_t bytes = count * sizeof *e->host;
    const void *maps = e->host;
    return (!checkpoint || snapshot_get(checkpoint, "exposures", bytes, &maps, err)) &&
           block_alloc(site->account, site->stream, bytes, &e->block, err) &&
           site_upload(site, block_data(e->block), maps, bytes, pipeline->image_variable, err);
}

bool exposures_save(const struct exposures *e, struct snapshot *snapshot, struct error *err)
{
    size_t bytes = e->count * sizeof *e->host;
    void *maps;
    return snapshot_add(snapshot, "exposures", bytes, &maps, err) &&
           site_download(e->pipeline->site, maps, block_data(e->block), bytes,
                         e->pipeline->image_variable, err);
}

void exposures_close(struct exposures *e)
{
    if (e->block)
        block_free(e->block, e->pipeline->site->stream);
    free(e->host);
    *e = (struct exposures){0};
}

static bool recentre(struct exposures *e, struct error *err)
{
    const struct site *site = e->pipeline->site;
    struct variable *variable = e->pipeline->image_variable;
    size_t bytes = e->count * sizeof *e->host;
    if (!site_download(site, e->host, block_data(e->block), bytes, variable, err))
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
    return site_upload(site, block_data(e->block), e->host, bytes, variable, err);
}

bool exposures_plan(struct exposures *e, size_t view, const struct schedule *schedule,
                    struct lesson *lesson, struct error *err)
{
    /* Until the first pass ends, a render's colour says more about the model than the photograph.
     */
    if ((size_t)schedule->step < e->count)
        return true;
    lesson->exposure = (struct exposure *)block_data(e->block) + view;
    lesson->exposure_rate = glide(0.01, 0.001, schedule->progress);
    return (size_t)schedule->step % e->count != 0 || recentre(e, err);
}
