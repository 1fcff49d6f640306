#include "jobs/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/folders.h"
#include "runtime/job_kind.h"

/* Finds the entry whose last use is the earliest `after`. Returns that time; else INFINITY. */
static double find_oldest_entry(const char *cache, double after, char oldest[PATH_MAX])
{
    char path[PATH_MAX];
    struct error ignored;
    struct stat info;
    double oldest_use = INFINITY;
    DIR *folder = opendir(cache);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (!path_stays_inside(entry->d_name) ||
            !path_format(path, &ignored, "%s/%s", cache, entry->d_name) || lstat(path, &info) != 0)
            continue;
        double use = file_changed_at(&info);
        if (use > after && use < oldest_use && path_format(oldest, &ignored, "%s", path))
            oldest_use = use;
    }
    if (folder)
        closedir(folder);
    return oldest_use;
}

/* A job holds a shared flock on an entry while it uses it. */
static bool evict(const char *cache, const char *entry)
{
    char doomed[PATH_MAX]; /* Half an entry must never pass for a whole one. */
    struct error ignored;
    int fd = open(entry, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool evicted = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 &&
                   path_format(doomed, &ignored, "%s.old", cache) && folder_remove(doomed) &&
                   rename(entry, doomed) == 0 && folder_remove(doomed);
    if (fd >= 0)
        close(fd);
    return evicted;
}

void cache_trim(const struct store *store, uid_t uid, uint64_t allowed)
{
    char cache[PATH_MAX], entry[PATH_MAX];
    struct error ignored;
    if (!allowed || !store_user_path(store, uid, "cache", cache, &ignored))
        return;
    uint64_t used = folder_disk_bytes(cache);
    for (double use = -1; used > allowed && isfinite(use = find_oldest_entry(cache, use, entry));) {
        uint64_t bytes = folder_disk_bytes(entry);
        if (evict(cache, entry))
            used -= MIN(bytes, used);
    }
}

void cache_drop_spares(const struct store *store, uid_t uid)
{
    char cache[PATH_MAX], path[PATH_MAX];
    struct error ignored;
    DIR *folder = store_user_path(store, uid, "cache", cache, &ignored) ? opendir(cache) : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strncmp(entry->d_name, JOB_CACHE_SPARE, strlen(JOB_CACHE_SPARE)) == 0 &&
            path_format(path, &ignored, "%s/%s", cache, entry->d_name))
            evict(cache, path);
    if (folder)
        closedir(folder);
}
