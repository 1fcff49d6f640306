/* One job in the processes of an MPI launch. Rank 0 is an ordinary private daemon, with the queue
 * and the checkpoints. Its kind announces each call on its table, and the other ranks make the same
 * call. Threads: the job's runner. */
#pragma once

#include "runtime/job_kind.h"

enum lockstep_call { LOCKSTEP_OPEN, LOCKSTEP_STEP, LOCKSTEP_SAVE, LOCKSTEP_EXPORT, LOCKSTEP_CLOSE };

/* It stays zeroed, and its functions do nothing, in any process but a launch's rank 0. */
struct lockstep {
    struct cluster *cluster;
    const struct job_kind *kind;
    const struct job_host *host;
    void *asked; /* The options, before the kind fills them in. */
    bool exported;
};

/* For `plan`: makes the offer that of all the ranks. */
MUST_CHECK bool lockstep_widen_offer(struct device_offer *offer, struct error *err);

/* These go before and after the work of `prepare`. The others load only then, and so find what this
 * one has posed or unpacked. */
MUST_CHECK bool lockstep_open(struct lockstep *l, const struct job_kind *kind,
                              const struct job_host *host, struct error *err);
MUST_CHECK bool lockstep_announce_job(struct lockstep *l, struct error *err);

/* Sends the checkpoint along, and gives the devices their cluster. */
MUST_CHECK bool lockstep_announce_open(struct lockstep *l, struct job_devices *devices,
                                       struct error *err);
MUST_CHECK bool lockstep_announce(struct lockstep *l, enum lockstep_call call, struct error *err);

/* Ends each call: returns `ok`, and tells the others of a failure. */
bool lockstep_result(struct lockstep *l, bool ok, const struct error *err);

/* These go before and after the work of `close`. */
void lockstep_announce_close(struct lockstep *l);
void lockstep_close(struct lockstep *l);

/* All that a daemon does before it serves. Under a launch, rank 0's then ends with its gtrainctl,
 * so that none lingers on dead peers. On any other rank it runs the whole job, and returns false
 * with the exit status. */
bool lockstep_join(const struct job_kind *const *kinds, const struct device_settings *devices,
                   int *exit_status);
