/* Image files to pixels. The content picks the decoder, never the name. Pixels come as stored:
 * no EXIF rotation, gamma or colour profile is applied.
 * Threads: any. Messages give the cause alone; the caller adds the file's name. */
#pragma once

#include "splat/scene/scene.h"
#include "splat/scene/source.h"

enum { IMAGE_MAX_FILE_BYTES = 1 << 30 };

struct image_header {
    int width, height; /* From 1 to PHOTO_MAX_SIDE. */
    bool may_have_alpha;
};

/* Quick: reads little more than the header. */
MUST_CHECK bool image_probe(const struct source *source, const char *name,
                            struct image_header *header, struct error *err);

/* `rgba` has room for the size that the probe gave; a file that has changed since is refused. */
MUST_CHECK bool image_decode(const struct source *source, const char *name,
                             const struct image_header *header, uint8_t *rgba, struct error *err);
