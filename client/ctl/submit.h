/* A scene's way to the daemon, and into its queue. */
#pragma once

#include "client/ctl/session.h"

/* Makes `path` absolute. A scene that should be on this machine must exist. */
MUST_CHECK bool job_locate_input(const struct arguments *args, const char *path,
                                 char input[PATH_MAX], struct error *err);

/* Uploads it if the daemon cannot read it. One that this machine lacks is taken to be there. */
MUST_CHECK bool job_deliver(struct session *session, const char *path, char remote[PATH_MAX]);

/* The options that were given, with each path among them as the daemon can read it. */
MUST_CHECK bool job_deliver_options(struct session *session, cJSON **options);

/* Uploads what the daemon cannot read. A job with a `key` is attached to the session. */
MUST_CHECK bool job_submit(struct session *session, const char *input, const char *key,
                           cJSON **job);
