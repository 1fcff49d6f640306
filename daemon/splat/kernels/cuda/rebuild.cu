/* The primitives with which a strategy changes the model. */
#include "splat/kernels/cuda/stages.cuh"

static __global__ void __launch_bounds__(BLOCK_GAUSSIANS) gather(gather_args a)
{
    size_t gaussian = thread_index();
    uint32_t source = gaussian < a.count ? a.sources[gaussian] : 0;
    bool kept = gaussian < a.count && !(a.zero_fresh && source & SOURCE_FRESH);
    const float *from = a.from + field_index(a.fields, 0, source & ~SOURCE_FRESH);
    column to = column_of(a.to, a.fields, gaussian);
    for (int f = 0; f < a.fields; f++)
        to[f] = kept ? __ldg(from + f * BUNDLE_GAUSSIANS) : 0.0f;
}

static __global__ void __launch_bounds__(BLOCK_GAUSSIANS) edit(edit_args a)
{
    size_t i = thread_index();
    if (i >= a.count)
        return;
    column geometry = column_of(a.geometry, GEOMETRY_FIELDS, a.edits[i].gaussian);
    for (int f = 0; f < GEOMETRY_FIELDS; f++)
        geometry[f] = a.edits[i].geometry[f];
}

static __global__ void __launch_bounds__(BLOCK_GAUSSIANS) clamp(clamp_args a)
{
    size_t gaussian = thread_index();
    if (gaussian >= a.count)
        return;
    float &value = column_of(a.array, a.fields, gaussian)[a.field];
    value = value <= a.low ? a.low : MIN(value, a.high);
}

template <typename Args>
static bool launch_on_each(struct stream *stream, const char *name, void (*function)(Args),
                           const void *args, struct error *err)
{
    const Args &a = *static_cast<const Args *>(args);
    return launch(stream, name, function, grid_over(a.count, BLOCK_GAUSSIANS), BLOCK_GAUSSIANS, a,
                  err);
}

bool cuda_gather(struct stream *stream, const void *args, struct error *err)
{
    return launch_on_each(stream, "gather", gather, args, err);
}

bool cuda_edit(struct stream *stream, const void *args, struct error *err)
{
    return launch_on_each(stream, "edit", edit, args, err);
}

bool cuda_clamp(struct stream *stream, const void *args, struct error *err)
{
    return launch_on_each(stream, "clamp", clamp, args, err);
}
