#include "client/ctl/view/model_file.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/paths.h"
#include "client/ctl/print.h"
#include "proto/json.h"
#include "splat/export/formats.h"

int64_t operand_as_job(const struct arguments *args)
{
    int64_t id;
    const char *rest = args->operand_count ? arguments_read_count(args->operands[0], &id) : NULL;
    return rest && !*rest && access(args->operands[0], F_OK) != 0 ? id : 0;
}

static bool locate(const char *what, const char *path, char out[PATH_MAX], struct error *err)
{
    return realpath(path, out) ||
           error_set(err, ERR_INPUT, "cannot open the %s %s: %s", what, path, strerror(errno));
}

/* A report speaks only of the files that were written with it. */
static cJSON *report_beside(const char *path)
{
    char folder[PATH_MAX], file[PATH_MAX];
    struct error ignored;
    if (strncmp(strrchr(path, '/'), "/model.", strlen("/model.")) != 0)
        return NULL;
    snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(path, '/') - path), path);
    cJSON *report = report_of_folder(folder);
    if (!cJSON_IsObject(report) && path_format(file, &ignored, "%s/report.json", folder) &&
        access(file, F_OK) == 0)
        print_line(stderr,
                   "warning: %s is not JSON in UTF-8, so the model's background and any turn by "
                   "--upright are unknown",
                   file);
    return report;
}

/* These come from the model's report. A command's other options are about the scene. */
static const char *const inherited[] = {"background", "antialias"};

static void warn_of_scene_options(const cJSON *options)
{
    for (const cJSON *option = options->child; option; option = option->next) {
        bool needs_scene = true;
        for (size_t i = 0; i < COUNT_OF(inherited); i++)
            needs_scene &= strcmp(option->string, inherited[i]) != 0;
        if (needs_scene)
            print_line(stderr, "warning: --%s has no effect without a scene",
                       options_find(&splat_option_table, option->string)->name);
    }
}

bool model_file_open(struct model_file *file, const struct arguments *args, struct error *err)
{
    char named[PATH_MAX];
    *file = (struct model_file){.options = cJSON_Duplicate(args->options, true)};
    if (!locate("model", args->operands[0], named, err) ||
        !cloud_find_file(file->path, named, err) ||
        (args->operand_count > 1 && !locate("scene", args->operands[1], file->scene, err)))
        return false;
    if (!file->scene[0])
        warn_of_scene_options(args->options);
    cJSON *report = report_beside(file->path);
    if (!placement_of_report(report, &file->placement, err)) {
        cJSON_Delete(report);
        return false;
    }
    file->steps = json_number(report, "steps");
    bool ok = file->options;
    for (size_t i = 0; ok && i < COUNT_OF(inherited); i++) {
        const cJSON *value = json_get(json_get(report, "options"), inherited[i]);
        if (value && !json_get(file->options, inherited[i]))
            ok = json_put(file->options, inherited[i], cJSON_Duplicate(value, true));
    }
    cJSON_Delete(report);
    return ok || error_set(err, ERR_MEMORY, "no memory for the options");
}

void model_file_close(struct model_file *file)
{
    cJSON_Delete(file->options);
    file->options = NULL;
}

static void on_log(void *context, enum log_level level, const char *line)
{
    (void)context;
    if (level != LOG_INFO)
        print_line(stderr, "warning: %s", line);
}

static bool load(struct studio *s, struct error *err)
{
    struct cloud cloud;
    struct cloud_reading reading = {0};
    bool ok = cloud_load(&cloud, s->file.path, &reading, err);
    if (ok && reading.dropped)
        print_line(stderr, "warning: %zu Gaussians are not finite, and are left out",
                   reading.dropped);
    ok = ok && (!s->file.scene[0] || subject_load_scene(s->subject, &s->host, err)) &&
         subject_load_cloud(s->subject, s->devices.devices[0], &cloud, s->file.placement, err);
    cloud_free(&cloud);
    return ok;
}

bool studio_open(struct studio *s, const struct arguments *args, int64_t holdout, struct error *err)
{
    const char *device = args->given[FLAG_DEVICE];
    const struct device_settings settings = {.names = device ? device : "auto"};
    *s = (struct studio){.host = {.input = s->file.scene,
                                  .options = &s->options,
                                  .cancelled = &s->never_cancelled,
                                  .log = on_log}};
    if (!model_file_open(&s->file, args, err) ||
        !options_from_json(&splat_option_table, s->file.options, &s->options, err) ||
        !device_list_open(&s->devices, &settings, err))
        return false;
    if (!json_get(args->options, "holdout"))
        s->options.holdout = holdout;
    if (s->options.holdout == 1) /* Every view, which only training has to refuse. */
        s->options.holdout = 0;
    if (s->devices.surprising)
        on_log(NULL, LOG_WARNING, s->devices.passed_over.text);
    return engine_open(&s->devices, &s->engine, err) &&
           subject_new(s->engine, &s->options, &s->subject, err) && load(s, err);
}

void studio_close(struct studio *s)
{
    subject_free(s->subject);
    engine_close(s->engine);
    device_list_close(&s->devices);
    model_file_close(&s->file);
}
