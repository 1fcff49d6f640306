#include "net/socket_file.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/sockets.h"

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static bool fail_with(int cause, struct error *err)
{
    if (cause == ENAMETOOLONG)
        return error_set(err, ERR_USAGE, "the file's name is too long; keep it within 80 bytes");
    return error_set(err, ERR_IO, "%s", strerror(cause));
}

/* The lock alone is no proof: a cleaner may have removed it, or the owner may not be gtraind. */
static bool remove_if_stale(const char *path, struct error *err)
{
    struct stat info;
    if (lstat(path, &info) != 0)
        return errno == ENOENT || fail_with(errno, err);
    if (!S_ISSOCK(info.st_mode))
        return error_set(err, ERR_IO, "it exists and is not a socket");
    int probe = new_socket();
    if (probe < 0)
        return fail_with(errno, err);
    int cause = unix_socket_connect(probe, path);
    close(probe);
    if (cause == 0 || cause == EAGAIN || cause == EPROTOTYPE)
        return error_set(err, ERR_DENIED, "already in use by a running program");
    if (cause != ECONNREFUSED)
        return fail_with(cause, err);
    return unlink(path) == 0 || fail_with(errno, err);
}

/* Nobody can connect before listen(2), so the mode is in place in time. */
static bool bind_with_mode(struct socket_file *file, int fd, mode_t mode, struct error *err)
{
    struct stat info;
    int cause = unix_socket_bind(fd, file->path);
    if (cause || lstat(file->path, &info) != 0)
        return fail_with(cause ? cause : errno, err);
    file->bound = true;
    file->device = info.st_dev;
    file->inode = info.st_ino;
    return chmod(file->path, mode) == 0 || fail_with(errno, err);
}

bool socket_file_open(struct socket_file *file, const char *path, mode_t mode, int *fd,
                      struct error *err)
{
    char lock_path[PATH_MAX];
    *file = (struct socket_file){0};
    *fd = new_socket();
    if (*fd < 0)
        return fail_with(errno, err);
    if (path_format(file->path, err, "%s", path) && path_format(lock_path, err, "%s.lock", path) &&
        lock_file_open(&file->lock, lock_path, err) && remove_if_stale(path, err) &&
        bind_with_mode(file, *fd, mode, err))
        return true;
    socket_file_close(file);
    close(*fd);
    return false;
}

void socket_file_close(struct socket_file *file)
{
    struct stat info;
    if (file->bound && lstat(file->path, &info) == 0 && info.st_dev == file->device &&
        info.st_ino == file->inode)
        unlink(file->path);
    file->bound = false;
    lock_file_close(&file->lock);
}
