#include "client/ctl/output_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/paths.h"

static bool cannot_write(const char *path, int cause, struct error *err)
{
    return error_set(err, ERR_IO, "cannot write in the output folder %s: %s", path,
                     strerror(cause));
}

/* access(2) would pass root on /proc, and anyone on a full disk. */
static bool write_probe(const char *path, struct error *err)
{
    char probe[PATH_MAX];
    if (!path_format(probe, err, "%s/.gtrain-probe-XXXXXX", path))
        return false;
    int fd = mkostemp(probe, O_CLOEXEC);
    if (fd < 0)
        return cannot_write(path, errno == ENOENT ? EACCES : errno, err); /* As /proc refuses. */
    unlink(probe);
    int cause = write(fd, "", 1) == 1 ? 0 : errno;
    close(fd);
    return !cause || cannot_write(path, cause, err);
}

bool output_folder_claim(const char *path, int *lock_fd, struct error *err)
{
    if (!folder_make(path, 0777, err))
        return error_prefix(err, "cannot write the output");
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return cannot_write(path, errno, err);
    /* A file system that has no locks is no reason to refuse the work. */
    bool ok = flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
              error_set(err, ERR_IO,
                        "another gtrainctl is already writing to %s; wait for it, or choose "
                        "another folder with -o",
                        path);
    if (!ok || !write_probe(path, err)) {
        close(fd);
        return false;
    }
    *lock_fd = fd;
    return true;
}
