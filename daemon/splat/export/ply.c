/* Writes the standard 3DGS PLY. Its records are of one size, so each thread puts its own in place.
 */
#include <assert.h>
#include <errno.h>
#include <unistd.h>

#include "runtime/spread.h"
#include "splat/export/codec.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "floats are written as they lie");

enum { MAX_PROPERTIES = 62, BATCH_RECORDS = 1024 };

struct records {
    const struct cloud *cloud;
    int fd;
    off_t start;
    atomic_int failure; /* An errno. */
};

static void put_numbered(struct output *output, const char *stem, int count)
{
    for (int i = 0; i < count; i++) {
        char line[64];
        snprintf(line, sizeof line, "property float %s_%d\n", stem, i);
        output_text(output, line);
    }
}

/* Viewers take the count from the third line and assume this order, so nothing may be added. */
void ply_put_start(struct output *output, size_t count)
{
    char start[96];
    snprintf(start, sizeof start, "ply\nformat binary_little_endian 1.0\nelement vertex %zu\n",
             count);
    output_text(output, start);
    output_text(output, "property float x\nproperty float y\nproperty float z\n"
                        "property float nx\nproperty float ny\nproperty float nz\n");
}

static void put_header(struct output *output, const struct cloud *cloud)
{
    ply_put_start(output, cloud->count);
    put_numbered(output, "f_dc", 3);
    put_numbered(output, "f_rest", 3 * sh_rest_count(cloud->sh_degree));
    output_text(output, "property float opacity\n");
    put_numbered(output, "scale", 3);
    put_numbered(output, "rot", 4);
    output_text(output, "end_header\n");
}

static float *append(float *end, const float *values, size_t count)
{
    return mempcpy(end, values, count * sizeof *values);
}

static float *append_record(float *end, const float *row, int rest_count)
{
    static const float no_normal[3];
    end = append(end, row + ROW_POSITION, 3);
    end = append(end, no_normal, 3);
    end = append(end, row + ROW_COLOUR, 3);
    for (int channel = 0; channel < 3; channel++)
        for (int k = 0; k < rest_count; k++)
            *end++ = row[ROW_REST + 3 * k + channel];
    *end++ = row[ROW_OPACITY];
    end = append(end, row + ROW_LOG_SCALE, 3);
    return append(end, row + ROW_ROTATION, 4);
}

static void write_at(struct records *r, const void *data, size_t bytes, off_t offset)
{
    for (size_t done = 0; done < bytes && !r->failure;) {
        ssize_t written =
            pwrite(r->fd, (const char *)data + done, bytes - done, offset + (off_t)done);
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            r->failure = written ? errno : EIO;
    }
}

static void write_range(void *context, size_t first, size_t end)
{
    struct records *r = context;
    const struct cloud *cloud = r->cloud;
    size_t record_bytes = cloud_row_bytes(cloud->sh_degree) + sizeof(float[3]); /* The normal. */
    float batch[BATCH_RECORDS * MAX_PROPERTIES];
    for (; first < end && !r->failure; first += BATCH_RECORDS) {
        size_t count = MIN(end - first, BATCH_RECORDS);
        float *to = batch;
        for (size_t i = first; i < first + count; i++)
            to = append_record(to, cloud_row(cloud, i), sh_rest_count(cloud->sh_degree));
        write_at(r, batch, count * record_bytes, r->start + (off_t)(first * record_bytes));
    }
}

bool ply_save(const struct cloud *cloud, const char *path, struct cloud_writing *writing,
              struct error *err)
{
    (void)writing;
    struct output output;
    if (!output_open(&output, path, err))
        return false;
    put_header(&output, cloud);
    struct records r = {cloud, fileno(output.stream), ftello(output.stream), output.first_errno};
    spread(cloud->count, write_range, &r);
    output.first_errno = r.failure;
    return output_close(&output, err);
}
