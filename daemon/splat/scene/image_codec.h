/* The decoders behind image.h. Each reads the header from the start of a file or, given `rgba`,
 * decodes the whole file, whose header it has already read. */
#pragma once

#include "splat/scene/image.h"

MUST_CHECK bool image_read_jpeg(const uint8_t *data, size_t bytes, struct image_header *header,
                                uint8_t *rgba, struct error *err);
MUST_CHECK bool image_read_png(const uint8_t *data, size_t bytes, struct image_header *header,
                               uint8_t *rgba, struct error *err);
