/* Following a job to its end. Failures are left in the session's `err`. */
#pragma once

#include "client/ctl/session.h"

/* Shows the log and progress on stderr until the job ends, in whatever state, or the daemon pauses
 * it. It outlasts a restart after a GPU's fault. `is_own` if this session has attached it. */
MUST_CHECK bool job_watch(struct session *session, int64_t id, bool is_own, cJSON **job);

/* Turns a job that is not done into an error. */
MUST_CHECK bool job_check_done(struct session *session, const cJSON *job);

/* As gtrain_wait, across restarts of the daemon; the watcher hears each line once. If it
 * `attaches`, the job is attached already: it is so again after a restart, and its earlier runs are
 * not heard. */
MUST_CHECK bool job_follow(struct session *session, int64_t id,
                           const struct gtrain_watcher *watcher, cJSON **job);
