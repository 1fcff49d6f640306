#include "splat/export/inria.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/paths.h"
#include "proto/json.h"
#include "splat/export/codec.h"
#include "splat/scene/scene.h"
#include "splat/scene/space.h"

static struct placement placement_of(const struct inria_run *run)
{
    return run->placement ? *run->placement : PLACEMENT_UNCHANGED;
}

static void place_point(const struct inria_run *run, const double point[3], double out[3])
{
    const struct placement p = placement_of(run);
    double local[3] = {point[0] - p.origin[0], point[1] - p.origin[1], point[2] - p.origin[2]};
    apply3(p.rotation, local, out);
}

static void place_camera(const struct inria_run *run, const struct pinhole *camera, double out[3])
{
    double centre[3];
    pinhole_centre(camera, centre);
    place_point(run, centre, out);
}

/* The original leaves out the folder and the extension. */
static cJSON *describe_name(const char *name)
{
    const char *slash = strrchr(name, '/'), *base = slash ? slash + 1 : name;
    const char *dot = strrchr(base, '.');
    char *stem = strndup(base, dot && dot > base ? (size_t)(dot - base) : strlen(base));
    cJSON *json = stem ? cJSON_CreateString(stem) : NULL;
    free(stem);
    return json;
}

static cJSON *describe_view(const struct inria_run *run, const struct view *view, size_t id)
{
    const struct placement p = placement_of(run);
    double position[3];
    place_camera(run, &view->camera, position);
    cJSON *json = cJSON_CreateObject(), *rows = NULL;
    bool ok = cJSON_AddNumberToObject(json, "id", (double)id) &&
              json_put(json, "img_name", describe_name(view->name)) &&
              cJSON_AddNumberToObject(json, "width", view->photo.width) &&
              cJSON_AddNumberToObject(json, "height", view->photo.height) &&
              json_put(json, "position", cJSON_CreateDoubleArray(position, 3));
    if (ok)
        rows = cJSON_AddArrayToObject(json, "rotation");
    for (int i = 0; ok && i < 3; i++) {
        double row[3]; /* Of model from camera. */
        apply3(view->camera.rotation, p.rotation[i], row);
        ok = json_append(rows, cJSON_CreateDoubleArray(row, 3));
    }
    return json_finish(json, ok && cJSON_AddNumberToObject(json, "fy", view->camera.fy) &&
                                 cJSON_AddNumberToObject(json, "fx", view->camera.fx));
}

/* The held-out views come first. */
static cJSON *describe_views(const struct inria_run *run)
{
    const struct scene *scene = run->scene;
    cJSON *list = cJSON_CreateArray();
    bool ok = true;
    size_t id = 0;
    for (; ok && id < run->held_out_count; id++)
        ok = json_append(list, describe_view(run, &scene->views[run->held_out[id]], id));
    for (size_t v = 0, passed = 0; ok && v < scene->view_count; v++) {
        if (passed < run->held_out_count && run->held_out[passed] == v)
            passed++;
        else
            ok = json_append(list, describe_view(run, &scene->views[v], id++));
    }
    return json_finish(list, ok);
}

bool inria_write_cameras(const char *path, const struct inria_run *run, struct error *err)
{
    cJSON *list = describe_views(run);
    char *text = cJSON_PrintUnformatted(list);
    cJSON_Delete(list);
    if (!text)
        return error_set(err, ERR_MEMORY, "no memory to write %s", path);
    struct output output;
    bool ok = output_open(&output, path, err);
    if (ok)
        output_text(&output, text);
    free(text);
    return ok && output_close(&output, err);
}

/* The cameras stand in for a scene with no points, so that the viewer has something to frame. */
bool inria_write_points(const char *path, const struct inria_run *run, struct error *err)
{
    static const uint8_t grey[3] = {128, 128, 128};
    const struct scene *scene = run->scene;
    size_t count = scene->point_count ? scene->point_count : scene->view_count;
    struct output output;
    if (!output_open(&output, path, err))
        return false;
    ply_put_start(&output, count);
    output_text(&output,
                "property uchar red\nproperty uchar green\nproperty uchar blue\nend_header\n");
    for (size_t i = 0; i < count; i++) {
        double at[3];
        if (scene->point_count)
            place_point(run, scene->points[i].position, at);
        else
            place_camera(run, &scene->views[i].camera, at);
        const float with_normal[6] = {(float)at[0], (float)at[1], (float)at[2]};
        output_write(&output, with_normal, sizeof with_normal);
        output_write(&output, scene->point_count ? scene->points[i].rgb : grey, 3);
    }
    return output_close(&output, err);
}

/* The original's scripts evaluate this file as Python, and SIBR ends a value at a comma or a
 * bracket, so all of those are escaped. */
static void put_argument(struct output *output, const char *name, const char *value)
{
    output_text(output, ", ");
    output_text(output, name);
    output_text(output, "='");
    for (const unsigned char *c = (const unsigned char *)(value ? value : ""); *c; c++) {
        char text[8] = {(char)*c};
        if (*c < 0x20 || *c == 0x7f || strchr("\\',)=", *c))
            snprintf(text, sizeof text, "\\x%02x", *c);
        output_text(output, text);
    }
    output_text(output, "'");
}

static const char *python_bool(bool value) { return value ? "True" : "False"; }

static bool write_arguments(const char *path, const struct inria_run *run, int sh_degree,
                            struct error *err)
{
    struct output output;
    if (!output_open(&output, path, err))
        return false;
    /* SIBR takes the first mention of a name, so the paths, which may hold any text, come last. */
    char start[256];
    snprintf(start, sizeof start,
             "Namespace(sh_degree=%d, white_background=%s, resolution=%d, eval=%s, "
             "train_test_exp=False, data_device='cuda', depths=''",
             sh_degree, python_bool(run->white_background), run->resolution ? run->resolution : -1,
             python_bool(run->held_out_count));
    output_text(&output, start);
    put_argument(&output, "source_path", run->source_path);
    put_argument(&output, "model_path", run->model_path);
    put_argument(&output, "images", run->images ? run->images : "images");
    output_text(&output, ")");
    return output_close(&output, err);
}

bool inria_model_path(char path[PATH_MAX], const char *folder, int64_t iteration, struct error *err)
{
    char inner[PATH_MAX];
    return path_format(inner, err, "%s/point_cloud/iteration_%" PRId64, folder, iteration) &&
           folder_make(inner, 0777, err) && path_format(path, err, "%s/point_cloud.ply", inner);
}

bool inria_write_folder(const char *folder, const struct inria_run *run, const struct cloud *cloud,
                        struct error *err)
{
    char path[PATH_MAX];
    return inria_model_path(path, folder, run->iteration, err) &&
           cloud_write(cloud, FORMAT_PLY, path, &(struct cloud_writing){0}, err) &&
           path_format(path, err, "%s/cameras.json", folder) &&
           inria_write_cameras(path, run, err) && path_format(path, err, "%s/input.ply", folder) &&
           inria_write_points(path, run, err) && path_format(path, err, "%s/cfg_args", folder) &&
           write_arguments(path, run, cloud->sh_degree, err);
}
