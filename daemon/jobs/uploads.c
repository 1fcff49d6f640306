#include "jobs/uploads.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/folders.h"
#include "jobs/job.h"

enum { MIN_KEY_DIGITS = 16, MAX_KEY_DIGITS = 64, MAX_DEPTH = 32, DAY_SECONDS = 86400 };
enum { IDLE_SECONDS = 60 }; /* After which an upload that no job names is nobody's work in hand. */

static const double RESERVED_BYTES = 0x1p32; /* For checkpoints, or half of what is free if less. */

static bool is_key(const char *text)
{
    size_t digits = strspn(text, "0123456789abcdef");
    return digits >= MIN_KEY_DIGITS && digits <= MAX_KEY_DIGITS && !text[digits];
}

bool upload_find(struct upload *upload, struct queue *queue, uid_t owner, const char *key,
                 struct error *err)
{
    char uploads[PATH_MAX];
    *upload = (struct upload){.queue = queue, .owner = owner};
    if (!is_key(key))
        return error_set(err, ERR_USAGE, "an upload's key is %d to %d hexadecimal digits",
                         MIN_KEY_DIGITS, MAX_KEY_DIGITS);
    if (!store_user_path(queue->settings.store, owner, "uploads", uploads, err) ||
        !path_format(upload->folder, err, "%s/%s", uploads, key) ||
        !path_format(upload->part, err, "%s.part", upload->folder))
        return false;
    upload->is_complete = utimensat(AT_FDCWD, upload->folder, NULL, 0) == 0;
    return true;
}

static bool check_room(const struct upload *upload, uint64_t total_bytes, struct error *err)
{
    struct statvfs disk;
    uint64_t earlier = folder_disk_bytes(upload->part); /* They will be written over. */
    uint64_t more = total_bytes - MIN(earlier, total_bytes);
    if (!quota_check(upload->queue, upload->owner, more, err))
        return false;
    if (statvfs(upload->queue->settings.store->folder, &disk) != 0 || disk.f_blocks == 0)
        return true;
    double unused = (double)disk.f_bavail * (double)disk.f_frsize;
    double spare = unused - fmin(unused / 2, RESERVED_BYTES);
    return (double)more <= spare ||
           error_set(err, ERR_DENIED,
                     "the upload has %.1f MiB, and the daemon's disk can spare %.1f MiB",
                     0x1p-20 * (double)more, 0x1p-20 * spare);
}

bool upload_begin(const struct upload *upload, uint64_t total_bytes, struct error *err)
{
    if (upload->is_complete)
        return true;
    bool has_room = check_room(upload, total_bytes, err);
    if (!has_room) { /* No command of the user's removes an upload that never became a job. */
        uploads_tidy(upload->queue, upload->owner, time_now() - IDLE_SECONDS);
        has_room = check_room(upload, total_bytes, err);
    }
    return has_room && folder_make(upload->part, 0700, err);
}

static bool write_part(const char *path, uint64_t offset, const void *data, size_t bytes,
                       struct error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    bool ok = fd >= 0 && lseek(fd, (off_t)offset, SEEK_SET) >= 0 && file_write_all(fd, data, bytes);
    int cause = ok ? 0 : errno;
    if (fd >= 0 && close(fd) != 0 && !cause)
        cause = errno;
    return !cause || error_set(err, ERR_IO, "cannot write %s: %s", path, strerror(cause));
}

static size_t count_parts(const char *name)
{
    size_t count = 1;
    for (; (name = strchr(name, '/')); name++)
        count++;
    return count;
}

bool upload_write(const struct upload *upload, const char *name, uint64_t offset, const void *data,
                  size_t bytes, struct error *err)
{
    char path[PATH_MAX];
    struct stat info;
    if (upload->is_complete)
        return true;
    if (!path_stays_inside(name) || count_parts(name) > MAX_DEPTH)
        return error_set(err, ERR_USAGE, "'%s' is not a path inside the upload, of up to %d parts",
                         name, MAX_DEPTH);
    if (utimensat(AT_FDCWD, upload->part, NULL, 0) != 0)
        return error_set(err, ERR_USAGE, "the upload has not been begun");
    if (!path_format(path, err, "%s/%s", upload->part, name))
        return false;
    bool exists = stat(path, &info) == 0;
    uint64_t size = exists ? (uint64_t)info.st_size : 0;
    if (offset > size)
        return error_set(err, ERR_USAGE, "the offset is past the end of %s", name);
    uint64_t growth = MAX(offset + bytes, size) - size;
    bool ok = quota_charge(upload->queue, upload->owner,
                           growth + (exists ? 0 : count_parts(name) * file_disk_bytes(0)), err) &&
              (exists || folder_make_parent(path, 0700, err)) &&
              write_part(path, offset, data, bytes, err);
    if (!ok) /* Or it would keep the disk full. */
        folder_remove(upload->part);
    return ok;
}

/* Never over a whole one, which a job may be reading; another client may just have finished it. */
bool upload_finish(struct upload *upload, struct error *err)
{
    char uploads[PATH_MAX];
    if (upload->is_complete)
        return true;
    bool ok = folder_sync(upload->part, err) &&
              (rename(upload->part, upload->folder) == 0 ||
               error_set(err, ERR_IO, "cannot create %s: %s", upload->folder, strerror(errno))) &&
              path_format(uploads, err, "%s/..", upload->folder) && file_sync(uploads, err);
    upload->is_complete = utimensat(AT_FDCWD, upload->folder, NULL, 0) == 0;
    return ok || (upload->is_complete && err->code == ERR_NOT_FOUND);
}

static bool is_unwanted(struct queue *queue, uid_t owner, const char *path, const char *name,
                        double unwanted_before)
{
    const struct query query = {.question = ASK_MENTIONS, .owner = owner, .text = name};
    struct stat info;
    struct error ignored;
    int64_t user_job;
    if (lstat(path, &info) != 0)
        return false;
    double asked_at = file_changed_at(&info);
    if (!is_key(name))
        unwanted_before = fmin(unwanted_before, time_now() - IDLE_SECONDS);
    if (asked_at > fmax(unwanted_before, time_now() - DAY_SECONDS))
        return false;
    return database_ask(queue->database, &query, &user_job, &ignored) && !user_job;
}

void uploads_tidy(struct queue *queue, uid_t owner, double unwanted_before)
{
    char uploads[PATH_MAX], path[PATH_MAX], doomed[PATH_MAX];
    struct error ignored;
    if (!store_user_path(queue->settings.store, owner, "uploads", uploads, &ignored))
        return;
    DIR *folder = opendir(uploads);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.' ||
            !path_format(path, &ignored, "%s/%s", uploads, entry->d_name) ||
            !is_unwanted(queue, owner, path, entry->d_name, unwanted_before + 0.001))
            continue;
        /* Half of one must never pass for the whole. */
        bool is_renamed = is_key(entry->d_name) && path_format(doomed, &ignored, "%s.old", path) &&
                          rename(path, doomed) == 0;
        folder_remove(is_renamed ? doomed : path);
    }
    if (folder)
        closedir(folder);
}
