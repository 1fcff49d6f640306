/* How far a run has come, by its steps or by the clock.
 * Only a time limit reads the clock; without one, a run is a function of its steps. */
#pragma once

#include "base/common.h"

struct schedule {
    int64_t step;  /* Steps begun. */
    int64_t steps; /* In all; under a time limit, an estimate until the last step. */
    double progress, previous_progress; /* Before this step and the one before, from 0 to 1. */

    int64_t most_steps;     /* 0 for as many as the time allows. */
    double start, deadline; /* clock_seconds; a deadline of 0 is none */
    double held_seconds;    /* By viewers. Take it off the clock before comparing with those two. */
};

struct schedule schedule_by_steps(int64_t steps);

/* `expected_steps` stands until there is a pace to go by. */
struct schedule schedule_by_time(double now, double deadline, int64_t most_steps,
                                 int64_t expected_steps);

/* Goes on after so many steps, which may be all of them or more. */
void schedule_resume(struct schedule *s, int64_t step);

/* Counts a step, which will be over at `now`. */
void schedule_advance(struct schedule *s, double now);

static inline bool schedule_is_timed(const struct schedule *s) { return s->deadline != 0; }
static inline bool schedule_is_over(const struct schedule *s) { return s->step >= s->steps; }
