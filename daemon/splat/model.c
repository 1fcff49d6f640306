#include "splat/model.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "splat/parallel/shares.h"

static bool host_array(const struct model *model, enum model_array array, size_t count,
                       float **host, struct error *err)
{
    *host = malloc(model_bytes(model, array, count));
    return *host || error_set(err, ERR_MEMORY, "no host memory for %zu Gaussians", model->count);
}

/* Copies one rank's blocks between its share and the whole array. */
static void copy_share(const struct model *model, enum model_array array, unsigned rank,
                       bool to_whole, float *whole, float *share)
{
    size_t bytes = model_bytes(model, array, 1), floats = bytes / sizeof(float);
    for (size_t block = rank; block < DIV_UP(model->count, BLOCK_GAUSSIANS);
         block += model->crew->ranks, share += floats)
        memcpy(to_whole ? whole + block * floats : share, to_whole ? share : whole + block * floats,
               bytes);
}

static bool upload_part(const struct model *model, const struct site *site, enum model_array array,
                        float *whole, struct error *err)
{
    const struct model_piece *part = &model->parts[site->place];
    void *to = block_data(part->arrays[array]);
    size_t bytes = model_bytes(model, array, part->count);
    if (!whole || part->count == 0)
        return site_zero(site, to, bytes, part->variable, err);
    if (!model->crew->sharded)
        return site_upload(site, to, whole, bytes, part->variable, err);
    float *share;
    if (!host_array(model, array, part->count, &share, err))
        return false;
    copy_share(model, array, model->crew->first_rank + (unsigned)site->place, false, whole, share);
    bool ok = site_upload(site, to, share, bytes, part->variable, err);
    free(share);
    return ok;
}

static bool open_part(struct model *model, const struct site *site, const struct model_arrays *host,
                      struct error *err)
{
    const struct crew *crew = model->crew;
    struct model_piece *part = &model->parts[site->place];
    unsigned rank = crew->first_rank + (unsigned)site->place;
    part->count = crew->sharded ? share_count(model->count, rank, crew->ranks) : model->count;
    if (!scope_add_variable(site->scope, &part->variable, err))
        return false;
    for (enum model_array i = 0; i < MODEL_ARRAYS; i++) {
        if (!block_alloc(site->account, site->stream, model_bytes(model, i, part->count),
                         &part->arrays[i], err))
            return error_prefix(err, "a model of %zu Gaussians", model->count);
        if (!upload_part(model, site, i, host->arrays[i], err))
            return false;
    }
    return true;
}

bool model_open(struct model *model, const struct crew *crew, const struct model_arrays *host,
                struct error *err)
{
    *model = (struct model){.crew = crew,
                            .count = host->count,
                            .sh_degree = sh_degree_of(host->colour_fields),
                            .lean_harmonics = host->lean_harmonics};
    for (size_t i = 0; i < crew->count; i++)
        if (!open_part(model, &crew->sites[i], host, err))
            return false;
    return true;
}

void model_close(struct model *model)
{
    for (size_t place = 0; model->crew && place < model->crew->count; place++)
        for (int i = 0; i < MODEL_ARRAYS; i++)
            block_free(model->parts[place].arrays[i], model->crew->sites[place].stream);
    *model = (struct model){0};
}

struct model_arrays model_arrays(const struct model *model, size_t place)
{
    struct model_arrays view = model_shape(model, model->parts[place].count);
    for (int i = 0; i < MODEL_ARRAYS; i++)
        view.arrays[i] = block_data(model->parts[place].arrays[i]);
    return view;
}

size_t model_peak_bytes(const struct model_arrays *shape)
{
    size_t all = shape->count * (sizeof(uint32_t) + sizeof(struct geometry_edit)), largest = 0;
    for (int i = 0; i < MODEL_ARRAYS; i++) {
        size_t bytes = model_array_bytes(shape, i);
        all += bytes;
        largest = MAX(largest, bytes);
    }
    return all + largest;
}

size_t model_held_bytes(const struct model *model, size_t place)
{
    size_t bytes = 0;
    for (int i = 0; i < MODEL_ARRAYS; i++)
        bytes += block_bytes(model->parts[place].arrays[i]);
    return bytes;
}

