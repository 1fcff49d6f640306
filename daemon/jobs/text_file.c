#include "jobs/text_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/paths.h"

bool text_file_read(const char *path, char *text, size_t capacity, struct error *err)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_IO, "cannot read %s: %s", path,
                         strerror(errno));
    size_t bytes = fread(text, 1, capacity, file);
    int cause = ferror(file) ? errno : 0;
    fclose(file);
    if (cause)
        return error_set(err, ERR_IO, "cannot read %s: %s", path, strerror(cause));
    if (memchr(text, '\0', bytes))
        return error_set(err, ERR_INPUT, "%s is binary or UTF-16; save it as UTF-8 text", path);
    if (bytes == capacity)
        return error_set(err, ERR_INPUT, "%s is over the limit of %zu bytes", path, capacity - 1);
    text[bytes] = '\0';
    return true;
}

bool text_file_write(const char *path, const char *text, struct error *err)
{
    char temporary[PATH_MAX];
    if (!path_format(temporary, err, "%s.%d.new", path, (int)gettid()))
        return false;
    /* Not mkostemp: ThreadSanitizer misses it, and takes the descriptor for its last owner's. */
    unlink(temporary);
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set(err, ERR_IO, "cannot write %s: %s", path, strerror(errno));
    int cause = dprintf(fd, "%s\n", text) < 0 ? errno : 0;
    if (close(fd) != 0 && !cause)
        cause = errno;
    if (!cause && rename(temporary, path) != 0)
        cause = errno;
    if (!cause)
        return true;
    unlink(temporary);
    return error_set(err, ERR_IO, "cannot write %s: %s", path, strerror(cause));
}
