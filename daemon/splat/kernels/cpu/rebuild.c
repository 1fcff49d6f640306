/* The primitives with which a strategy changes the model. */
#include "splat/kernels/cpu/cpu.h"

enum { FIELDS_AT_ONCE = 3 };

static void gather_task(void *context, size_t block, unsigned thread)
{
    (void)thread;
    const struct gather_args a = *(const struct gather_args *)context;
    size_t first = block * BLOCK_GAUSSIANS, fields = (size_t)a.fields;
    size_t from[BLOCK_GAUSSIANS], to[BLOCK_GAUSSIANS], kept = 0;
    for (size_t i = 0; i < MIN(a.count - first, BLOCK_GAUSSIANS); i++) {
        uint32_t source = a.sources[first + i];
        from[kept] = field_index(fields, 0, source & ~SOURCE_FRESH);
        to[kept] = i;
        kept += !(a.zero_fresh && source & SOURCE_FRESH);
    }
    float *out = a.to + first * fields;
    if (kept < BLOCK_GAUSSIANS)
        memset(out, 0, fields * BLOCK_GAUSSIANS * sizeof *out);
    size_t field = 0; /* Several share an index's load, and are few enough to stay in the cache. */
    for (; field + FIELDS_AT_ONCE <= fields; field += FIELDS_AT_ONCE)
        for (size_t i = 0; i < kept; i++)
            for (size_t f = field; f < field + FIELDS_AT_ONCE; f++)
                out[f * BLOCK_GAUSSIANS + to[i]] = a.from[f * BLOCK_GAUSSIANS + from[i]];
    for (; field < fields; field++)
        for (size_t i = 0; i < kept; i++)
            out[field * BLOCK_GAUSSIANS + to[i]] = a.from[field * BLOCK_GAUSSIANS + from[i]];
}

bool cpu_gather(struct stream *stream, const void *args, struct error *err)
{
    (void)err;
    struct gather_args a = *(const struct gather_args *)args;
    team_run(stream_team(stream), block_count(a.count), gather_task, &a);
    return true;
}

enum { TASK_GAUSSIANS = 4096 };

static void edit_task(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct edit_args *a = context;
    for (size_t i = task * TASK_GAUSSIANS; i < MIN((task + 1) * TASK_GAUSSIANS, a->count); i++)
        for (size_t f = 0; f < GEOMETRY_FIELDS; f++)
            a->geometry[field_index(GEOMETRY_FIELDS, f, a->edits[i].gaussian)] =
                a->edits[i].geometry[f];
}

bool cpu_edit(struct stream *stream, const void *args, struct error *err)
{
    (void)err;
    struct edit_args a = *(const struct edit_args *)args;
    team_run(stream_team(stream), DIV_UP(a.count, TASK_GAUSSIANS), edit_task, &a);
    return true;
}

static void clamp_task(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct clamp_args *a = context;
    for (size_t i = task * TASK_GAUSSIANS; i < MIN((task + 1) * TASK_GAUSSIANS, a->count); i++) {
        float *value = &a->array[field_index((size_t)a->fields, (size_t)a->field, i)];
        /* Packed moments may look like a denormal, which compares equal to zero. */
        *value = *value <= a->low ? a->low : MIN(*value, a->high);
    }
}

bool cpu_clamp(struct stream *stream, const void *args, struct error *err)
{
    (void)err;
    struct clamp_args a = *(const struct clamp_args *)args;
    team_run(stream_team(stream), DIV_UP(a.count, TASK_GAUSSIANS), clamp_task, &a);
    return true;
}
