#include "splat/view/model_kind.h"

#include <math.h>
#include <stdlib.h>

#include "splat/export/formats.h"
#include "splat/photo_options.h"
#include "splat/start.h"
#include "splat/view/stored.h"
#include "splat/view/subject.h"

enum { PLACEMENT_NUMBERS = 12 };

struct model_options {
    struct splat_options splat; /* First, since the scene's loader takes the whole for it. */
    char model[PATH_MAX], placement[OPTION_TEXT_BYTES];
};

void placement_print(const struct placement *p, char text[OPTION_TEXT_BYTES])
{
    size_t used = 0;
    for (int i = 0; i < 9; i++)
        used += (size_t)snprintf(text + used, OPTION_TEXT_BYTES - used, "%.9g,",
                                 p->rotation[i / 3][i % 3]);
    snprintf(text + used, OPTION_TEXT_BYTES - used, "%.17g,%.17g,%.17g", p->origin[0], p->origin[1],
             p->origin[2]);
}

static bool placement_parse(const char *text, struct placement *p, struct error *err)
{
    *p = PLACEMENT_UNCHANGED;
    for (int i = 0; i < PLACEMENT_NUMBERS && (i || *text); i++) {
        char *end;
        double value = strtod(text, &end);
        if (end == text || !isfinite(value) || *end != (i + 1 < PLACEMENT_NUMBERS ? ',' : '\0'))
            return error_set(err, ERR_USAGE, "a placement is %d numbers with commas between them",
                             PLACEMENT_NUMBERS);
        *(i < 9 ? &p->rotation[i / 3][i % 3] : &p->origin[i - 9]) = value;
        text = end + 1;
    }
    return placement_is_sound(p) ||
           error_set(err, ERR_USAGE, "a placement is a rotation matrix and then an offset");
}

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
