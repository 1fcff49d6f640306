/* The secrets that admit TCP clients. Each stands for one user: STATE/token for the daemon's own,
 * and STATE/users/UID/token for any who has asked for one. */
#pragma once

#include "jobs/store.h"

enum { TOKEN_TEXT_BYTES = 1024 };

/* Only its hash stays in memory. */
struct token {
    unsigned char hash[32];
};

/* Reads the file, or creates it with mode 0600. Refuses one that others may read. */
MUST_CHECK bool token_load(struct token *token, const char *path, struct error *err);

/* Finds whose token was offered; `own` is that of the daemon's user. The time that it takes says
 * nothing about the secret. It may wait on the disk. */
MUST_CHECK bool token_identify(const struct token *own, const struct store *store,
                               const char *offered, uid_t *uid);

/* Makes the user's token if there is none, or in place of the last with `renew`. Waits. */
MUST_CHECK bool token_of_user(const struct store *store, uid_t uid, bool renew,
                              char text[TOKEN_TEXT_BYTES], struct error *err);
