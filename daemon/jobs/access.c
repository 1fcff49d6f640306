/* A path is followed a part at a time, by descriptor, and links by hand. So the file that is judged
 * is the file that is opened, whatever its owner renames meanwhile. */
#include "jobs/access.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/folders.h"
#include "runtime/job_kind.h"

enum { MAX_LINKS = 40, MAX_PROBED = 50000, FD_PATH_BYTES = 32 };

struct trail {
    const struct file_access *access;
    int fd; /* O_PATH */
    struct stat info;
    char here[PATH_MAX]; /* Where `fd` is, with no links; empty for the top. */
    char rest[PATH_MAX];
    int links;
};

/* Copies the next of a list's paths, and returns what follows it; NULL at the end. */
static const char *next_root(const char *list, char root[PATH_MAX])
{
    size_t length = strcspn(list, ":");
    snprintf(root, PATH_MAX, "%.*s", (int)length, list);
    return *list ? list + length + (list[length] == ':') : NULL;
}

bool access_open(struct file_access *access, const struct store *store, const char *roots,
                 uid_t uid, int64_t job_id, struct error *err)
{
    *access = (struct file_access){.is_free = uid == geteuid() && !roots[0],
                                   .state_folder = store->real_folder};
    if (access->is_free)
        return true;
    identity_find(&access->identity, uid);
    char root[PATH_MAX], real[PATH_MAX], earlier[PATH_MAX];
    while ((roots = next_root(roots, root))) {
        memcpy(earlier, access->roots, sizeof earlier);
        if (realpath(root, real) && !strchr(real, ':') && /* A drive may not be mounted yet. */
            !path_format(access->roots, err, "%s%s%s", earlier, earlier[0] ? ":" : "", real))
            return false;
    }
    return store_user_path(store, uid, "uploads", access->own[0], err) &&
           store_user_path(store, uid, "cache", access->own[1], err) &&
           (!job_id || store_job_path(store, job_id, "work", access->own[2], err));
}

static bool is_own(const struct file_access *access, const char *path)
{
    for (size_t i = 0; i < ACCESS_OWN_FOLDERS; i++)
        if (path_is_within(path, access->own[i]))
            return true;
    return false;
}

static bool leads_to_own(const struct file_access *access, const char *path)
{
    for (size_t i = 0; i < ACCESS_OWN_FOLDERS; i++)
        if (path_is_within(access->own[i], path))
            return true;
    return is_own(access, path);
}

static bool is_under_a_root(const struct file_access *access, const char *path)
{
    char root[PATH_MAX];
    for (const char *list = access->roots; (list = next_root(list, root));)
        if (path_is_within(path, root))
            return !path_is_within(path, access->state_folder);
    return false;
}

static bool fail_with(int cause, struct error *err)
{
    enum error_code code = cause == ENOENT || cause == ENOTDIR ? ERR_NOT_FOUND
                           : cause == EACCES                   ? ERR_DENIED
                                                               : ERR_IO;
    return error_set(err, code, "%s", strerror(cause));
}

static const char *fd_path(int fd, char path[FD_PATH_BYTES])
{
    snprintf(path, FD_PATH_BYTES, "/proc/self/fd/%d", fd);
    return path;
}

static bool check_right(const struct trail *trail, enum right right, struct error *err)
{
    char path[FD_PATH_BYTES];
    const struct identity *identity = &trail->access->identity;
    return identity_has_right(identity, fd_path(trail->fd, path), &trail->info, right) ||
           error_set(err, ERR_DENIED, "user %u may not read it", (unsigned)identity->uid);
}

/* Takes `fd`. */
static bool move_to(struct trail *trail, int fd, const char *here, struct error *err)
{
    if (fd < 0)
        return fail_with(errno, err);
    if (trail->fd >= 0)
        close(trail->fd);
    trail->fd = fd;
    return (fstat(fd, &trail->info) == 0 || fail_with(errno, err)) &&
           path_format(trail->here, err, "%s", here);
}

static bool move_to_top(struct trail *trail, struct error *err)
{
    return move_to(trail, open("/", O_PATH | O_CLOEXEC), "", err);
}

