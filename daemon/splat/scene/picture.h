/* Pictures as PNG files. A failure leaves no file. Threads: any. */
#pragma once

#include "splat/scene/scene.h"

/* With the photo's alpha, if it has one; a mask is left out. */
MUST_CHECK bool picture_write(const char *path, const struct photo *photo, struct error *err);

MUST_CHECK bool picture_write_rgb(const char *path, const uint8_t *rgb, int width, int height,
                                  struct error *err);

/* The same, uncompressed: even zlib's quickest level takes many times as long. */
MUST_CHECK bool picture_write_quickly(const char *path, const uint8_t *rgb, int width, int height,
                                      struct error *err);
