#include "jobs/lock_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

static const double PATIENCE_SECONDS = 1;
enum { RETRY_MICROSECONDS = 10000 };

/* The last holder may have removed the file between our open and our lock. */
static bool is_still_named(int fd, const char *path)
{
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && lstat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

static long read_holder(int fd)
{
    char text[32] = "";
    return pread(fd, text, sizeof text - 1, 0) > 0 ? strtol(text, NULL, 10) : 0;
}

bool lock_file_open(struct lock_file *lock, const char *path, struct error *err)
{
    lock->held = false;
    if (!path_format(lock->path, err, "%s", path))
        return false;
    for (double deadline = clock_seconds() + PATIENCE_SECONDS;; usleep(RETRY_MICROSECONDS)) {
        int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
        if (fd < 0)
            return error_set(err, ERR_IO, "cannot create %s: %s", path, strerror(errno));
        int cause = flock(fd, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
        if (!cause && is_still_named(fd, path)) {
            if (ftruncate(fd, 0) == 0) /* The number only improves a message. */
                dprintf(fd, "%ld\n", (long)getpid());
            lock->fd = fd;
            lock->held = true;
            return true;
        }
        long holder = read_holder(fd);
        close(fd);
        if (cause && cause != EWOULDBLOCK)
            return error_set(err, ERR_IO, "cannot lock %s: %s", path, strerror(cause));
        if (clock_seconds() > deadline)
            return error_set(err, ERR_DENIED, "already in use by another gtraind (process %ld)",
                             holder);
    }
}

void lock_file_close(struct lock_file *lock)
{
    if (!lock->held)
        return;
    if (is_still_named(lock->fd, lock->path))
        unlink(lock->path);
    close(lock->fd);
    lock->held = false;
}
