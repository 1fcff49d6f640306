#include "splat/scene/inspect.h"

#include <string.h>

#include "base/text.h"
#include "proto/json.h"
#include "splat/scene/photo.h"
#include "splat/scene/scene_files.h"

enum { FORMAT_VERSION = 1, MOST_CAMERA_KINDS = 8, FEW_VIEWS = 15 };

struct remarks {
    cJSON *notes, *warnings;
};

/* Without decoding, only the calling thread logs. */
static void on_log(void *context, enum log_level level, const char *line)
{
    const struct remarks *remarks = context;
    json_append(level == LOG_INFO ? remarks->notes : remarks->warnings, cJSON_CreateString(line));
}

static bool put_count(cJSON *json, const char *key, uint64_t count)
{
    return cJSON_AddNumberToObject(json, key, (double)count);
}

/* One entry for each pair of camera model and size. */
static bool add_camera(cJSON *cameras, const struct recipe *r)
{
    cJSON *kind;
    cJSON_ArrayForEach(kind, cameras)
    {
        if (json_number(kind, "width") != r->header.width ||
            json_number(kind, "height") != r->header.height ||
            strcmp(json_text(kind, "model"), r->shot->lens.model->name) != 0)
            continue;
        cJSON_SetNumberHelper(cJSON_GetObjectItem(kind, "views"), json_number(kind, "views") + 1);
        return true;
    }
    kind = cJSON_CreateObject();
    return json_append(cameras, kind) &&
           cJSON_AddStringToObject(kind, "model", r->shot->lens.model->name) &&
           put_count(kind, "width", r->header.width) &&
           put_count(kind, "height", r->header.height) &&
           put_count(kind, "train_width", r->undistortion.to.width) &&
           put_count(kind, "train_height", r->undistortion.to.height) &&
           put_count(kind, "views", 1);
}

static bool add_views(cJSON *json, const struct scene *scene, struct survey *survey)
{
    const struct scene_files *f = scene->files;
    cJSON *cameras = cJSON_AddArrayToObject(json, "cameras");
    size_t masks = 0;
    *survey = (struct survey){.known = true, .points = scene->point_count};
    for (size_t i = 0; i < scene->view_count; i++) {
        if (!add_camera(cameras, &f->views.recipes[i]))
            return false;
        masks += f->views.recipes[i].shot->mask != NULL;
        survey->train_views += !scene->views[i].is_held_out;
        survey_add_photo(survey, &scene->views[i].photo, i + 1);
    }
    if (survey->train_views < FEW_VIEWS)
        job_log(&f->host, LOG_WARNING, "few views to train on (%zu); a good model takes dozens",
                survey->train_views);
    if (scene->point_count < SCENE_FEW_POINTS)
        job_log(&f->host, LOG_INFO,
                "with so few points, more will be sought by matching the photographs");
    uint64_t bytes = views_bytes(&f->views);
    return put_count(json, "train_views", survey->train_views) &&
           put_count(json, "held_out_views", scene->view_count - survey->train_views) &&
           put_count(json, "masks", masks) && put_count(json, "photo_bytes", bytes) &&
           put_count(json, "photo_cache_bytes", MIN(bytes, f->cache_bytes)) &&
           json_put(json, "export_offset", cJSON_CreateDoubleArray(scene->bounds.export_offset, 3));
}

static bool add_findings(cJSON *json, const struct scene *scene, bool ok)
{
    const struct input *in = &scene->files->input;
    const struct capture *c = &scene->files->capture;
    bool is_video = in->layout.kind == LAYOUT_VIDEO;
    if (!cJSON_AddBoolToObject(json, "archive", in->is_archive) ||
        !cJSON_AddBoolToObject(json, "needs_posing", ok && !in->has_poses))
        return false;
    if (ok && !in->has_poses)
        return cJSON_AddStringToObject(json, "format", is_video ? "video" : "photographs") &&
               (is_video || put_count(json, "photographs", in->unposed.count));
    return !c->format || (cJSON_AddStringToObject(json, "format", c->format) &&
                          cJSON_AddStringToObject(json, "model", c->model) &&
                          put_count(json, "poses", c->shot_count) &&
                          put_count(json, "points", ok ? scene->point_count : c->point_count));
}

