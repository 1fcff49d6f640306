/* One command's dealings with a daemon, from finding it to reporting how things went:
 *     struct session s;
 *     bool ok = session_open(&s, args) && ...(s.client, &s.err);
 *     return session_close(&s, ok); */
#pragma once

#include "client/ctl/private_daemon.h"

struct session {
    const struct arguments *args;
    struct gtrain_client *client;
    struct private_daemon daemon;
    const char *private_folder; /* As given to start it. */
    pid_t ssh_pid;              /* Or 0. */
    bool reached;               /* A daemon has answered. */
    struct error err;
};

/* Connects to the daemon that the flags name, or to the default one. */
MUST_CHECK bool session_open(struct session *session, const struct arguments *args);

/* Whether a private daemon is asked for, by --private or by running under Slurm. */
bool session_wants_private(const struct arguments *args);

/* As session_open, but starts a private daemon in `folder` if one is asked for or none is running.
 */
MUST_CHECK bool session_open_or_start(struct session *session, const struct arguments *args,
                                      const char *folder);

/* After the daemon has said that it restarts: waits for it, or starts a private one again.
 * Ctrl-C is held from then on. */
MUST_CHECK bool session_reconnect(struct session *session);

/* Disconnects, stops a private daemon and, unless `ok`, reports `err`. Follows either open. */
enum exit_code session_close(struct session *session, bool ok);

/* Prints the error, and returns the exit code that goes with it. */
enum exit_code report_failure(const struct error *err);
