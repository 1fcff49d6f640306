/* What a viewer's link holds in place of a token. Links end up in logs and browsers' histories, so
 * a ticket expires, and admits only to the methods that the page uses. It is signed with the user's
 * token, so it outlasts a restart, and not a new token. Threads: any but the loop, since another
 * user's token is on the disk. */
#pragma once

#include "net/caller.h"

#define TICKET_PATH "/t/"

enum { TICKET_TEXT_BYTES = 33, TICKET_DAYS = 30 };

MUST_CHECK bool ticket_issue(const struct service *service, uid_t uid, char text[TICKET_TEXT_BYTES],
                             struct error *err);
MUST_CHECK bool ticket_identify(const struct service *service, const char *text, uid_t *uid);
