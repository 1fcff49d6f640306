/* Image files to pixels. The content picks the decoder, never the name. Pixels come as stored:
 * no EXIF rotation, gamma or colour profile is applied.
 * Threads: any. Messages give the cause alone; the caller adds the file's name. ERR_INPUT always
 * means that the file itself is at fault. */
#pragma once

#include "splat/scene/scene.h"
#include "splat/scene/source.h"

enum { IMAGE_MAX_FILE_BYTES = 1 << 30 };

struct image_header {
    int width, height; /* From 1 to PHOTO_MAX_SIDE. */
    bool may_have_alpha, has_16_bits, is_jpeg, has_exif;
};

/* Quick: reads little more than the header. */
MUST_CHECK bool image_probe(const struct source_file *file, struct image_header *header,
                            struct error *err);

/* Refuses a truncated file, without decoding it. */
MUST_CHECK bool image_check_end(const struct source_file *file, struct error *err);

/* Each pixel of the result is the mean of the area that it covers; 0 by 0 keeps the size. */
MUST_CHECK bool image_decode(const struct source_file *file, int width, int height,
                             struct photo *out, struct error *err);
