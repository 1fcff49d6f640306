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

static inline size_t photo_bytes(const struct photo *photo)
{
    return (size_t)photo->width * (size_t)photo->height * (size_t)(photo->channels + photo->masked);
}

/* The most that a view of this shape can take: one that turns out damaged gets a mask. */
static inline size_t photo_most_bytes(const struct photo *shape)
{
    return (size_t)shape->width * (size_t)shape->height * (size_t)(shape->channels + 1);
}

/* From interleaved pixels. The alpha plane is kept only if some pixel is not opaque. */
MUST_CHECK bool photo_from_rgba(struct photo *photo, const uint8_t *rgba, int width, int height,
                                struct error *err);

/* Each new pixel is the mean of the area that it covers, with colours weighted by alpha.
 * A mask is left behind. */
MUST_CHECK bool photo_resize(struct photo *resized, const struct photo *photo, int width,
                             int height, struct error *err);

/* Gives the photograph a mask plane, all zeros. After a failure it is as it was. */
MUST_CHECK bool photo_add_mask(struct photo *photo, struct error *err);
