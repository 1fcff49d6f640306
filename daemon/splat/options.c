#include "splat/options.h"

#define AT(field) offsetof(struct splat_options, field)

/* clang-format off */
static const struct option_spec specs[] = {
    {.name = "preset", .type = OPTION_CHOICE, .offset = AT(preset),
     .choices = "draft|standard|best", .preset = "standard",
     .help = "How much time to spend on quality"},
    {.name = "steps", .type = OPTION_INT, .offset = AT(steps), .min = 1, .max = 1e8,
     .help = "Steps to train, one view each; the preset chooses otherwise"},
    {.name = "time-limit", .type = OPTION_DURATION, .offset = AT(time_limit_seconds),
     .min = 1, .max = 30 * 86400,
     .help = "Fit the schedule to this time, such as 90s or 5m"},
    {.name = "holdout", .type = OPTION_INT, .offset = AT(holdout), .min = 0, .max = 1e6,
     .preset = "0", .help = "Keep every Nth image out of training and score on it; 0 keeps none"},
    {.name = "background", .type = OPTION_COLOUR, .offset = AT(background), .preset = "black",
     .help = "Colour behind the scene; random is drawn anew each step"},
    {.name = "max-gaussians", .type = OPTION_INT, .offset = AT(max_gaussians), .min = 1, .max = 1e8,
     .help = "Most Gaussians in the model; follows the scene otherwise"},
    {.name = "downscale", .type = OPTION_INT, .offset = AT(downscale), .min = 1, .max = 64,
     .preset = "1", .help = "Divide the photographs' width and height by this"},
    {.name = "max-side", .type = OPTION_INT, .offset = AT(max_side), .min = 16, .max = 16384,
     .help = "Scale longer photographs down to this many pixels; very large ones are anyway"},
    {.name = "resolution", .type = OPTION_INT, .offset = AT(resolution), .min = -1, .max = 16384,
     .help = "Resize as the original trainer: divide by 1, 2, 4 or 8, or to a width; -1 caps at 1600"},
    {.name = "images", .type = OPTION_TEXT, .offset = AT(images),
     .help = "The scene's folder of photographs, such as images_4"},
    {.name = "masks", .type = OPTION_FLAG, .offset = AT(masks), .preset = "true",
     .help = "Use the scene's masks, if it has any; --masks=false ignores them"},
    {.name = "seed", .type = OPTION_INT, .offset = AT(seed), .min = 0, .max = 999999999999999,
     .preset = "0", .help = "The same seed gives the same model"},
    {.name = "sh-degree", .type = OPTION_INT, .offset = AT(sh_degree), .min = 0, .max = 3,
     .unset = -1, .help = "Detail of view-dependent colour; the preset chooses otherwise"},
    {.name = "strategy", .type = OPTION_CHOICE, .offset = AT(strategy),
     .choices = "default|classic|mcmc", .preset = "default",
     .help = "gtrain's own recipe, or a paper's for comparison"},
    {.name = "antialias", .type = OPTION_FLAG, .offset = AT(antialias), .preset = "false",
     .help = "Train for viewers that render with antialiasing on"},
    {.name = "exposure", .type = OPTION_FLAG, .offset = AT(exposure), .preset = "false",
     .help = "Compensate each photograph's exposure and white balance"},
    {.name = "checkpoint-every", .type = OPTION_INT, .offset = AT(checkpoint_every), .min = 1,
     .max = 1e8, .help = "Also save a checkpoint after every N steps"},
    {.name = "sync", .type = OPTION_FLAG, .offset = AT(sync), .preset = "false",
     .help = "Wait for and check every op, to find the one that fails"},
};
/* clang-format on */

const struct option_table splat_option_table = {
    .specs = specs,
    .count = COUNT_OF(specs),
    .struct_bytes = sizeof(struct splat_options),
};
