/* The steps of a job that several commands share. Failures are left in the session's `err`. */
#pragma once

#include "client/ctl/session.h"

/* Makes `path` absolute. A scene that should be on this machine must exist. */
MUST_CHECK bool job_locate_input(const struct arguments *args, const char *path,
                                 char input[PATH_MAX], struct error *err);

MUST_CHECK bool job_submit(struct session *session, const char *input, bool attached, cJSON **job);

/* Shows the log and progress on stderr until the job ends, in whatever state. */
MUST_CHECK bool job_watch(struct session *session, int64_t id, cJSON **job);

/* Turns a job that failed or was cancelled into an error. */
MUST_CHECK bool job_check_done(struct session *session, const cJSON *job);
