/* What another user could do with a file, worked out from its owner, mode and ACL: the daemon has
 * no privilege with which to become that user and try. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

enum { RIGHTS_MAX_GROUPS = 1024 };
enum right { RIGHT_READ, RIGHT_SEARCH };

struct identity {
    uid_t uid;
    gid_t groups[RIGHTS_MAX_GROUPS];
    int group_count;
};

/* Asks the user database, which may take a while. A user that it lacks is in no group. */
void identity_find(struct identity *identity, uid_t uid);

/* `path` leads to the file that `info` describes. When in doubt, the answer is no. */
bool identity_has_right(const struct identity *identity, const char *path, const struct stat *info,
                        enum right right);
