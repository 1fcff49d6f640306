/* A regulariser against needle-shaped Gaussians, which look right from the photographs' cameras and
 * show as spikes from elsewhere. */
#include "needles.h"

#include <math.h>

enum { TASK_GAUSSIANS = 4096 };

struct needle_options {
    double penalty, ratio;
};

static bool is_wanted(const void *options)
{
    return ((const struct needle_options *)options)->penalty > 0;
}

static void penalise_some(void *context, size_t task, int thread)
{
    (void)thread;
    const struct needle_penalty *penalty = context;
    size_t end = (task + 1) * TASK_GAUSSIANS, count = penalty->gaussians.count;
    for (size_t gaussian = task * TASK_GAUSSIANS; gaussian < end && gaussian < count; gaussian++)
        needle_add_gradient(penalty, gaussian);
}

static bool regularise(const struct gtrain_stream *stream, const struct gtrain_gaussians *gaussians,
                       struct gtrain_failure *err)
{
    const struct gtrain_api *api = stream->job->api;
    const struct needle_options *options = stream->job->options;
    struct needle_penalty penalty = {
        .gaussians = *gaussians,
        .weight = (float)(options->penalty / (double)gaussians->total_count), /* Of a mean. */
        .log_ratio = (float)log(options->ratio),
    };
#ifdef NEEDLES_CUDA
    if (stream->job->device_type == GTRAIN_DEVICE_CUDA)
        return api->launched(stream, needles_launch(&penalty, stream->cuda_stream), "needles", err);
#endif
    (void)err;
    api->parallel_for(stream, gaussians->count / TASK_GAUSSIANS + 1, penalise_some, &penalty);
    return true;
}

/* clang-format off */
static const struct gtrain_option option_rows[] = {
    {GTRAIN_OPTION(struct needle_options, penalty), .name = "needle-penalty",
     .type = GTRAIN_OPTION_NUMBER, .max = 1000, .preset = "0",
     .help = "Weight of the penalty, such as 0.1; 0 turns it off"},
    {GTRAIN_OPTION(struct needle_options, ratio), .name = "needle-ratio",
     .type = GTRAIN_OPTION_NUMBER, .min = 1, .max = 1000, .preset = "4",
     .help = "How many times its middle axis a Gaussian's longest may be"},
    {0},
};
/* clang-format on */

static const struct gtrain_operator needles = {
    .size = sizeof needles,
    .name = "needles",
    .help = "A penalty on needle-shaped Gaussians",
#ifdef NEEDLES_CUDA
    .device_types = GTRAIN_DEVICE_CPU | GTRAIN_DEVICE_CUDA,
#else
    .device_types = GTRAIN_DEVICE_CPU,
#endif
    .options = option_rows,
    .options_size = sizeof(struct needle_options),
    .is_wanted = is_wanted,
    .regularise = regularise,
};

const struct gtrain_plugin gtrain_plugin = {
    GTRAIN_PLUGIN,
    .name = "needles",
    .version = "1.0",
    .operators = (const struct gtrain_operator *const[]){&needles, NULL},
};
