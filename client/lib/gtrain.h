/* The installed header, as the tree sees it: with the tree's own type for errors. */
#pragma once

#include <limits.h>

#include "base/error.h"

#define GTRAIN_CLIENT_HAS_ERROR_TYPE
typedef struct error gtrain_client_error;

#include "client/lib/include/gtrain/client.h"

#define SAME_CODE(name) ((int)ERR_##name == (int)GTRAIN_CLIENT_##name)
_Static_assert(sizeof(struct error) == sizeof(struct gtrain_client_error) &&
                   offsetof(struct error, text) == offsetof(struct gtrain_client_error, text) &&
                   SAME_CODE(USAGE) && SAME_CODE(INPUT) && SAME_CODE(IO) && SAME_CODE(MEMORY) &&
                   SAME_CODE(DEVICE) && SAME_CODE(CANCELLED) && SAME_CODE(NOT_FOUND) &&
                   SAME_CODE(DENIED) && PATH_MAX == GTRAIN_CLIENT_PATH_BYTES,
               "these are the installed library's ABI");
#undef SAME_CODE

/* As gtrain_fetch, for a job that is done. It links or copies the files from `nearby`, the daemon's
 * own folder of them, which is quicker; with NULL, the daemon sends them. */
MUST_CHECK bool gtrain_fetch_nearby(struct gtrain_client *client, int64_t id, const char *nearby,
                                    const char *folder, cJSON **files, struct error *err);
