/* The .splat format: 32 bytes a Gaussian, with no header and no view-dependent colour. */
#include <assert.h>
#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

#include "runtime/spread.h"
#include "splat/export/codec.h"
#include "splat/export/quantise.h"

struct splat_record {
    float position[3], scale[3];
    uint8_t rgb[3], alpha, rotation[4];
};

static_assert(sizeof(struct splat_record) == 32, "records are stored as they lie");

static float rotation_component(uint8_t byte) { return (float)(byte - 128) / 128; }

bool dot_splat_is_plausible(const uint8_t *start, size_t start_bytes)
{
    size_t count = start_bytes / sizeof(struct splat_record), good = 0;
    for (size_t i = 0; i < count; i++) {
        struct splat_record r;
        memcpy(&r, start + i * sizeof r, sizeof r);
        float squared = 0;
        for (int j = 0; j < 4; j++)
            squared += rotation_component(r.rotation[j]) * rotation_component(r.rotation[j]);
        good += fabsf(squared - 1) < 0.06f && r.scale[0] >= 0 && r.scale[1] >= 0 && r.scale[2] >= 0;
    }
    return 2 * good > count;
}

bool dot_splat_load(const struct intake *in, struct error *err)
{
    struct splat_record r;
    if (in->bytes % sizeof r)
        return error_set(err, ERR_INPUT,
                         "the .splat file is truncated: %" PRIu64 " bytes are no multiple of 32",
                         in->bytes);
    if (!intake_alloc(in, in->bytes / sizeof r, 0, err))
        return false;
    for (size_t i = 0; i < in->cloud->count; i++) {
        if (!intake_read(in, &r, sizeof r, err))
            return false;
        float *row = cloud_row(in->cloud, i);
        for (int j = 0; j < 3; j++) {
            row[ROW_POSITION + j] = r.position[j];
            row[ROW_LOG_SCALE + j] = logf(r.scale[j] == 0 ? FLT_MIN : r.scale[j]);
            row[ROW_COLOUR + j] = coefficient_of_colour((float)r.rgb[j] / 255);
        }
        for (int j = 0; j < 4; j++)
            row[ROW_ROTATION + j] = rotation_component(r.rotation[j]);
        row[ROW_OPACITY] = logit_of_byte(r.alpha);
    }
    return true;
}

static struct splat_record record_of(const float *row)
{
    struct splat_record r = {.alpha = alpha_byte(row[ROW_OPACITY])};
    for (int j = 0; j < 3; j++) {
        r.position[j] = row[ROW_POSITION + j];
        r.scale[j] = fminf(expf(row[ROW_LOG_SCALE + j]), FLT_MAX);
        r.rgb[j] = nearest_byte(255 * (0.5f + SH_0 * row[ROW_COLOUR + j]));
    }
    float unit[4];
    rotation_normalise(row + ROW_ROTATION, unit);
    for (int j = 0; j < 4; j++)
        r.rotation[j] = nearest_byte(128 * unit[j] + 128);
    return r;
}

struct rank {
    float log_weight; /* Of alpha times volume. */
    uint32_t index;
};

static int heaviest_first(const void *first, const void *second)
{
    const struct rank *a = first, *b = second;
    if (a->log_weight != b->log_weight)
        return a->log_weight > b->log_weight ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

struct encoder {
    const struct cloud *cloud;
    struct rank *ranks;
    struct splat_record *records; /* In the file's order. */
};

static void rank_range(void *context, size_t first, size_t end)
{
    const struct encoder *e = context;
    for (size_t i = first; i < end; i++) {
        const float *row = cloud_row(e->cloud, i), *scale = row + ROW_LOG_SCALE;
        float log_alpha = -log1pf(expf(fminf(-row[ROW_OPACITY], 80)));
        e->ranks[i] = (struct rank){scale[0] + scale[1] + scale[2] + log_alpha, (uint32_t)i};
    }
}

static void encode_range(void *context, size_t first, size_t end)
{
    const struct encoder *e = context;
    for (size_t i = first; i < end; i++)
        e->records[i] = record_of(cloud_row(e->cloud, e->ranks[i].index));
}

/* Viewers draw the file while it loads, so what shows most comes first. */
bool dot_splat_save(const struct cloud *cloud, const char *path, struct cloud_writing *writing,
                    struct error *err)
{
    (void)writing;
    struct encoder e = {cloud, calloc(cloud->count + 1, sizeof *e.ranks),
                        calloc(cloud->count + 1, sizeof *e.records)};
    struct output output;
    bool ok = e.ranks && e.records ? output_open(&output, path, err)
                                   : error_set(err, ERR_MEMORY, "no memory to write %s", path);
    if (ok) {
        spread(cloud->count, rank_range, &e);
        qsort(e.ranks, cloud->count, sizeof *e.ranks, heaviest_first);
        spread(cloud->count, encode_range, &e);
        output_write(&output, e.records, cloud->count * sizeof *e.records);
    }
    free(e.ranks);
    free(e.records);
    return ok && output_close(&output, err);
}
