#include "splat/model.h"

#include <stdlib.h>

/* Whether a fresh Gaussian gets zeros there, rather than its source's values. */
static const bool starts_anew[MODEL_ARRAYS] = {
    [ARRAY_GEOMETRY_MEAN] = true,   [ARRAY_GEOMETRY_VARIANCE] = true, [ARRAY_COLOUR_MEAN] = true,
    [ARRAY_COLOUR_VARIANCE] = true, [ARRAY_UPDATES] = true,
};

static size_t fields_of(const struct model *model, enum model_array array)
{
    return array_fields((int)array, 3 * sh_coefficients(model->sh_degree));
}

static size_t bytes_of(const struct model *model, enum model_array array, size_t count)
{
    return model_array_bytes((int)array, 3 * sh_coefficients(model->sh_degree), count);
}

bool model_open(struct model *model, const struct site *site, const struct model_arrays *host,
                struct error *err)
{
    *model = (struct model){
        .site = site, .count = host->count, .sh_degree = sh_degree_of(host->colour_fields)};
    if (!scope_add_variable(site->scope, &model->variable, err))
        return false;
    for (enum model_array i = 0; i < MODEL_ARRAYS; i++) {
        size_t bytes = bytes_of(model, i, model->count);
        if (!block_alloc(site->account, site->stream, bytes, &model->arrays[i], err))
            return error_prefix(err, "a model of %zu Gaussians", model->count);
        void *to = block_data(model->arrays[i]);
        if (!(host->arrays[i] ? site_upload(site, to, host->arrays[i], bytes, model->variable, err)
                              : site_zero(site, to, bytes, model->variable, err)))
            return false;
    }
    return true;
}

void model_close(struct model *model)
{
    for (int i = 0; model->site && i < MODEL_ARRAYS; i++)
        block_free(model->arrays[i], model->site->stream);
    *model = (struct model){0};
}

struct model_arrays model_arrays(const struct model *model)
{
    struct model_arrays view = {.count = model->count,
                                .colour_fields = (int)fields_of(model, ARRAY_COLOUR)};
    for (int i = 0; i < MODEL_ARRAYS; i++)
        view.arrays[i] = block_data(model->arrays[i]);
    return view;
}

size_t model_peak_bytes(int sh_degree, size_t count)
{
    size_t all = count * (sizeof(uint32_t) + sizeof(struct geometry_edit)), largest = 0;
    for (int i = 0; i < MODEL_ARRAYS; i++) {
        size_t bytes = model_array_bytes(i, 3 * sh_coefficients(sh_degree), count);
        all += bytes;
        largest = MAX(largest, bytes);
    }
    return all + largest;
}

size_t model_held_bytes(const struct model *model)
{
    size_t bytes = 0;
    for (int i = 0; i < MODEL_ARRAYS; i++)
        bytes += block_bytes(model->arrays[i]);
    return bytes;
}

bool model_download_into(const struct model *model, enum model_array array, float *host,
                         struct error *err)
{
    return site_download(model->site, host, block_data(model->arrays[array]),
                         bytes_of(model, array, model->count), model->variable, err);
}

bool model_download(const struct model *model, enum model_array array, float **host,
                    struct error *err)
{
    *host = malloc(bytes_of(model, array, model->count));
    if (!*host)
        return error_set(err, ERR_MEMORY, "no host memory for %zu Gaussians", model->count);
    return model_download_into(model, array, *host, err);
}

/* Runs a kernel on the model, and waits for it. */
static bool run_now(const struct model *model, op_function *run, const void *args, size_t bytes,
                    struct error *err)
{
    struct access access = {.writes = {model->variable}};
    return site_push(model->site, "rebuild", run, args, bytes, access, err) &&
           scope_wait_variable(model->site->scope, model->variable, err);
}

static bool upload_list(const struct model *model, const void *host, size_t bytes,
                        struct block **out, struct error *err)
{
    return block_alloc(model->site->account, model->site->stream, MAX(bytes, 1), out, err) &&
           site_upload(model->site, block_data(*out), host, bytes, model->variable, err);
}

static bool gather_array(struct model *model, enum model_array array, const uint32_t *sources,
                         size_t count, struct error *err)
{
    const struct site *site = model->site;
    struct block *next;
    if (!block_alloc(site->account, site->stream, bytes_of(model, array, count), &next, err))
        return false;
    struct gather_args args = {.to = block_data(next),
                               .from = block_data(model->arrays[array]),
                               .sources = sources,
                               .count = count,
                               .fields = (int)fields_of(model, array),
                               .zero_fresh = starts_anew[array]};
    bool ok = run_now(model, site->kernels->gather, &args, sizeof args, err);
    block_free(model->arrays[array], site->stream);
    model->arrays[array] = next;
    return ok;
}

bool model_rebuild(struct model *model, const struct model_change *change, struct error *err)
{
    struct block *sources = NULL, *edits = NULL;
    bool ok =
        upload_list(model, change->sources, change->count * sizeof(uint32_t), &sources, err) &&
        upload_list(model, change->edits, change->edit_count * sizeof *change->edits, &edits, err);
    for (enum model_array i = 0; ok && i < MODEL_ARRAYS; i++)
        ok = gather_array(model, i, block_data(sources), change->count, err);
    if (ok) {
        model->count = change->count;
        model->generation++;
        struct edit_args args = {block_data(model->arrays[ARRAY_GEOMETRY]), block_data(edits),
                                 change->edit_count};
        ok = run_now(model, model->site->kernels->edit, &args, sizeof args, err);
    }
    block_free(sources, model->site->stream);
    block_free(edits, model->site->stream);
    if (!ok && err->code == ERR_MEMORY)
        return error_prefix(err, "growing to %zu Gaussians (--max-gaussians sets a limit)",
                            change->count);
    return ok;
}

bool model_clamp(const struct model *model, enum model_array array, int field, float low,
                 float high, struct error *err)
{
    struct clamp_args args = {.array = block_data(model->arrays[array]),
                              .count = model->count,
                              .fields = (int)fields_of(model, array),
                              .field = field,
                              .low = low,
                              .high = high};
    return site_push(model->site, "rebuild", model->site->kernels->clamp, &args, sizeof args,
                     (struct access){.writes = {model->variable}}, err);
}
