/* The decoders behind image.h. Each reads the header from the start of a file or, given `rgba`,
 * decodes the whole file to the header's size. For a JPEG that may be 1/2, 1/4 or 1/8 of its own.
 */
#pragma once

#include "splat/scene/image.h"

typedef bool image_reader(const uint8_t *data, size_t bytes, struct image_header *header,
                          uint8_t *rgba, struct error *err);
image_reader image_read_jpeg, image_read_png, image_read_webp;

/* Whether a whole file goes on to its format's end. */
typedef bool image_end_check(const uint8_t *data, size_t bytes);
image_end_check image_jpeg_is_whole, image_png_is_whole, image_webp_is_whole;
