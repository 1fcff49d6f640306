/* Making and resizing planar photographs. Threads: any. */
#pragma once

#include "splat/scene/scene.h"

/* The pixels are not cleared; the padding is. */
MUST_CHECK bool photo_alloc(struct photo *photo, int width, int height, int channels,
                            struct error *err);
void photo_free(struct photo *photo); /* Also accepts a zeroed photo. */

static inline uint8_t *photo_row(const struct photo *photo, int channel, int y)
{
    return photo->planes + ((size_t)channel * photo->height + y) * photo->width;
}

/* From interleaved pixels. The alpha plane is kept only if some pixel is not opaque. */
MUST_CHECK bool photo_from_rgba(struct photo *photo, const uint8_t *rgba, int width, int height,
                                struct error *err);

/* Each new pixel is the mean of the area that it covers, with colours weighted by alpha. */
MUST_CHECK bool photo_resize(struct photo *resized, const struct photo *photo, int width,
                             int height, struct error *err);
