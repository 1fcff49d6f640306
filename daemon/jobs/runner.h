/* The thread that takes one job through its kind's table: prepare, open, steps, export, close. */
#pragma once

#include "jobs/host.h"
#include "jobs/saver.h"

struct runner {
    struct job *job;
    struct queue *queue;
    const struct job_kind *kind;
    struct host host;
    struct job_devices devices;
    struct job_progress progress;
    void *state;
    struct saver saver;
    double train_seconds; /* With those before its checkpoint. */
    struct outcome outcome;
};

/* Shows clients the progress, and the options as the kind has filled them in. */
void runner_publish(struct runner *runner, enum job_stage stage);

/* Opens the kind's state on the devices, from a checkpoint if there is one, and takes the steps.
 * A job that is to stop first gives ERR_CANCELLED. */
MUST_CHECK bool runner_train(struct runner *runner, struct error *err);

/* Starts to write a checkpoint, unless there is one of this step. */
MUST_CHECK bool runner_checkpoint(struct runner *runner, struct error *err);
