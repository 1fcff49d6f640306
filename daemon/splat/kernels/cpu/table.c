/* One variant's table of kernels, and its workspace. */
#include <stdlib.h>

#include "splat/kernels/cpu/cpu.h"

static bool workspace_open(struct account *account, struct workspace **out, struct error *err)
{
    struct workspace *w = calloc(1, sizeof *w);
    if (!w)
        return error_set(err, ERR_MEMORY, "no host memory for the kernels' workspace");
    w->account = account;
    *out = w;
    return true;
}

static void workspace_close(struct workspace *w, struct stream *stream)
{
    if (!w)
        return;
    struct buffer *buffers[] = {&w->tiles, &w->order, &w->cursors, &w->groups,  &w->postings,
                                &w->pairs, &w->slots, &w->scratch, &w->tallies, &w->origins};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i], stream);
    free(w);
}

static struct work_done work_done(const struct workspace *w) { return w->done; }

/* kernels_avx512, kernels_avx2 or kernels_baseline */
extern const struct kernels PER_VARIANT(kernels);

const struct kernels kernels = {
    .name = QUOTE(VARIANT),
    .gradients_replace_records = true,
    .workspace_open = workspace_open,
    .workspace_close = workspace_close,
    .work_done = work_done,
    .project = cpu_project,
    .bin = cpu_bin,
    .blend = cpu_blend,
    .blend_backward = cpu_blend_backward,
    .loss = cpu_loss,
    .update = cpu_update,
    .expose = cpu_expose,
    .expose_backward = cpu_expose_backward,
    .gather = cpu_gather,
    .edit = cpu_edit,
    .clamp = cpu_clamp,
    .survey = cpu_survey,
    .deal = cpu_deal,
    .collect = cpu_collect,
    .accumulate = cpu_accumulate,
};
