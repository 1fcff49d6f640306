/* The options that choose and size a scene's photographs, as rows for any table whose struct begins
 * with splat_options. */
#pragma once

#include "splat/options.h"

#define PHOTO_OPTION_AT(field) offsetof(struct splat_options, field)

/* clang-format off */
#define PHOTO_OPTION_SPECS \
    {.name = "downscale", .type = OPTION_INT, .offset = PHOTO_OPTION_AT(downscale), .min = 1, .max = 64, \
     .preset = "1", .help = "Divide the photographs' width and height by this"}, \
    {.name = "max-side", .type = OPTION_INT, .offset = PHOTO_OPTION_AT(max_side), .min = 16, .max = 16384, \
     .help = "Scale longer photographs down to this many pixels; very large ones are anyway"}, \
    {.name = "resolution", .type = OPTION_INT, .offset = PHOTO_OPTION_AT(resolution), .min = -1, .max = 16384, \
     .help = "Resize as the original trainer: divide by 1, 2, 4 or 8, or to a width; -1 caps at 1600"}, \
    {.name = "images", .type = OPTION_TEXT, .offset = PHOTO_OPTION_AT(images), \
     .help = "The scene's folder of photographs, such as images_4"}, \
    {.name = "masks", .type = OPTION_FLAG, .offset = PHOTO_OPTION_AT(masks), .preset = "true", \
     .help = "Use the scene's masks, if it has any; --masks=false ignores them"}
/* clang-format on */
