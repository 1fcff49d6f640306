/* The primitives with which a strategy changes the model. */
#include "splat/kernels/cpu/cpu.h"

enum { PREFETCH_FIELDS = 3, LINE_FLOATS = 16, RECENT_LINES = 251 };

/* The cache lines that hold the sources' first field, most of them once. */
static size_t list_lines(const size_t *from, size_t count, size_t lines[BLOCK_GAUSSIANS])
{
    size_t recent[RECENT_LINES] = {0}, listed = 0;
    for (size_t i = 0; i < count; i++) {
        size_t line = from[i] / LINE_FLOATS, *seen = &recent[line % RECENT_LINES];
        lines[listed] = line * LINE_FLOATS;
        listed += *seen != line;
        *seen = line;
    }
    return listed;
}

static void gather_task(void *context, size_t block, unsigned thread)
{
    (void)thread;
    const struct gather_args a = *(const struct gather_args *)context;
    size_t first = block * BLOCK_GAUSSIANS, fields = (size_t)a.fields;
    size_t from[BLOCK_GAUSSIANS] = {0}, count = MIN(a.count - first, BLOCK_GAUSSIANS);
    uint32_t keep[BLOCK_GAUSSIANS] = {0};
    for (size_t i = 0; i < count; i++) {
        uint32_t source = a.sources[first + i];
        from[i] = field_index(fields, 0, source & ~SOURCE_FRESH);
        keep[i] = a.zero_fresh && source & SOURCE_FRESH ? 0 : UINT32_MAX;
    }
    float *out = a.to + first * fields;
    size_t lines[BLOCK_GAUSSIANS] = {0}, line_count = list_lines(from, count, lines);
    for (size_t field = 0; field < fields * BLOCK_GAUSSIANS; field += BLOCK_GAUSSIANS) {
        size_t ahead = field + (size_t)PREFETCH_FIELDS * BLOCK_GAUSSIANS;
        for (size_t i = 0; i < line_count; i++)
            __builtin_prefetch(a.from + ahead + lines[i]);
        bytes_prefetch(out + ahead, BLOCK_GAUSSIANS * sizeof *out, true);
        for (size_t at = 0; at < BLOCK_GAUSSIANS; at += LANES) {
            real values;
#pragma GCC unroll 16
            for (size_t i = 0; i < LANES; i++)
                values[i] = a.from[field + from[at + i]];
            real_store(out + field + at, real_keep((mask)uints_load(keep + at), values));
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
