/* The name of a Unix socket: taken only if no live program has it, and removed only while it is
 * still ours. PATH.lock settles races between daemons. */
#pragma once

#include "jobs/lock_file.h"

struct socket_file {
    char path[PATH_MAX];
    struct lock_file lock;
    bool bound;
    dev_t device;
    ino_t inode;
};

/* Gives a bound socket with that mode, which the caller owns and has yet to listen on. */
MUST_CHECK bool socket_file_open(struct socket_file *file, const char *path, mode_t mode, int *fd,
                                 struct error *err);
void socket_file_close(struct socket_file *file); /* Accepts a zeroed or closed one. */
