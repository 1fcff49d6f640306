/* Adds one replica's gradients to another's. */
#include "splat/kernels/cpu/cpu.h"

enum { TASK_VALUES = 1 << 14 };

static void accumulate_task(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct accumulate_args a = *(const struct accumulate_args *)context;
    for (size_t i = task * TASK_VALUES; i < MIN((task + 1) * TASK_VALUES, a.count); i += LANES)
        real_store(a.to + i, real_load(a.to + i) + real_load(a.from + i));
}

bool cpu_accumulate(struct stream *stream, const void *args, struct error *err)
{
    (void)err;
    struct accumulate_args a = *(const struct accumulate_args *)args;
    team_run(stream_team(stream), DIV_UP(a.count, TASK_VALUES), accumulate_task, &a);
    return true;
}
