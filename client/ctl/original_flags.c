#include "client/ctl/original_flags.h"

#include <string.h>

#include "proto/json.h"
#include "splat/options.h"

#define NO_DEPTHS "gtrain does not train on depth maps"
#define OWN_VIEWER "'gtrainctl view' shows a job"
#define OWN_DEBUGGING "--sync finds a kernel that fails"
#define OWN_KERNELS "gtrain has no Python path"
#define OWN_EXPOSURE "--exposure has a schedule of its own"

/* clang-format off */
static const struct original_flag original_flags[] = {
    {.name = "--source_path", .letter = "-s", .meaning = ORIGINAL_SCENE, .values = VALUES_ONE},
    {.name = "--model_path", .letter = "-m", .meaning = ORIGINAL_OUTPUT, .values = VALUES_ONE},
    {.name = "-i", .meaning = ORIGINAL_OPTION, .values = VALUES_ONE, .option = "images"},
    {.name = "-r", .meaning = ORIGINAL_OPTION, .values = VALUES_ONE, .option = "resolution"},
    {.name = "--iterations", .meaning = ORIGINAL_OPTION, .values = VALUES_ONE, .option = "iterations"},
    {.name = "--white_background", .letter = "-w", .meaning = ORIGINAL_OPTION, .option = "background", .value = "white"},
    {.name = "--random_background", .meaning = ORIGINAL_OPTION, .option = "random_background", .value = "true"},
    {.name = "--eval", .meaning = ORIGINAL_OPTION, .option = "holdout", .value = "8"},
    {.name = "--antialiasing", .meaning = ORIGINAL_OPTION, .option = "antialias", .value = "true"},
    {.name = "--save_iterations", .meaning = ORIGINAL_OPTION, .values = VALUES_NUMBERS, .option = "save_iterations"},
    {.name = "--test_iterations", .meaning = ORIGINAL_OPTION, .values = VALUES_NUMBERS, .option = "test_iterations"},

    {.name = "--checkpoint_iterations", .meaning = ORIGINAL_IGNORED, .values = VALUES_NUMBERS, .why = "gtrain saves checkpoints by itself"},
    {.name = "--data_device", .meaning = ORIGINAL_IGNORED, .values = VALUES_ONE, .why = "photographs go where they fit"},
    {.name = "--position_lr_delay_mult", .meaning = ORIGINAL_IGNORED, .values = VALUES_ONE, .why = "it has no effect in the original either"},
    {.name = "--quiet", .meaning = ORIGINAL_IGNORED, .why = "progress goes to stderr"},
    {.name = "--ip", .meaning = ORIGINAL_IGNORED, .values = VALUES_ONE, .why = OWN_VIEWER},
    {.name = "--port", .meaning = ORIGINAL_IGNORED, .values = VALUES_ONE, .why = OWN_VIEWER},
    {.name = "--disable_viewer", .meaning = ORIGINAL_IGNORED, .why = "an unused viewer costs nothing"},
    {.name = "--debug", .meaning = ORIGINAL_IGNORED, .why = OWN_DEBUGGING},
    {.name = "--debug_from", .meaning = ORIGINAL_IGNORED, .values = VALUES_ONE, .why = OWN_DEBUGGING},
    {.name = "--detect_anomaly", .meaning = ORIGINAL_IGNORED, .why = OWN_DEBUGGING},
    {.name = "--convert_SHs_python", .meaning = ORIGINAL_IGNORED, .why = OWN_KERNELS},
    {.name = "--compute_cov3D_python", .meaning = ORIGINAL_IGNORED, .why = OWN_KERNELS},

    {.name = "--start_checkpoint", .meaning = ORIGINAL_REFUSED, .values = VALUES_ONE, .why = "continue from its point_cloud.ply with --init"},
    {.name = "--optimizer_type", .meaning = ORIGINAL_REFUSED, .values = VALUES_ONE, .harmless = "default", .why = "classic uses the default optimiser"},
    {.name = "--train_test_exp", .meaning = ORIGINAL_REFUSED, .why = "--exposure compensates the training views alone"},
    {.name = "--exposure_lr_init", .meaning = ORIGINAL_REFUSED, .values = VALUES_ONE, .why = OWN_EXPOSURE},
    {.name = "--exposure_lr_final", .meaning = ORIGINAL_REFUSED, .values = VALUES_ONE, .why = OWN_EXPOSURE},
    {.name = "--exposure_lr_delay_steps", .meaning = ORIGINAL_REFUSED, .values = VALUES_ONE, .why = OWN_EXPOSURE},
    {.name = "--exposure_lr_delay_mult", .meaning = ORIGINAL_REFUSED, .values = VALUES_ONE, .why = OWN_EXPOSURE},
    {.name = "--depths", .letter = "-d", .meaning = ORIGINAL_REFUSED, .values = VALUES_ONE, .why = NO_DEPTHS},
    {.name = "--depth_l1_weight_init", .meaning = ORIGINAL_REFUSED, .values = VALUES_ONE, .why = NO_DEPTHS},
    {.name = "--depth_l1_weight_final", .meaning = ORIGINAL_REFUSED, .values = VALUES_ONE, .why = NO_DEPTHS},
};
/* clang-format on */

const struct original_flag *original_flag_find(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(original_flags); i++) {
        const struct original_flag *flag = &original_flags[i];
        if (strcmp(word, flag->name) == 0 || (flag->letter && strcmp(word, flag->letter) == 0))
            return flag;
    }
    return NULL;
}

static bool set_unless_given(cJSON *options, const char *key, const char *value)
{
    return json_get(options, key) || cJSON_AddStringToObject(options, key, value);
}

static bool has_paper_setting(const cJSON *options)
{
    for (const cJSON *given = options->child; given; given = given->next) {
        const struct option_spec *spec = options_find(&splat_option_table, given->string);
        if (spec && splat_option_is_for_papers(spec))
            return true;
    }
    return false;
}

static bool add_defaults(cJSON *options, bool has_iterations)
{
    if (!has_iterations && (!has_paper_setting(options) || json_get(options, "strategy")))
        return true;
    bool resizes = json_get(options, "downscale") || json_get(options, "max_side");
    return (!has_iterations || (set_unless_given(options, "test_iterations", "7000,30000") &&
                                set_unless_given(options, "save_iterations", "7000,30000"))) &&
           set_unless_given(options, "strategy", "classic") &&
           (resizes || set_unless_given(options, "resolution", "-1"));
}

bool original_options_settle(cJSON *options, bool job_exists, struct error *err)
{
    bool ok = true;
    if (json_get(options, "random_background")) { /* It wins over -w, in any order. */
        cJSON_DeleteItemFromObjectCaseSensitive(options, "random_background");
        cJSON_DeleteItemFromObjectCaseSensitive(options, "background");
        ok = set_unless_given(options, "background", "random");
    }
    cJSON *iterations = cJSON_DetachItemFromObjectCaseSensitive(options, "iterations");
    ok = ok && (!iterations || set_unless_given(options, "steps", iterations->valuestring)) &&
         (job_exists || add_defaults(options, iterations));
    cJSON_Delete(iterations);
    return ok || error_set(err, ERR_MEMORY, "no memory for the options");
}
