/* What a viewer's link holds in place of a token. Links end up in logs and browsers' histories, so
 * a ticket expires, and admits only to the methods that the page uses. It is signed with the
 * daemon's token and a salt of the user's, so it outlasts a restart, and not a renewal. Threads:
 * any but the loop, since the salt is on the disk. */
#pragma once

#include "net/caller.h"

#define TICKET_PATH "/t/"

enum { TICKET_TEXT_BYTES = 33, TICKET_DAYS = 30 };

MUST_CHECK bool ticket_issue(const struct service *service, uid_t uid, char text[TICKET_TEXT_BYTES],
                             struct error *err);
MUST_CHECK bool ticket_identify(const struct service *service, const char *text, uid_t *uid);

/* Ends every ticket that the user has. Waits. */
MUST_CHECK bool tickets_revoke(const struct service *service, uid_t uid, struct error *err);
