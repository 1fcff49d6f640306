#include "splat/view/model_kind.h"

#include "splat/export/formats.h"
#include "splat/photo_options.h"
#include "splat/start.h"
#include "splat/view/stored.h"
#include "splat/view/subject.h"

struct model_options {
    struct splat_options splat; /* First, since the scene's loader takes the whole for it. */
    char model[PATH_MAX], placement[OPTION_TEXT_BYTES];
};

static bool check_placement(const char *text, struct error *err)
{
    return placement_parse(text, &(struct placement){0}, err);
}

#define AT(field) offsetof(struct model_options, field)

/* clang-format off */
static const struct option_spec specs[] = {
    {.name = "model", .type = OPTION_PATH, .offset = AT(model),
     .help = "The model, if the input is its scene"},
    {.name = "placement", .type = OPTION_TEXT, .offset = AT(placement), .check = check_placement,
     .help = "The rotation and then the offset from the model's report.json"},
    {.name = "background", .type = OPTION_COLOUR, .offset = AT(splat.background), .preset = "black",
     .help = "Colour behind the model"},
    {.name = "antialias", .type = OPTION_FLAG, .offset = AT(splat.antialias), .preset = "false",
     .help = "The model was trained with antialiasing"},
    {.name = "holdout", .type = OPTION_INT, .offset = AT(splat.holdout), .min = 0, .max = 1e6,
     .preset = "0", .help = "Every Nth photograph was kept out of training"},
    PHOTO_OPTION_SPECS,
};
/* clang-format on */

static const struct option_table option_table = {
    .specs = specs, .count = COUNT_OF(specs), .struct_bytes = sizeof(struct model_options)};

static bool read_model(const struct job_host *host, struct cloud *cloud, struct error *err)
{
    const struct model_options *options = host->options;
    const char *path = options->model[0] ? options->model : host->input;
    return cloud_read_input(cloud, host, path, &(struct cloud_reading){0}, err) ||
           error_prefix(err, "%s", path);
}

static bool open_stored(const struct stored_job *job, void **subject, struct error *err)
{
    const struct model_options *options = job->host->options;
    struct placement placement;
    struct cloud cloud = {0};
    bool ok = placement_parse(options->placement, &placement, err) &&
              read_model(job->host, &cloud, err) &&
              stored_open_cloud(job, &cloud, options->model[0] ? &placement : NULL, subject, err);
    cloud_free(&cloud);
    return ok;
}

static const struct job_viewing viewing = {
    .open_stored = open_stored,
    .close = subject_free,
    .render = subject_render,
    .describe = subject_describe,
    .photograph = subject_photograph,
    .write_scene = subject_write_scene,
};

const struct job_kind model_job_kind = {
    .name = "model",
    .options = &option_table,
    .only_shows = true,
    .viewing = &viewing,
};
