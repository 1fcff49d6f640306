/* Whole trees of files. Every call waits on the disk. */
#pragma once

#include <sys/stat.h>

#include "base/paths.h"

struct folder_entry {
    const char *path;
    const char *name; /* From the top of the walk; empty for the top itself. */
    const struct stat *info;
    bool skip; /* A visitor sets this to stay out of a folder. */
};

typedef bool folder_visitor(void *context, struct folder_entry *entry, struct error *err);

enum folder_links { FOLDER_SKIP_LINKS, FOLDER_FOLLOW_LINKS };

/* Visits the folders and regular files in name order, each folder before its content. `top` may be
 * a file. A missing one is ERR_NOT_FOUND; whatever vanishes meanwhile is passed over. */
MUST_CHECK bool folder_walk(const char *top, enum folder_links links, folder_visitor *visit,
                            void *context, struct error *err);

/* Even an empty file takes a block. */
static inline uint64_t file_disk_bytes(uint64_t bytes) { return ROUND_UP(MAX(bytes, 1), 4096); }

/* Tells one file, as it is now, from any other: two machines that agree on it see the same. */
struct file_stamp {
    char text[80];
};

struct file_stamp file_stamp(const struct stat *info);

/* Seconds since 1970. */
static inline double file_changed_at(const struct stat *info)
{
    return (double)info->st_mtim.tv_sec + 1e-9 * (double)info->st_mtim.tv_nsec;
}

uint64_t folder_disk_bytes(const char *top); /* As far as it can be read. */

/* These wait until one file or folder, or a whole tree, is on the disk. */
MUST_CHECK bool file_sync(const char *path, struct error *err);
MUST_CHECK bool folder_sync(const char *top, struct error *err);

/* Starts writing a file or a tree to the disk, so that a later sync has less to wait for. */
void folder_hasten(const char *top);

/* Sets errno when it fails. */
MUST_CHECK bool file_write_all(int fd, const void *data, size_t bytes);

/* Makes the folder that holds `path`. */
MUST_CHECK bool folder_make_parent(const char *path, mode_t mode, struct error *err);

/* Whether a relative path names something below its folder: no part is empty, "." or "..". */
bool path_stays_inside(const char *name);

/* Whether `path` is `folder` or lies below it, by their text alone. */
bool path_is_within(const char *path, const char *folder);
