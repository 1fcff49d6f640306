#pragma once

#include "client/ctl/session.h"

/* Takes a scene from submission to its results in `folder`, which the caller has claimed, and
 * closes the session. `started_seconds` is when the command began, by clock_seconds. */
enum exit_code train_into(struct session *session, const char *input, const char *folder,
                          double started_seconds);
