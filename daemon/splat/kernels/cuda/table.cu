/* The table of CUDA kernels, and its workspace. */
#include <stdlib.h>

#include "splat/kernels/cuda/stages.cuh"

static bool workspace_open(struct account *account, workspace **out, struct error *err)
{
    *out = static_cast<workspace *>(calloc(1, sizeof **out));
    if (!*out)
        return error_set(err, ERR_MEMORY, "no host memory for the CUDA kernels' workspace");
    (*out)->account = account;
    return true;
}

static void workspace_close(workspace *w, struct stream *stream)
{
    if (!w)
        return;
    forecast_close(&w->forecast, stream);
    buffer_free(&w->by_depth, stream);
    buffer_free(&w->pairs, stream);
    buffer_free(&w->starts, stream);
    buffer_free(&w->scratch, stream);
    buffer_free(&w->origins, stream);
    free(w);
}

static size_t skipped_steps(workspace *w) { return forecast_skipped_steps(&w->forecast); }

/* By name, since C++17 has no designated initialisers. */
static constexpr kernels make_table()
{
    kernels table = {};
    table.name = "cuda";
    table.workspace_open = workspace_open;
    table.workspace_close = workspace_close;
    table.skipped_steps = skipped_steps;
    table.project = cuda_project;
    table.bin = cuda_bin;
    table.blend = cuda_blend;
    table.blend_backward = cuda_blend_backward;
    table.loss = cuda_loss;
    table.update = cuda_update;
    table.expose = cuda_expose;
    table.expose_backward = cuda_expose_backward;
    table.gather = cuda_gather;
    table.edit = cuda_edit;
    table.clamp = cuda_clamp;
    table.survey = cuda_survey;
    table.deal = cuda_deal;
    table.collect = cuda_collect;
    table.accumulate = cuda_accumulate;
    return table;
}

extern "C" const kernels kernels_cuda = make_table();
