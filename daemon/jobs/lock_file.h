/* One process at a time, by flock(2): the kernel lets go however the holder ends. */
#pragma once

#include "base/paths.h"

struct lock_file {
    bool held;
    int fd;
    char path[PATH_MAX];
};

/* Waits up to a second, since a holder that was just killed takes a moment to end. */
MUST_CHECK bool lock_file_open(struct lock_file *lock, const char *path, struct error *err);
void lock_file_close(struct lock_file *lock); /* Removes the file. Accepts a zeroed lock. */
