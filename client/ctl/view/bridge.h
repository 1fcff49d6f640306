/* `view --sibr`: a local port that speaks the SIBR viewer's protocol, and passes each request to
 * the daemon over the session. The viewer opens a folder on its own machine, so each job's is
 * copied here. */
#pragma once

#include "client/ctl/session.h"

/* Serves one viewer at a time, until Ctrl-C makes it fail with ERR_CANCELLED. `id` is the chosen
 * job or 0, `view` the result of that method, and `scratch` an empty folder. */
MUST_CHECK bool bridge_run(struct session *session, int64_t id, const cJSON *view,
                           const char *scratch);
