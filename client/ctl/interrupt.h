/* Lets a command clean up before it dies of Ctrl-C, SIGTERM or a hang-up. */
#pragma once

#include "client/lib/gtrain.h"

/* From here on these signals stay pending, and make the client's calls fail with ERR_CANCELLED.
 * One that is ignored, as under nohup, stays ignored. */
MUST_CHECK bool interrupt_hold(struct gtrain_client *client, struct error *err);

void interrupt_defer(void); /* The same, for a command with no client. */

/* Only makes a descriptor that is readable while one is pending; the caller closes it. */
MUST_CHECK bool interrupt_open(int *fd, struct error *err);

bool interrupt_is_pending(void);

/* Does not return if a signal is pending: a shell stops its loop only for a child that died of
 * Ctrl-C. */
void interrupt_release(void);
