#include "splat/schedule.h"

#define SETTLED_PROGRESS 0.02 /* Before it, the pace says little. */

struct schedule schedule_by_steps(int64_t steps)
{
    return (struct schedule){.steps = steps, .most_steps = steps};
}

struct schedule schedule_by_time(double now, double deadline, int64_t most_steps,
                                 int64_t expected_steps)
{
    return (struct schedule){.steps = most_steps ? most_steps : expected_steps,
                             .most_steps = most_steps,
                             .start = now,
                             .deadline = deadline};
}

void schedule_resume(struct schedule *s, int64_t step)
{
    s->step = step;
    if (!schedule_is_timed(s)) {
        s->steps = s->most_steps = MAX(s->steps, step);
        s->progress = (double)step / (double)s->steps;
    } else {
        s->steps = s->progress < 1 ? MAX(s->steps, step + 1) : step;
    }
    s->previous_progress = s->progress;
}

void schedule_advance(struct schedule *s, double now)
{
    s->step++;
    s->previous_progress = s->progress;
    double by_steps = s->most_steps ? (double)s->step / (double)s->most_steps : 0;
    if (!schedule_is_timed(s)) {
        s->progress = by_steps;
        return;
    }
    double by_time = now < s->deadline ? (now - s->start) / (s->deadline - s->start) : 1;
    s->progress = MAX(s->progress, MAX(by_steps, by_time));
    if (s->progress >= SETTLED_PROGRESS)
        s->steps = (int64_t)((double)s->step / s->progress);
    s->steps = s->progress < 1 ? MAX(s->steps, s->step + 1) : s->step;
}
