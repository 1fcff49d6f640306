/* A splat job as a snapshot. Randomness and the order of views are functions of the seed and the
 * step, so they need no array. Threads: the job's runner. */
#pragma once

#include "splat/trainer.h"

/* Stored as doubles, in this order. A later version may append, and reads what is missing as 0. */
struct state_facts {
    double version;
    double count, sh_degree, sh_degree_in_use, generation;
    double step, planned_steps, progress, previous_progress;
    double seconds_left, seconds_of_schedule; /* Under a time limit. */
    double seed_count, weighed_at, max_gaussians, memory_capped, loss;
    double origin[3], scale, export_offset[3], antialias, broken;
    double time_limit, asked_steps; /* The options. A timed state may lack both. */
    double lean_harmonics;
};

/* It borrows from its snapshot, and is not to be copied. */
struct state {
    struct state_facts facts;
    struct model_arrays model;
    const struct snapshot *snapshot; /* The one that was given, or else `upgraded`. */
    struct snapshot upgraded;        /* A copy of an earlier version, in today's layout. */
};

const char *state_array_name(enum model_array array);

MUST_CHECK bool state_save(struct trainer *t, struct snapshot *snapshot, struct error *err);

/* The caller closes it, also after a failure. */
MUST_CHECK bool state_open(const struct snapshot *snapshot, struct state *state, struct error *err);
void state_close(struct state *state);

/* Refuses a snapshot of another scene. */
MUST_CHECK bool state_check_scene(const struct snapshot *snapshot, const struct scene *scene,
                                  struct error *err);
