/* Turns the kernels' images and the scene's photographs into 8-bit pictures. Threads: any.
 * Each fills `out`, which already has the right size. */
#pragma once

#include "splat/kernels/layout.h"
#include "splat/scene/scene.h"

void pixels_of_colour(struct image image, const struct rgb_image *out);

/* From an image that shows depth. Near is yellow and far is blue, by the logarithm of the depth,
 * over the range that this picture holds. Where nothing is, it is black. */
void pixels_of_depth(struct image image, const struct rgb_image *out);

void pixels_of_photo(const struct photo *photo, const float background[3],
                     const struct rgb_image *out);
