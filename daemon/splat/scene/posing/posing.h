/* Turns photographs or a video into a COLMAP scene, in a product that is keyed by their content.
 * The programs that it runs see only copies, or a file that the source opened.
 * The caller closes the product, also after a failure. */
#pragma once

#include "splat/scene/layout.h"
#include "splat/scene/product.h"

enum { POSING_MAX_PHOTOS = 5000 };

MUST_CHECK bool pose_photos(struct source *source, const struct name_list *photos,
                            struct product *product, struct error *err);
MUST_CHECK bool pose_video(const struct source *source, const char *name, struct product *product,
                           struct error *err);
