#include "runtime/bulk.h"

#include <string.h>

enum { TASK_BYTES = 128 << 10 };

struct bulk {
    char *to;
    const char *from; /* NULL for zeros. */
    size_t bytes;
};

static void bulk_task(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct bulk *b = context;
    size_t at = task * TASK_BYTES, bytes = MIN(b->bytes - at, TASK_BYTES);
    if (b->from)
        memcpy(b->to + at, b->from + at, bytes);
    else
        memset(b->to + at, 0, bytes);
}

void bulk_copy(struct team *team, void *to, const void *from, size_t bytes)
{
    team_run(team, DIV_UP(bytes, TASK_BYTES), bulk_task, &(struct bulk){to, from, bytes});
}

void bulk_zero(struct team *team, void *to, size_t bytes) { bulk_copy(team, to, NULL, bytes); }
