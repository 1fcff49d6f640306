/* A gtraind that serves one command. It holds one end of a socket pair and stops when the other
 * closes, which the kernel sees to however gtrainctl ends. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "client/ctl/arguments.h"
#include "client/lib/gtrain.h"

/* All zero while there is none. */
struct private_daemon {
    pid_t pid;
    int lifeline_fd;
    char state_dir[PATH_MAX];
};

/* Under mpirun or srun, rank 0 goes on with a private daemon, and every other rank becomes one. */
MUST_CHECK bool private_daemon_join_launch(struct arguments *args, struct error *err);

/* Starts one with its state in `folder`/.gtrain, and connects. A flag that the daemon refuses is
 * ERR_USAGE. After a failure there is nothing to stop. */
MUST_CHECK bool private_daemon_start(struct private_daemon *daemon, const struct arguments *args,
                                     const char *folder, struct gtrain_client **client,
                                     struct error *err);

/* What one would answer to the method `kinds`. It opens no device and no state. */
MUST_CHECK bool private_daemon_list_kinds(const struct arguments *args, cJSON **catalogue,
                                          struct error *err);

/* Returns its wait status once it has exited; 0 if none was running. `state_dir` stays set. */
int private_daemon_stop(struct private_daemon *daemon);

/* Explains the wait status of a daemon that was still needed. */
bool private_daemon_failed(int wait_status, struct error *err);

/* Where the daemon keeps a job's results. */
MUST_CHECK bool private_daemon_results(const struct private_daemon *daemon, int64_t id,
                                       char path[PATH_MAX], struct error *err);
