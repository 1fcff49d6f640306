#include "base/folders.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool cannot_read(const char *path, int cause, struct error *err)
{
    return error_set(err, cause == ENOENT ? ERR_NOT_FOUND : ERR_IO, "cannot read %s: %s", path,
                     strerror(cause));
}

bool folder_walk(const char *top, enum folder_links links, folder_visitor *visit, void *context,
                 struct error *err)
{
    char *const tops[] = {(char *)top, NULL};
    int options = FTS_NOCHDIR | (links == FOLDER_FOLLOW_LINKS ? FTS_LOGICAL : FTS_PHYSICAL);
    FTS *tree = fts_open(tops, options, by_name);
    if (!tree)
        return cannot_read(top, errno, err);
    bool ok = true;
    FTSENT *at;
    for (errno = 0; ok && (at = fts_read(tree)); errno = 0) {
        if (at->fts_info == FTS_D || at->fts_info == FTS_F) {
            const char *rest = at->fts_level ? at->fts_path + strlen(top) : "";
            struct folder_entry entry = {
                .path = at->fts_path, .name = rest + (*rest == '/'), .info = at->fts_statp};
            ok = visit(context, &entry, err);
            if (entry.skip)
                fts_set(tree, at, FTS_SKIP);
        } else if (at->fts_info == FTS_DNR || at->fts_info == FTS_NS || at->fts_info == FTS_ERR) {
            ok = (at->fts_level > 0 && at->fts_errno == ENOENT) ||
                 cannot_read(at->fts_path, at->fts_errno, err);
        }
    }
    ok = ok && (!errno || cannot_read(top, errno, err));
    fts_close(tree);
    return ok;
}

struct file_stamp file_stamp(const struct stat *info)
{
    struct file_stamp stamp;
    snprintf(stamp.text, sizeof stamp.text, "%ju-%jd-%jd.%09ld", (uintmax_t)info->st_ino,
             (intmax_t)info->st_size, (intmax_t)info->st_ctim.tv_sec, info->st_ctim.tv_nsec);
    return stamp;
}

static bool add_bytes(void *total, struct folder_entry *entry, struct error *err)
{
    (void)err;
    *(uint64_t *)total += file_disk_bytes((uint64_t)entry->info->st_size);
    return true;
}

uint64_t folder_disk_bytes(const char *top)
{
    uint64_t total = 0;
    struct error ignored;
    bool whole = folder_walk(top, FOLDER_SKIP_LINKS, add_bytes, &total, &ignored);
    (void)whole;
    return total;
}

bool file_sync(const char *path, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    /* EINVAL: some network file systems cannot sync a folder. */
    int cause = fd < 0 || (fsync(fd) != 0 && errno != EINVAL) ? errno : 0;
    if (fd >= 0)
        close(fd);
    return !cause || error_set(err, ERR_IO, "cannot write %s: %s", path, strerror(cause));
}

static bool sync_entry(void *context, struct folder_entry *entry, struct error *err)
{
    (void)context;
    return file_sync(entry->path, err);
}

bool folder_sync(const char *top, struct error *err)
{
    return folder_walk(top, FOLDER_SKIP_LINKS, sync_entry, NULL, err);
}

/* Without a flag that waits, this leaves a failed write for the sync to report. */
static bool hasten_entry(void *context, struct folder_entry *entry, struct error *err)
{
    (void)context, (void)err;
    int fd = open(entry->path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        close(fd);
    }
    return true;
}

void folder_hasten(const char *top)
{
    struct error ignored;
    bool whole = folder_walk(top, FOLDER_SKIP_LINKS, hasten_entry, NULL, &ignored);
    (void)whole;
}

bool file_write_all(int fd, const void *data, size_t bytes)
{
    for (const char *at = data; bytes > 0;) {
        ssize_t written = write(fd, at, bytes);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return false;
        at += written;
        bytes -= (size_t)written;
    }
    return true;
}

bool folder_make_parent(const char *path, mode_t mode, struct error *err)
{
    char parent[PATH_MAX];
    const char *slash = strrchr(path, '/');
    return !slash || slash == path ||
           (path_format(parent, err, "%.*s", (int)(slash - path), path) &&
            folder_make(parent, mode, err));
}

bool path_stays_inside(const char *name)
{
    for (;; name++) {
        size_t length = strcspn(name, "/");
        if (length > NAME_MAX || (length <= 2 && strspn(name, ".") == length))
            return false;
        name += length;
        if (!*name)
            return true;
    }
}

bool path_is_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    while (length > 0 && folder[length - 1] == '/')
        length--;
    return folder[0] && strncmp(path, folder, length) == 0 &&
           (!path[length] || path[length] == '/');
}