cJSON *scene_inspect(const struct job_host *host, const struct scene_settings *settings,
                     struct survey *survey)
{
    struct remarks remarks = {cJSON_CreateArray(), cJSON_CreateArray()};
    struct job_host listener = {
        .input = host->input, .cancelled = host->cancelled, .log = on_log, .log_context = &remarks};
    struct scene scene;
    struct error err;
    bool ok = scene_read(&scene, &listener, settings, INPUT_SKIM, &err);
    *survey = (struct survey){0};
    cJSON *json = cJSON_CreateObject();
    bool complete = scene.files && put_count(json, "format_version", FORMAT_VERSION) &&
                    cJSON_AddStringToObject(json, "input", host->input) &&
                    add_findings(json, &scene, ok) &&
                    (!ok || !scene.view_count || add_views(json, &scene, survey)) &&
                    json_put(json, "error", ok ? cJSON_CreateNull() : cJSON_CreateString(err.text));
    complete &= json_put(json, "notes", remarks.notes);
    complete &= json_put(json, "warnings", remarks.warnings);
    scene_free(&scene);
    return json_finish(json, complete);
}

static void print_text(FILE *out, const char *label, const char *text)
{
    char copy[PATH_MAX];
    if (!text)
        return;
    snprintf(copy, sizeof copy, "%s", text);
    fprintf(out, INSPECTION_LABEL "%s\n", label, text_make_printable(copy));
}

static void print_cameras(FILE *out, const cJSON *cameras)
{
    const cJSON *c;
    int shown = 0;
    cJSON_ArrayForEach(c, cameras)
    {
        if (shown++ == MOST_CAMERA_KINDS) {
            fprintf(out, INSPECTION_LABEL "and %d other kinds\n", "",
                    cJSON_GetArraySize(cameras) - MOST_CAMERA_KINDS);
            break;
        }
        fprintf(out, INSPECTION_LABEL "%.0f %s of %.0fx%.0f, trained at %.0fx%.0f\n",
                shown == 1 ? "photographs" : "", json_number(c, "views"), json_text(c, "model"),
                json_number(c, "width"), json_number(c, "height"), json_number(c, "train_width"),
                json_number(c, "train_height"));
    }
}

void scene_inspection_print(FILE *out, const cJSON *json)
{
    const cJSON *item;
    print_text(out, cJSON_IsTrue(json_get(json, "archive")) ? "archive" : "scene",
               json_text(json, "input"));
    print_text(out, "format", json_text(json, "format"));
    print_text(out, "model", json_text(json, "model"));
    if (json_get(json, "photographs"))
        fprintf(out, INSPECTION_LABEL "%.0f\n", "photographs", json_number(json, "photographs"));
    if (cJSON_IsTrue(json_get(json, "needs_posing")))
        print_text(out, "poses",
                   json_get(json, "photographs")
                       ? "none yet; training will first run colmap"
                       : "none yet; training will first run ffmpeg and colmap");
    if (json_get(json, "poses"))
        fprintf(out, INSPECTION_LABEL "%.0f\n" INSPECTION_LABEL "%.0f\n", "poses",
                json_number(json, "poses"), "points", json_number(json, "points"));
    print_cameras(out, json_get(json, "cameras"));
    if (json_get(json, "train_views")) {
        fprintf(out, INSPECTION_LABEL "%.0f to train on, %.0f held out\n", "views",
                json_number(json, "train_views"), json_number(json, "held_out_views"));
        fprintf(out, INSPECTION_LABEL "%.1f MiB, for %.1f MiB of decoded photographs\n",
                "host memory", 0x1p-20 * json_number(json, "photo_cache_bytes"),
                0x1p-20 * json_number(json, "photo_bytes"));
    }
    cJSON_ArrayForEach(item, json_get(json, "notes")) print_text(out, "note", item->valuestring);
    cJSON_ArrayForEach(item, json_get(json, "warnings"))
        print_text(out, "warning", item->valuestring);
    print_text(out, "error", json_text(json, "error"));
}
