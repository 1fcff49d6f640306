/* For the Python tests: loads a scene as a job would, and prints what came of it as JSON.
 *     scene_dump SCENE OPTIONS_JSON [FOLDER]
 * The folder gets each view's planes, as 0.raw and so on, and is the cache. With "inspect" in place
 * of the options it prints the inspection, and the same for people on standard error.
 * GTRAIN_TEST_ROOT makes it refuse any path that resolves outside that folder. */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "base/output.h"
#include "base/paths.h"
#include "proto/json.h"
#include "splat/options.h"
#include "splat/scene/inspect.h"
#include "splat/scene/photo.h"

static void on_log(void *context, enum log_level level, const char *line)
{
    (void)context;
    fprintf(stderr, "%s: %s\n", level == LOG_INFO ? "info" : "warning", line);
}

static void on_activity(void *context, const char *activity, double fraction)
{
    (void)context;
    fprintf(stderr, "activity: %s %.2f\n", activity, fraction);
}

static bool on_open(void *context, const char *path, int *fd, struct error *err)
{
    char real[PATH_MAX];
    if (context && realpath(path, real) && strncmp(real, context, strlen(context)) != 0)
        return error_set(err, ERR_DENIED, "it lies outside the root");
    return job_open_input(&(struct job_host){0}, path, fd, err);
}

static void put_numbers(cJSON *json, const char *key, const double *numbers, int count)
{
    json_put(json, key, cJSON_CreateDoubleArray(numbers, count));
}

static bool add_view(cJSON *views, const struct scene *scene, size_t i, const char *folder,
                     struct error *err)
{
    const struct view *v = &scene->views[i];
    const struct pinhole *c = &v->camera;
    struct photo photo = v->photo;
    if (folder) {
        char path[PATH_MAX];
        struct output out;
        if (!scene_borrow_photo(scene, i, &photo, err) ||
            !path_format(path, err, "%s/%zu.raw", folder, i) || !output_open(&out, path, err))
            return false;
        output_write(&out, photo.planes, photo_bytes(&photo));
        scene_return_photo(scene, i);
        if (!output_close(&out, err))
            return false;
    }
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "name", v->name);
    cJSON_AddBoolToObject(json, "held_out", v->is_held_out);
    cJSON_AddBoolToObject(json, "masked", photo.masked);
    put_numbers(json, "size", (double[]){photo.width, photo.height}, 2);
    put_numbers(json, "lens", (double[]){c->fx, c->fy, c->cx, c->cy}, 4);
    put_numbers(json, "rotation", (const double *)c->rotation, 9);
    put_numbers(json, "translation", c->translation, 3);
    return json_append(views, json);
}

static bool describe(cJSON *json, const struct job_host *host, const char *asked, struct error *err)
{
    struct splat_options options;
    struct scene scene;
    struct survey survey;
    char hex[2 * sizeof scene.fingerprint + 1];
    cJSON *parsed = cJSON_Parse(asked);
    bool ok = options_from_json(&splat_option_table, parsed, &options, err);
    cJSON_Delete(parsed);
    if (!ok)
        return false;
    struct scene_settings settings = scene_settings_of(&options);
    if (!scene_survey(host, &settings, &survey, err) || !scene_load(&scene, host, &settings, err))
        return false;
    cJSON *views = cJSON_AddArrayToObject(json, "views"),
          *points = cJSON_AddArrayToObject(json, "points");
    for (size_t i = 0; ok && i < scene.view_count; i++)
        ok = add_view(views, &scene, i, host->cache_folder, err);
    for (const struct scene_point *p = scene.points; p && p < scene.points + scene.point_count;
         p++) {
        double row[] = {p->position[0], p->position[1], p->position[2],
                        p->rgb[0],      p->rgb[1],      p->rgb[2]};
        json_append(points, cJSON_CreateDoubleArray(row, 6));
    }
    put_numbers(json, "survey",
                (double[]){(double)survey.train_views, (double)survey.points, survey.mean_pixels},
                3);
    put_numbers(json, "offset", scene.bounds.export_offset, 3);
    put_numbers(json, "bounds", (double[]){scene.bounds.radius, scene.bounds.depth}, 2);
    cJSON_AddStringToObject(
        json, "fingerprint",
        sodium_bin2hex(hex, sizeof hex, scene.fingerprint, sizeof scene.fingerprint));
    scene_free(&scene);
    return ok;
}

int main(int count, char **arguments)
{
    if (count < 3)
        return 2;
    struct job_host host = {.input = arguments[1],
                            .cache_folder = arguments[3],
                            .log = on_log,
                            .show_activity = on_activity,
                            .open_input = on_open,
                            .log_context = getenv("GTRAIN_TEST_ROOT")};
    struct survey survey;
    struct error err;
    bool inspects = strcmp(arguments[2], "inspect") == 0;
    cJSON *json = inspects ? scene_inspect(&host, &(struct scene_settings){0}, &survey)
                           : cJSON_CreateObject();
    if (inspects)
        scene_inspection_print(stderr, json);
    else if (!describe(json, &host, arguments[2], &err))
        cJSON_AddStringToObject(json, "error", err.text);
    char *text = cJSON_PrintUnformatted(json);
    int status = json_get(json, "error") != NULL;
    puts(text);
    free(text);
    cJSON_Delete(json);
    return status;
}
