#include "splat/export/ply.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/output.h"
#include "splat/export/codec.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "floats are written as they lie");

enum { MAX_PROPERTIES = 62 };

struct ply_writer {
    struct output output;
    size_t count, written;
    int rest_count; /* Coefficients above degree 0, for each channel. */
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

static void put_header(struct ply_writer *writer)
{
    struct output *output = &writer->output;
    ply_put_start(output, writer->count);
    put_numbered(output, "f_dc", 3);
    put_numbered(output, "f_rest", 3 * writer->rest_count);
    output_text(output, "property float opacity\n");
    put_numbered(output, "scale", 3);
    put_numbered(output, "rot", 4);
    output_text(output, "end_header\n");
}

bool ply_open(struct ply_writer **out, const char *path, size_t count, int sh_degree,
              struct error *err)
{
    assert(sh_degree >= 0 && sh_degree <= 3);
    struct ply_writer *writer = malloc(sizeof *writer);
    if (!writer)
        return error_set(err, ERR_MEMORY, "no memory to write %s", path);
    *writer =
        (struct ply_writer){.count = count, .rest_count = (sh_degree + 1) * (sh_degree + 1) - 1};
    if (!output_open(&writer->output, path, err)) {
        free(writer);
        return false;
    }
    put_header(writer);
    *out = writer;
    return true;
}

static float *append(float *end, const float *values, size_t count)
{
    return mempcpy(end, values, count * sizeof *values);
}

void ply_write(struct ply_writer *writer, const struct gaussian *gaussian)
{
    static const float no_normal[3];
    float record[MAX_PROPERTIES];
    float *end = append(record, gaussian->position, 3);
    end = append(end, no_normal, 3);
    end = append(end, gaussian->sh[0], 3);
    for (int channel = 0; channel < 3; channel++)
        for (int k = 1; k <= writer->rest_count; k++)
            *end++ = gaussian->sh[k][channel];
    *end++ = gaussian->opacity_logit;
    end = append(end, gaussian->log_scale, 3);
    end = append(end, gaussian->rotation, 4);
    output_write(&writer->output, record, (size_t)(end - record) * sizeof *record);
    writer->written++;
}

bool ply_close(struct ply_writer *writer, struct error *err)
{
    bool ok = writer->written == writer->count;
    if (ok) {
        ok = output_close(&writer->output, err);
    } else {
        error_format(err, ERR_IO, "cannot write %s: it got %zu Gaussians instead of %zu",
                     writer->output.path, writer->written, writer->count);
        output_discard(&writer->output);
    }
    free(writer);
    return ok;
}

bool ply_save(const struct cloud *cloud, const char *path, struct cloud_writing *writing,
              struct error *err)
{
    (void)writing;
    struct ply_writer *writer;
    if (!ply_open(&writer, path, cloud->count, cloud->sh_degree, err))
        return false;
    struct gaussian gaussian = {0};
    for (size_t i = 0; i < cloud->count; i++) {
        cloud_get(cloud, i, &gaussian);
        ply_write(writer, &gaussian);
    }
    return ply_close(writer, err);
}