static bool follow_link(struct trail *trail, int link_fd, struct error *err)
{
    char target[PATH_MAX], joined[PATH_MAX];
    ssize_t length = readlinkat(link_fd, "", target, sizeof target);
    if (length <= 0 || ++trail->links > MAX_LINKS)
        return fail_with(length < 0 ? errno : ELOOP, err);
    return path_format(joined, err, "%.*s/%s", (int)length, target, trail->rest) &&
           path_format(trail->rest, err, "%s", joined) &&
           (target[0] != '/' || move_to_top(trail, err));
}

/* A folder may have moved since we passed it, so ".." is reached from the top again. */
static bool go_up(struct trail *trail, struct error *err)
{
    char joined[PATH_MAX];
    const char *slash = strrchr(trail->here, '/');
    return path_format(joined, err, "%.*s/%s", slash ? (int)(slash - trail->here) : 0, trail->here,
                       trail->rest) &&
           path_format(trail->rest, err, "%s", joined) && move_to_top(trail, err);
}

static bool take_step(struct trail *trail, struct error *err)
{
    char name[PATH_MAX], next[PATH_MAX];
    size_t length = strcspn(trail->rest, "/");
    snprintf(name, sizeof name, "%.*s", (int)length, trail->rest);
    const char *after = trail->rest + length + strspn(trail->rest + length, "/");
    memmove(trail->rest, after, strlen(after) + 1);
    if (!name[0] || strcmp(name, ".") == 0)
        return true;
    if (!S_ISDIR(trail->info.st_mode))
        return fail_with(ENOTDIR, err);
    if (strcmp(name, "..") == 0)
        return (is_own(trail->access, trail->here) || check_right(trail, RIGHT_SEARCH, err)) &&
               go_up(trail, err);
    if (!path_format(next, err, "%s/%s", trail->here, name) ||
        (!leads_to_own(trail->access, next) && !check_right(trail, RIGHT_SEARCH, err)))
        return false;
    struct stat info;
    int fd = openat(trail->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &info) != 0 || !S_ISLNK(info.st_mode))
        return move_to(trail, fd, next, err);
    bool ok = follow_link(trail, fd, err);
    close(fd);
    return ok;
}

static bool open_end(const struct trail *trail, int *fd, struct error *err)
{
    const char *here = trail->here[0] ? trail->here : "/";
    char path[FD_PATH_BYTES];
    if (!is_own(trail->access, here)) {
        if (!is_under_a_root(trail->access, here))
            return error_set(err, ERR_DENIED, "it is outside the daemon's data roots; upload it");
        if (!check_right(trail, RIGHT_READ, err))
            return false;
    }
    if (!S_ISREG(trail->info.st_mode) && !S_ISDIR(trail->info.st_mode))
        return error_set(err, ERR_INPUT, "it is not a regular file");
    *fd = open(fd_path(trail->fd, path), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return *fd >= 0 || fail_with(errno, err);
}

bool access_open_input(const struct file_access *access, const char *path, int *fd,
                       struct error *err)
{
    if (access->is_free)
        return job_open_input(&(const struct job_host){0}, path, fd, err);
    if (path[0] != '/')
        return error_set(err, ERR_DENIED, "its path is not absolute");
    struct trail trail = {.access = access, .fd = -1};
    bool ok = path_format(trail.rest, err, "%s", path) && move_to_top(&trail, err);
    while (ok && trail.rest[0])
        ok = take_step(&trail, err);
    ok = ok && open_end(&trail, fd, err);
    if (trail.fd >= 0)
        close(trail.fd);
    return ok;
}

struct probe {
    const struct file_access *access;
    size_t count;
};

static bool probe_entry(void *context, struct folder_entry *entry, struct error *err)
{
    struct probe *probe = context;
    int fd;
    entry->skip = ++probe->count > MAX_PROBED;
    if (entry->skip)
        return true;
    if (!access_open_input(probe->access, entry->path, &fd, err))
        return false;
    close(fd);
    return true;
}

bool access_probe(const struct file_access *access, const char *path, struct stat *info,
                  struct error *err)
{
    int fd;
    if (!access_open_input(access, path, &fd, err))
        return false;
    bool ok = fstat(fd, info) == 0 || fail_with(errno, err);
    close(fd);
    /* The walk runs with the daemon's rights, so its message is not passed on. */
    struct probe probe = {.access = access};
    return ok &&
           (access->is_free || folder_walk(path, FOLDER_FOLLOW_LINKS, probe_entry, &probe, err) ||
            error_set(err, ERR_DENIED, "the daemon may not read all that it holds"));
}
