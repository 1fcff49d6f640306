#include "base/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUFFER_BYTES = 256 << 10 };

static void release(struct output *output)
{
    free(output->buffer);
    free(output->path);
    *output = (struct output){0};
}

bool output_open(struct output *output, const char *path, struct error *err)
{
    *output = (struct output){.path = strdup(path), .buffer = malloc(BUFFER_BYTES)};
    if (output->path && output->buffer)
        output->stream = fopen(path, "wbe");
    if (!output->stream) {
        error_format(err, errno == ENOMEM ? ERR_MEMORY : ERR_IO, "cannot write %s: %m", path);
        release(output);
        return false;
    }
    setvbuf(output->stream, output->buffer, _IOFBF, BUFFER_BYTES);
    return true;
}

void output_write(struct output *output, const void *data, size_t bytes)
{
    if (!output->first_errno && fwrite_unlocked(data, 1, bytes, output->stream) != bytes)
        output->first_errno = errno;
}

bool output_close(struct output *output, struct error *err)
{
    if (fclose(output->stream) != 0 && !output->first_errno)
        output->first_errno = errno;
    bool ok = !output->first_errno;
    if (!ok) {
        error_format(err, ERR_IO, "cannot write %s: %s", output->path,
                     strerror(output->first_errno));
        unlink(output->path);
    }
    release(output);
    return ok;
}

void output_discard(struct output *output)
{
    fclose(output->stream);
    unlink(output->path);
    release(output);
}
