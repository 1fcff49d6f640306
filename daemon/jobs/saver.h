/* A runner's checkpoints. The runner stops only to take the snapshot, and to write one that has
 * borrowed; a thread of the saver's own does the rest, one at a time. Threads: the runner's. */
#pragma once

#include "jobs/checkpoint.h"
#include "jobs/job.h"

/* Set the first three fields, and zero the rest. */
struct saver {
    struct job *job;
    const char *folder;
    double last_at; /* By clock_seconds: when the last one was taken, or training began. */

    int64_t step; /* Of the last one taken. */
    double cost_seconds;
    bool is_writing;
    pthread_t thread;

    /* The writer's, until it has ended. */
    atomic_bool has_ended;
    struct checkpoint checkpoint;
    struct checkpoint_draft draft;
    double write_seconds;
    bool is_drafted, written, has_synced_folder;
    struct error err;
};

/* Whether `interval_seconds` have passed, and enough more that checkpoints stay cheap. */
bool saver_is_due(const struct saver *saver, double now, double interval_seconds);

/* Takes a snapshot of the kind's `state`, and starts to write it. The last one has been finished.
 */
MUST_CHECK bool saver_begin(struct saver *saver, void *state, int64_t step, double train_seconds,
                            struct error *err);

/* Both report a write that failed, once. The first waits for it, and the second does not. */
MUST_CHECK bool saver_finish(struct saver *saver, struct error *err);
MUST_CHECK bool saver_poll(struct saver *saver, struct error *err);