bool model_settle(const struct model *model, struct error *err)
{
    return !model->settle || model->settle(model->settle_context, err);
}

void model_make_room(const struct model *model)
{
    if (model->count < LARGE_MODEL_GAUSSIANS)
        return;
    for (size_t i = 0; i < model->crew->count; i++)
        if (device_type(model->crew->sites[i].device) == DEVICE_CPU)
            device_trim(model->crew->sites[i].device);
    malloc_trim(0);
}

static bool download_part(const struct model *model, const struct site *site,
                          enum model_array array, float *host, struct error *err)
{
    const struct model_piece *part = &model->parts[site->place];
    return site_download(site, host, block_data(part->arrays[array]),
                         model_bytes(model, array, part->count), part->variable, err);
}

bool model_download_into(const struct model *model, enum model_array array, float *host,
                         struct error *err)
{
    const struct crew *crew = model->crew;
    if (model->count == 0) { /* A rebuild leaves the spare block unwritten. */
        memset(host, 0, model_bytes(model, array, 0));
        return scope_wait(crew->scope, err);
    }
    if (!crew->sharded)
        return download_part(model, crew->sites, array, host, err);
    float *share;
    bool ok = host_array(model, array, share_count(model->count, 0, crew->ranks), &share, err);
    for (unsigned rank = 0; ok && rank < crew->ranks; rank++) {
        const struct site *site = crew_site_of(crew, rank);
        size_t bytes = model_bytes(model, array, share_count(model->count, rank, crew->ranks));
        ok = (!site || download_part(model, site, array, share, err)) &&
             cluster_broadcast(crew->cluster, rank, share, bytes, err);
        if (ok)
            copy_share(model, array, rank, true, host, share);
    }
    free(share);
    return ok;
}

bool model_download(const struct model *model, enum model_array array, float **host,
                    struct error *err)
{
    return host_array(model, array, model->count, host, err) &&
           model_download_into(model, array, *host, err);
}

bool model_download_looks(const struct model *model, struct model_arrays *host, struct error *err)
{
    *host = model_shape(model, model->count);
    return model_download(model, ARRAY_GEOMETRY, &host->arrays[ARRAY_GEOMETRY], err) &&
           model_download(model, ARRAY_COLOUR, &host->arrays[ARRAY_COLOUR], err);
}

void host_model_free(struct model_arrays *host)
{
    for (int i = 0; i < MODEL_ARRAYS; i++)
        free(host->arrays[i]);
    *host = (struct model_arrays){0};
}

bool model_upload(const struct model *model, enum model_array array, float *host, struct error *err)
{
    for (size_t i = 0; i < model->crew->count; i++)
        if (!upload_part(model, &model->crew->sites[i], array, host, err))
            return false;
    return true;
}

bool model_end_training(struct model *model, struct error *err)
{
    const struct crew *crew = model->crew;
    if (!model_settle(model, err) || !scope_wait(crew->scope, err))
        return false;
    for (size_t place = 0; place < crew->count; place++) {
        for (enum model_array i = 0; i < MODEL_ARRAYS; i++) {
            if (i == ARRAY_GEOMETRY || i == ARRAY_COLOUR || i == ARRAY_STATISTICS)
                continue;
            block_free(model->parts[place].arrays[i], crew->sites[place].stream);
            model->parts[place].arrays[i] = NULL;
        }
    }
    model_make_room(model);
    return true;
}

bool model_clamp(const struct model *model, enum model_array array, int field, float low,
                 float high, struct error *err)
{
    bool ok = model_settle(model, err);
    for (size_t i = 0; ok && i < model->crew->count; i++) {
        const struct site *site = &model->crew->sites[i];
        struct model_arrays part = model_arrays(model, i);
        struct clamp_args args = {.array = part.arrays[array],
                                  .count = part.count,
                                  .fields = (int)array_fields(&part, (int)array),
                                  .field = field,
                                  .low = low,
                                  .high = high};
        ok = site_push(site, "rebuild", site->kernels->clamp, &args, sizeof args,
                       (struct access){.writes = {model->parts[i].variable}}, err);
    }
    return ok;
}
