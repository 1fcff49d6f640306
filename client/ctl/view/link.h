/* The link that opens the daemon's page, logged in. */
#pragma once

#include "client/ctl/session.h"

/* The result of `view`, for a job or with id 0 for none. With `chooses`, SIBR viewers turn to it.
 */
MUST_CHECK bool link_fetch(struct session *session, int64_t id, bool chooses, cJSON **view);

/* For `train`: one line on stderr, if the daemon has a page. */
void link_mention(struct session *session, int64_t id);

/* For `view`: prints it, and from a terminal opens it. Fails if the daemon has no page. */
MUST_CHECK bool link_present(struct session *session, const cJSON *view);
