/* What the formats' readers and writers share. */
#pragma once

#include "base/output.h"
#include "splat/export/formats.h"

/* A file on its way into a cloud. Readers may store values that are not finite. */
struct intake {
    FILE *stream; /* At its start. */
    uint64_t bytes, memory_bytes;
    struct cloud *cloud;
};

/* Allocates the cloud, unless the count is past a limit or too large for so small a file. */
MUST_CHECK bool intake_alloc(const struct intake *in, uint64_t count, int sh_degree,
                             struct error *err);
MUST_CHECK bool intake_read(const struct intake *in, void *data, size_t bytes, struct error *err);

/* Ends a reading: mends or drops what is not finite, or frees the cloud if it failed. */
MUST_CHECK bool intake_finish(const struct intake *in, bool ok, struct cloud_reading *reading,
                              struct error *err);

typedef bool cloud_reader(const struct intake *in, struct error *err);
typedef bool cloud_writer(const struct cloud *cloud, const char *path,
                          struct cloud_writing *writing, struct error *err);

MUST_CHECK cloud_reader ply_load, spz_load, sog_load, dot_splat_load;
MUST_CHECK cloud_writer ply_save, spz_save, sog_save, dot_splat_save;

/* The format has no signature, so this judges the first records. */
bool dot_splat_is_plausible(const uint8_t *start, size_t start_bytes);

/* Opens a regular file without waiting, and sets the intake's stream and size. */
MUST_CHECK bool intake_open(struct intake *in, const char *path, struct error *err);

/* The stream is a meta.json, and the images lie in `folder`. */
MUST_CHECK bool sog_load_unpacked(const struct intake *in, const char *folder, struct error *err);

MUST_CHECK bool writing_may_go_on(const struct cloud_writing *writing, struct error *err);

/* Warns if positions are rounded to `step` and that shows on Gaussians of the typical size. */
void writing_check_step(struct cloud_writing *writing, double step, double typical_size);

/* The header of a binary PLY, as far as the position and the normal. */
void ply_put_start(struct output *output, size_t count);

static inline void output_text(struct output *output, const char *text)
{
    output_write(output, text, strlen(text));
}
