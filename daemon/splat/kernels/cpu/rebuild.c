/* The primitives with which a strategy changes the model. */
#include "splat/kernels/cpu/cpu.h"

enum { GATHER_AHEAD = 2 * BUNDLE_GAUSSIANS };

FORMULA const float *source_fields(const struct gather_args *a, size_t gaussian)
{
    return a->from + field_index((size_t)a->fields, 0, a->sources[gaussian] & ~SOURCE_FRESH);
}

/* Neighbours mostly come from one bundle, whose fields are asked for once. */
FORMULA void sources_prefetch(const struct gather_args *a, size_t first)
{
    for (size_t i = first; i < MIN(first + LANES, a->count); i++)
        if ((a->sources[i] ^ a->sources[i - 1]) % SOURCE_FRESH >= BUNDLE_GAUSSIANS)
            for (int f = 0; f < a->fields; f++)
                field_prefetch(source_fields(a, i), f);
}

static void gather_task(void *context, size_t block, unsigned thread)
{
    (void)thread;
    const struct gather_args a = *(const struct gather_args *)context;
    for (size_t vector = 0; vector < BLOCK_VECTORS; vector++) {
        size_t first = block * BLOCK_GAUSSIANS + vector * LANES;
        const float *from[LANES];
        mask keep = {0};
        for (size_t i = 0; i < LANES; i++) {
            bool used = first + i < a.count;
            from[i] = used ? source_fields(&a, first + i) : a.from;
            keep[i] = -(used && !(a.zero_fresh && a.sources[first + i] & SOURCE_FRESH));
        }
        sources_prefetch(&a, first + GATHER_AHEAD);
        float *to = a.to + field_index((size_t)a.fields, 0, first);
        for (int f = 0; f < a.fields; f++) {
            real values = {0};
#pragma GCC unroll 16
            for (size_t i = 0; i < LANES; i++)
                values[i] = from[i][(size_t)f * BUNDLE_GAUSSIANS];
            field_store(to, f, real_keep(keep, values));
        }
    }
}

bool cpu_gather(struct stream *stream, const void *args, struct error *err)
{
    (void)err;
    struct gather_args a = *(const struct gather_args *)args;
    team_run_with_guest(stream_team(stream), block_count(a.count), gather_task, &a);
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
