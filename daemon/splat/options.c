#include "splat/options.h"

#include <stdlib.h>
#include <string.h>

#include "splat/export/arrange.h"
#include "splat/photo_options.h"

#define AT(field) offsetof(struct splat_options, field)

#define PAPER_NUMBER(flag, field, most)                                                            \
    .name = (flag), .type = OPTION_NUMBER, .offset = AT(paper.field), .max = (most), .unset = -1,  \
    .rare = true
#define PAPER_STEPS(flag, field, least)                                                            \
    .name = (flag), .type = OPTION_INT, .offset = AT(paper.field), .min = (least), .max = 1e9,     \
    .unset = -1, .rare = true

static bool check_crop(const char *text, struct error *err)
{
    struct crop crop;
    return crop_parse(text, &crop, err);
}

static bool check_step_list(const char *text, struct error *err)
{
    for (const char *at = text; *(at += strspn(at, ", "));) {
        size_t digits = strspn(at, "0123456789");
        if (digits == 0 || digits > 9 || *at == '0') /* In 7,000 the comma separates nothing. */
            return error_set(err, ERR_USAGE, "'%s' is not a list of steps such as 7000,30000",
                             text);
        at += digits;
    }
    return true;
}

int64_t step_list_next(const char *list, int64_t step)
{
    int64_t next = 0;
    for (char *end; *(list += strcspn(list, "0123456789")); list = end) {
        int64_t listed = strtoll(list, &end, 10);
        if (listed > step && (!next || listed < next))
            next = listed;
    }
    return next;
}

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
    PHOTO_OPTION_SPECS,
    {.name = "photo-cache", .type = OPTION_INT, .offset = AT(photo_cache_mib), .min = 1, .max = 1e8,
     .rare = true, .help = "MiB of host memory for decoded photographs; half of the machine's otherwise"},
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
    {.name = "device-count", .type = OPTION_INT, .offset = AT(device_count), .min = 1, .max = 64,
     .preset = "1", .help = "Devices that train this job together"},
    {.name = "parallel", .type = OPTION_CHOICE, .offset = AT(parallel), .choices = "shard|replicate",
     .preset = "shard", .help = "Give each device a share of the model, or a copy and a view of its own"},
    {.name = "double-buffer", .type = OPTION_FLAG, .offset = AT(double_buffer), .preset = "false",
     .help = "With replicate, sum one step's gradients while the next computes"},
    {.name = "init", .type = OPTION_PATH, .offset = AT(init),
     .help = "Start from this model of the scene, which any trainer may have made"},
    {.name = "export", .type = OPTION_SET, .offset = AT(export_formats),
     .choices = "ply|spz|sog|splat", .preset = "ply", .help = "Formats to write, such as spz,sog; PLY is always written"},
    {.name = "upright", .type = OPTION_FLAG, .offset = AT(upright), .preset = "false",
     .help = "Turn the model so that the cameras' up is a viewer's up"},
    {.name = "crop", .type = OPTION_TEXT, .offset = AT(crop), .check = check_crop,
     .help = "Export only a part: auto, a box X0,Y0,Z0,X1,Y1,Z1 or a sphere X,Y,Z,RADIUS"},
    {.name = "original-layout", .type = OPTION_FLAG, .offset = AT(original_layout),
     .preset = "false", .help = "Also write the folder layout of the original trainer"},
    {.name = "save-iterations", .type = OPTION_TEXT, .offset = AT(save_iterations),
     .check = check_step_list, .rare = true,
     .help = "Keep the model after these steps too, such as 1000,7000, in that layout"},
    {.name = "test-iterations", .type = OPTION_TEXT, .offset = AT(test_iterations),
     .check = check_step_list, .rare = true, .help = "Log the held-out scores after these steps"},
    {.name = "checkpoint-every", .type = OPTION_INT, .offset = AT(checkpoint_every), .min = 1,
     .max = 1e8, .help = "Also save a checkpoint after every N steps"},
    {.name = "sync", .type = OPTION_FLAG, .offset = AT(sync), .preset = "false",
     .help = "Wait for and check every op, to find the one that fails"},
    {PAPER_NUMBER("position-lr-init", position_lr_init, 1),
     .help = "Learning rate of positions at the start, as a share of the scene's extent"},
    {PAPER_NUMBER("position-lr-final", position_lr_final, 1),
     .help = "Learning rate of positions at the end"},
    {PAPER_STEPS("position-lr-max-steps", position_lr_max_steps, 1),
     .help = "Steps over which that rate falls"},
    {PAPER_NUMBER("feature-lr", feature_lr, 10),
     .help = "Learning rate of colours; the higher bands get a twentieth"},
    {PAPER_NUMBER("opacity-lr", opacity_lr, 10),
     .help = "Learning rate of opacities"},
    {PAPER_NUMBER("scaling-lr", scaling_lr, 10),
     .help = "Learning rate of sizes"},
    {PAPER_NUMBER("rotation-lr", rotation_lr, 10),
     .help = "Learning rate of rotations"},
    {PAPER_NUMBER("lambda-dssim", lambda_dssim, 1),
     .help = "Share of SSIM in the loss"},
    {PAPER_STEPS("densify-from-iter", densify_from_iter, 0),
     .help = "The model changes after this step"},
    {PAPER_STEPS("densify-until-iter", densify_until_iter, 0),
     .help = "The model changes before this step"},
    {PAPER_STEPS("densification-interval", densification_interval, 1),
     .help = "Steps between changes"},
    {PAPER_NUMBER("densify-grad-threshold", densify_grad_threshold, 1),
     .help = "Gradient at which a Gaussian grows"},
    {PAPER_NUMBER("percent-dense", percent_dense, 1),
     .help = "Share of the extent up to which a Gaussian is cloned, not split"},
    {PAPER_STEPS("opacity-reset-interval", opacity_reset_interval, 1),
     .help = "Steps between resets of opacity"},
};
/* clang-format on */

_Static_assert(COUNT_OF(specs) <= 64, "gtrainctl keeps a bit for each");

bool splat_option_is_for_papers(const struct option_spec *spec)
{
    return spec->offset >= AT(paper) && spec->offset < AT(paper) + sizeof(struct paper_options);
}

static bool is_given_for_papers(const struct option_spec *spec, const struct splat_options *options)
{
    const char *field = (const char *)options + spec->offset;
    if (!splat_option_is_for_papers(spec))
        return false;
    return (spec->type == OPTION_INT ? (double)*(const int64_t *)field : *(const double *)field) >=
           0;
}

static bool check_together(const void *values, struct error *err)
{
    const struct splat_options *options = values;
    for (size_t i = 0; options->strategy == STRATEGY_DEFAULT && i < COUNT_OF(specs); i++)
        if (is_given_for_papers(&specs[i], options))
            return error_set(err, ERR_USAGE, "--%s needs --strategy classic or mcmc",
                             specs[i].name);
    if (options->double_buffer && options->parallel != PARALLEL_REPLICATE)
        return error_set(err, ERR_USAGE, "--double-buffer needs --parallel replicate");
    return true;
}

const struct option_table splat_option_table = {
    .specs = specs,
    .count = COUNT_OF(specs),
    .struct_bytes = sizeof(struct splat_options),
    .check = check_together,
};
