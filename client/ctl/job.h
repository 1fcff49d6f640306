/* Following a job to its end. Failures are left in the session's `err`. */
#pragma once

#include "client/ctl/session.h"

/* Shows the log and progress on stderr until the job ends, in whatever state, or the daemon pauses
 * it. It outlasts a restart after a GPU's fault. The log is shown from line `first_line`. */
MUST_CHECK bool job_watch(struct session *session, int64_t id, bool attaches, size_t first_line,
                          cJSON **job);

/* Turns a job that is not done into an error. */
MUST_CHECK bool job_check_done(struct session *session, const cJSON *job);

/* As gtrain_wait, across restarts of the daemon. The watcher hears each line from `first_line` on,
 * once. Its `attaches` counts only after a restart. */
MUST_CHECK bool job_follow(struct session *session, int64_t id,
                           const struct gtrain_watcher *watcher, size_t first_line, cJSON **job);
