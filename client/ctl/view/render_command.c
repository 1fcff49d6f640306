/* A job is drawn by its daemon, and a file in this process; the rest is the same for both. */
#include <stdlib.h>

#include "base/paths.h"
#include "client/ctl/print.h"
#include "client/ctl/progress.h"
#include "client/ctl/session.h"
#include "client/ctl/view/model_file.h"
#include "client/lib/fields.h"
#include "splat/scene/picture.h"

enum { USUAL_ORBIT = 60, MAX_STEM_BYTES = 200 };

struct rendering {
    const struct arguments *args;
    int64_t orbit, width, height; /* Each is 0 unless it was given. */
    struct subject *subject;      /* Or else the next two. */
    struct gtrain_client *client;
    int64_t id;
};

static bool read_flags(struct rendering *r, struct error *err)
{
    static const struct option_spec orbit = {
        .name = "orbit", .type = OPTION_INT, .min = 1, .max = VIEW_MAX_ORBIT};
    const char *const *given = r->args->given;
    if (given[FLAG_ORBIT] && !option_parse(&orbit, given[FLAG_ORBIT], &r->orbit, err))
        return false;
    if (r->id && (r->args->operand_count > 1 || r->args->options->child || given[FLAG_DEVICE]))
        return error_set(err, ERR_USAGE,
                         "a scene and options go with a model file; a job has its own");
    if (!given[FLAG_SIZE])
        return true;
    if (!arguments_read_size(given[FLAG_SIZE], &r->width, &r->height))
        return error_set(err, ERR_USAGE, "--size must be such as 1920x1080, not '%s'",
                         given[FLAG_SIZE]);
    return view_size_check((double)r->width, (double)r->height, err);
}

static bool describe(const struct rendering *r, int64_t orbit, cJSON **scene, struct error *err)
{
    if (r->subject)
        return subject_describe(r->subject, (size_t)orbit, scene, err);
    cJSON *params = gtrain_job_params(r->id);
    params = json_finish(params, json_put_number(params, "orbit", (double)orbit));
    return gtrain_call(r->client, "cameras", params, scene, err);
}

static bool list_views(const struct rendering *r, cJSON **scene, struct error *err)
{
    if (!describe(r, r->orbit, scene, err))
        return false;
    if (r->orbit || json_is_true(*scene, "photographed"))
        return true;
    if (json_text(*scene, "warning"))
        return error_set(err, ERR_INPUT,
                         "the job's scene cannot be read, so only --orbit works: %s",
                         json_text(*scene, "warning"));
    cJSON_Delete(*scene);
    *scene = NULL;
    return describe(r, USUAL_ORBIT, scene, err);
}

static bool draw(const struct rendering *r, const struct frame_request *request,
                 struct rgb_image *image, struct error *err)
{
    if (r->subject)
        return subject_render(r->subject, request, image, err);
    const struct view_camera *camera = &request->camera;
    struct gtrain_bytes pixels = {0};
    cJSON *params = gtrain_job_params(r->id);
    params = json_finish(params, json_put(params, "camera", view_camera_to_json(camera)) &&
                                     cJSON_AddBoolToObject(params, "depth", request->depth) &&
                                     json_put_number(params, "quality", 0));
    bool ok = gtrain_call_for_bytes(r->client, "frame", params, NULL, &pixels, err);
    *image = (struct rgb_image){camera->width, camera->height, pixels.data};
    return ok && (pixels.count == 3 * (size_t)camera->width * (size_t)camera->height ||
                  error_set(err, ERR_IO, "the daemon sent a frame of another size"));
}

/* It keeps the field of view from top to bottom. */
static void resize(struct view_camera *c, int width, int height)
{
    double factor = (double)height / c->height;
    c->fx *= factor;
    c->fy *= factor;
    c->cx = width / 2.0 + factor * (c->cx - c->width / 2.0);
    c->cy *= factor;
    c->width = width;
    c->height = height;
}

