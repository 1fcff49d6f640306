#include "splat/export/codec.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/machine.h"

/* A real model needs over ten bytes a Gaussian in any format, so one that takes less than a bit is
 * damaged or made to exhaust memory. Small synthetic ones are let through. */
enum { MOST_GAUSSIANS_A_BYTE = 8, ALWAYS_PLAUSIBLE_COUNT = 1 << 16 };

#define OPAQUE_LOGIT 16.0f /* A float's alpha is 1 from about here. */

bool intake_open(struct intake *in, const char *path, struct error *err)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return error_set(err, ERR_INPUT, "cannot open the file: %m");
    if (!S_ISREG(info.st_mode))
        return error_set(err, ERR_INPUT, "not a regular file");
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    in->stream = fd < 0 ? NULL : fdopen(fd, "rb");
    in->bytes = (uint64_t)info.st_size;
    if (in->stream)
        return true;
    error_format(err, ERR_IO, "cannot open the file: %m");
    if (fd >= 0)
        close(fd);
    return false;
}

bool intake_alloc(const struct intake *in, uint64_t count, int sh_degree, struct error *err)
{
    if (count > ALWAYS_PLAUSIBLE_COUNT && count / MOST_GAUSSIANS_A_BYTE > in->bytes)
        return error_set(err, ERR_INPUT,
                         "it claims %" PRIu64 " Gaussians, too many for its %" PRIu64 " bytes",
                         count, in->bytes);
    if (count > CLOUD_MAX_COUNT)
        return error_set(err, ERR_INPUT, "it has %" PRIu64 " Gaussians, and the limit is %d", count,
                         CLOUD_MAX_COUNT);
    uint64_t needed = count * cloud_row_bytes(sh_degree);
    uint64_t allowed = in->memory_bytes ? in->memory_bytes : memory_available_bytes();
    if (needed > allowed)
        return error_set(err, ERR_MEMORY,
                         "its %" PRIu64 " Gaussians need %.1f MiB of memory, and %.1f are allowed",
                         count, (double)needed / (1 << 20), (double)allowed / (1 << 20));
    return cloud_alloc(in->cloud, count, sh_degree, err);
}

bool intake_read(const struct intake *in, void *data, size_t bytes, struct error *err)
{
    if (fread_unlocked(data, 1, bytes, in->stream) == bytes)
        return true;
    return ferror(in->stream) ? error_set(err, ERR_IO, "cannot read the file: %m")
                              : error_set(err, ERR_INPUT, "the file is truncated");
}

/* Tools that unpack 8-bit alpha write infinite logits for 0 and 255, and mean no harm by it. */
static void mend(float *row)
{
    if (isinf(row[ROW_OPACITY]))
        row[ROW_OPACITY] = copysignf(OPAQUE_LOGIT, row[ROW_OPACITY]);
    float *q = row + ROW_ROTATION;
    if (q[0] == 0 && q[1] == 0 && q[2] == 0 && q[3] == 0)
        q[0] = 1;
}

static bool is_finite(const float *row, const void *context)
{
    const struct cloud *cloud = context;
    int broken = 0;
    for (size_t i = 0; i < cloud_row_bytes(cloud->sh_degree) / sizeof *row; i++)
        broken |= !isfinite(row[i]);
    return !broken;
}

bool intake_finish(const struct intake *in, bool ok, struct cloud_reading *reading,
                   struct error *err)
{
    struct cloud *cloud = in->cloud;
    for (size_t i = 0; ok && i < cloud->count; i++)
        mend(cloud_row(cloud, i));
    reading->dropped = ok ? cloud_filter(cloud, is_finite, cloud) : 0;
    if (reading->dropped && !cloud->count)
        ok = error_set(err, ERR_INPUT, "none of its %zu Gaussians is finite", reading->dropped);
    if (!ok)
        cloud_free(cloud);
    return ok;
}

bool writing_may_go_on(const struct cloud_writing *writing, struct error *err)
{
    return !writing->cancelled || !atomic_load(writing->cancelled) ||
           error_set(err, ERR_CANCELLED, "cancelled");
}

void writing_check_step(struct cloud_writing *writing, double step, double typical_size)
{
    if (step > typical_size / 2)
        snprintf(writing->warning, sizeof writing->warning,
                 "the model reaches so far that positions are rounded to steps of %.2g, beside "
                 "Gaussians of size %.2g; crop it, or use PLY",
                 step, typical_size);
}
