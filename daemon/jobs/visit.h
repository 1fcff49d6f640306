/* A viewer's way to a job's work: borrowed between steps while it trains, and otherwise read from
 * its files onto a device. Whatever job trains on that device stands still meanwhile, and is
 * charged the time, so that viewers together never take more than their share of it.
 * Ownership: a visit holds its job. Threads: one at a time for a visit, and never the loop; the
 * job_* calls here never wait. */
#pragma once

#include "jobs/queue.h"

struct visit;

struct sight {
    const struct job_viewing *viewing;
    void *subject;
    int64_t step;
};

/* Once `cancelled` is set, waits and loads end early. NULL without memory. */
struct visit *visit_new(struct job *job, const atomic_bool *cancelled);
void visit_free(struct visit *visit);

/* Waits for its turn. ERR_NOT_FOUND means that there is nothing to see for now, and ERR_USAGE that
 * its kind never shows anything. */
MUST_CHECK bool visit_enter(struct visit *visit, struct sight *out, struct error *err);
void visit_leave(struct visit *visit);

/* After leaving and whatever work followed, such as encoding, which on a CPU is at the job's cost
 * too. Returns the seconds that training has lost. */
double visit_settle(struct visit *visit);

/* Inside a visit: the job's folder for the SIBR viewer, which is written if it is missing. */
MUST_CHECK bool visit_scene_folder(struct visit *visit, const struct sight *sight,
                                   char path[PATH_MAX], struct error *err);

/* Notes that somebody looks at the job, and says how it stands. */
struct glance {
    int64_t step;
    bool is_training; /* Running, and not held. */
    bool is_removed;
};

struct glance job_glance(struct job *job, bool is_idle);

/* Adds to the number of viewers that keep it from its next step, and from its last. */
void job_change_holds(struct job *job, int step_holds, int end_holds);
