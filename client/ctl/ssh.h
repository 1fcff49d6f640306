/* A daemon on another machine, through `ssh HOST gtrainctl relay`. No port need be open, and the
 * daemon sees the user that ssh logs in as. */
#pragma once

#include <sys/types.h>

#include "client/lib/gtrain.h"

/* ssh://[USER@]HOST[:PORT][/SOCKET] */
struct ssh_address {
    char destination[512]; /* All before the socket, as ssh takes it. */
    const char *socket;    /* Points into the text; empty for the default. */
};

bool is_ssh_address(const char *text);
MUST_CHECK bool ssh_address_parse(struct ssh_address *address, const char *text, struct error *err);

MUST_CHECK bool ssh_connect(const char *text, pid_t *pid, struct gtrain_client **client,
                            struct error *err);
void ssh_close(pid_t *pid); /* After its client. Accepts 0. */