/* After its photograph, with no folders; `files` has the names that are taken. */
static bool name_file(const cJSON *view, size_t index, cJSON *files, char name[PATH_MAX],
                      struct error *err)
{
    char stem[MAX_STEM_BYTES];
    snprintf(stem, sizeof stem, "%s", gtrain_text(view, "name"));
    char *dot = strrchr(stem, '.');
    if (dot && !strchr(dot, '/'))
        *dot = '\0';
    for (char *slash = stem; (slash = strchr(slash, '/'));)
        *slash = '_';
    snprintf(name, PATH_MAX, "%s.png", stem);
    if (!stem[0] || cJSON_GetObjectItem(files, name))
        snprintf(name, PATH_MAX, "%s%s%05zu.png", stem, stem[0] ? "-" : "", index);
    return cJSON_AddTrueToObject(files, name) || error_set(err, ERR_MEMORY, "no memory for a name");
}

static bool write_view(const struct rendering *r, const cJSON *view, const char *name,
                       struct error *err)
{
    struct frame_request request = {.scale = 1, .depth = r->args->given[FLAG_DEPTH]};
    struct rgb_image image = {0};
    char path[PATH_MAX];
    if (!view_camera_from_json(view, &request.camera, err))
        return false;
    if (r->width)
        resize(&request.camera, (int)r->width, (int)r->height);
    bool ok = frame_request_check(&request, err) && draw(r, &request, &image, err) &&
              path_format(path, err, "%s/%s", r->args->given[FLAG_OUTPUT], name) &&
              picture_write_rgb(path, image.pixels, image.width, image.height, err);
    free(image.pixels);
    return ok;
}

static void present(const struct arguments *args, const cJSON *files)
{
    int count = cJSON_GetArraySize(files);
    if (!args->given[FLAG_JSON]) {
        print_line(stdout, "%d picture%s in %s", count, count == 1 ? "" : "s",
                   args->given[FLAG_OUTPUT]);
        return;
    }
    cJSON *json = cJSON_CreateObject(), *names = cJSON_AddArrayToObject(json, "files");
    for (const cJSON *file = files->child; file; file = file->next)
        json_append(names, cJSON_CreateString(file->string));
    print_json(stdout, json);
    cJSON_Delete(json);
}

static bool render_all(const struct rendering *r, struct error *err)
{
    cJSON *scene = NULL, *files = cJSON_CreateObject();
    struct progress progress;
    bool ok = list_views(r, &scene, err) && folder_make(r->args->given[FLAG_OUTPUT], 0777, err);
    bool only_held_out = r->subject && !r->orbit && json_get(r->args->options, "holdout") &&
                         r->subject->dataset && r->subject->dataset->held_out_count;
    double count = cJSON_GetArraySize(json_get(scene, "views"));
    size_t index = 0;
    progress_open(&progress, stderr);
    for (const cJSON *view = gtrain_first(scene, "views"); ok && view; view = view->next, index++) {
        char name[PATH_MAX], task[64];
        snprintf(task, sizeof task, "rendering, %zu of %.0f", index + 1, count);
        progress_update_task(&progress, task, (double)index / count);
        if (!only_held_out || json_is_true(view, "held_out"))
            ok = name_file(view, index, files, name, err) && write_view(r, view, name, err);
    }
    progress_close(&progress);
    if (ok)
        present(r->args, files);
    cJSON_Delete(files);
    cJSON_Delete(scene);
    return ok;
}

enum exit_code run_render(const struct arguments *args)
{
    struct rendering r = {.args = args, .id = operand_as_job(args)};
    struct error err;
    if (!read_flags(&r, &err))
        return report_failure(&err);
    if (r.id) {
        struct session s;
        bool is_open = session_open(&s, args);
        r.client = s.client;
        return session_close(&s, is_open && render_all(&r, &s.err));
    }
    struct studio studio;
    bool ok = studio_open(&studio, args, 0, &err);
    r.subject = studio.subject;
    ok = ok && render_all(&r, &err);
    studio_close(&studio);
    return ok ? EXIT_DONE : report_failure(&err);
}
