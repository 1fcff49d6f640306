/* A folder as a scene source. */
#include "splat/scene/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct source {
    int folder;
};

static bool means_absent(int code) { return code == ENOENT || code == ENOTDIR; }

bool source_open(const char *path, struct source **out, struct error *err)
{
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 && errno == ENOTDIR)
        return error_set(err, ERR_INPUT,
                         "%s is not a folder; a scene is a folder with images/ and sparse/0/",
                         path);
    if (folder < 0)
        return error_set(err, ERR_INPUT, "cannot open the scene %s: %m", path);
    struct source *source = malloc(sizeof *source);
    if (!source) {
        close(folder);
        return error_set(err, ERR_MEMORY, "no memory to open %s", path);
    }
    source->folder = folder;
    *out = source;
    return true;
}

void source_close(struct source *source)
{
    if (!source)
        return;
    close(source->folder);
    free(source);
}

bool source_has(const struct source *source, const char *name)
{
    struct stat info;
    return fstatat(source->folder, name, &info, 0) == 0 || !means_absent(errno);
}

static bool fail_with_errno(struct error *err)
{
    if (means_absent(errno))
        return error_set(err, ERR_NOT_FOUND, "the file is missing");
    return error_set(err, ERR_IO, "cannot open the file: %m");
}

static bool check_regular(const struct stat *info, struct error *err)
{
    if (S_ISREG(info->st_mode))
        return true;
    return error_set(err, ERR_INPUT, "%s",
                     S_ISDIR(info->st_mode) ? "a folder, not a file" : "not a regular file");
}

bool source_open_file(const struct source *source, const char *name, struct source_file *file,
                      struct error *err)
{
    /* Merely opening a device can act on it, so look first. The flags and the second look cover
     * a file that is swapped in between. */
    struct stat info;
    if (fstatat(source->folder, name, &info, 0) != 0)
        return fail_with_errno(err);
    if (!check_regular(&info, err))
        return false;
    int fd = openat(source->folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return fail_with_errno(err);
    bool ok = fstat(fd, &info) == 0 ? check_regular(&info, err) : fail_with_errno(err);
    FILE *stream = ok ? fdopen(fd, "rb") : NULL;
    if (!stream) {
        close(fd);
        return ok ? error_set(err, ERR_MEMORY, "no memory to read the file") : false;
    }
    *file = (struct source_file){.stream = stream, .bytes = (uint64_t)info.st_size};
    return true;
}
