#include "runtime/spread.h"

#include "runtime/team.h"

struct spreading {
    size_t count, range_size;
    range_task *task;
    void *context;
};

static void run_range(void *context, size_t range, unsigned thread)
{
    (void)thread;
    const struct spreading *s = context;
    s->task(s->context, range * s->range_size, MIN((range + 1) * s->range_size, s->count));
}

void spread_by(size_t count, size_t range_size, range_task *task, void *context)
{
    struct spreading s = {count, range_size, task, context};
    size_t ranges = DIV_UP(count, range_size), cores = ranges > 1 ? cores_allowed() : 1;
    struct team *team = NULL;
    struct error ignored;
    bool has_team = ranges > 1 && team_open((unsigned)MIN(ranges, cores), &team, &ignored);
    team_run(has_team ? team : NULL, ranges, run_range, &s);
    team_close(team);
}
