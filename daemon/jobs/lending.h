/* How a runner lends its job to viewers: between two steps it lets its ops end and stands still,
 * so that a frame sees a whole model and takes no memory from a step.
 * The runner keeps the clock: it stands still only as often as the viewers' share allows.
 * Threads: the queue's lock guards all of this. */
#pragma once

#include "base/error.h"

struct job;
struct runner;

struct lending {
    bool is_stepping; /* From the first step to the last; `state` is then the kind's. */
    void *state;
    int step_holds, end_holds; /* Viewers that want no step, or no last step. */
    int askers;
    bool is_held, is_standing, is_taken;

    /* By clock_seconds. */
    double paid_at;     /* When the time that viewers have taken is made up for. */
    double watched_at;  /* Of the last request, or 0. */
    double attended_at; /* The same, of one that was not idle. */
    double assessed_at, assessing_seconds;
};

/* For the runner. The first is locked, and costs a few comparisons. The second returns within a
 * tenth of a second of the last viewer, and adds the time that it was held to *held_seconds. */
bool lending_is_due(struct job *job, double now);
MUST_CHECK bool lending_serve(struct runner *runner, double *held_seconds, struct error *err);
void lending_set_stepping(struct runner *runner, bool is_stepping);

/* For a viewer; locked. Waits until the runner stands still. False if it is no longer stepping. */
bool lending_take(struct job *job, const _Atomic bool *cancelled);
void lending_give_back(struct job *job);
void lending_charge(struct job *job, double began_at, double seconds);
