#include "runtime/spread.h"

enum { RANGES_WORTH_A_THREAD = 4 }; /* In a single loop. */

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

static struct team *team_of(size_t threads)
{
    struct team *team;
    struct error ignored;
    return threads > 1 && team_open((unsigned)threads, &team, &ignored) ? team : NULL;
}

static void run_ranges(struct team *team, size_t wanted_threads, struct spreading s)
{
    struct team *own =
        team || wanted_threads < 2 ? NULL : team_of(MIN(wanted_threads, cores_allowed()));
    team_run(team ? team : own, DIV_UP(s.count, s.range_size), run_range, &s);
    team_close(own);
}

void spread_by(size_t count, size_t range_size, range_task *task, void *context)
{
    run_ranges(NULL, DIV_UP(count, range_size),
               (struct spreading){count, range_size, task, context});
}

void spread(size_t count, range_task *task, void *context)
{
    spread_on(NULL, count, task, context);
}

/* Its threads spin between the loops, so it keeps within a cgroup's quota too. */
struct team *spread_team(size_t count)
{
    size_t ranges = count / SPREAD_RANGE;
    return ranges < 2 ? NULL : team_of(MIN(ranges, cores_available()));
}

void spread_on(struct team *team, size_t count, range_task *task, void *context)
{
    run_ranges(team, DIV_UP(count / SPREAD_RANGE, RANGES_WORTH_A_THREAD),
               (struct spreading){count, SPREAD_RANGE, task, context});
}
