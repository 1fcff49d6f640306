#include "splat/scene/transforms.h"

#include <stdlib.h>
#include <string.h>

#include "splat/scene/colmap.h"
#include "splat/scene/loose_json.h"
#include "splat/scene/names.h"
#include "splat/scene/point_cloud.h"
#include "splat/scene/text_file.h"
#include "splat/scene/transforms_frame.h"

#define TRAINING_FILE "transforms_train.json"

bool transforms_find(struct source *source, const char *folder, char name[PATH_MAX])
{
    return source_find(source, name, "%s" TRAINING_FILE, folder) ||
           source_find(source, name, "%stransforms.json", folder);
}

static bool is_nerfstudios(const cJSON *json)
{
    return !json_get(json, "aabb_scale") &&
           (json_get(json, "camera_model") || json_get(json, "applied_transform") ||
            json_get(json, "ply_file_path") || json_get(json, "train_filenames"));
}

static bool add_frame(struct json_scopes scopes, const cJSON *frame, bool is_held_out,
                      struct capture *capture, struct error *err)
{
    struct shot shot = {.is_held_out = is_held_out};
    const char *name = json_text(frame, "file_path");
    if (!name)
        return error_set(err, ERR_INPUT, "there is no \"file_path\"");
    if (!transforms_read_pose(json_get(frame, "transform_matrix"), &shot.pose, err) ||
        !transforms_read_lens(scopes, &shot, err))
        return error_prefix(err, "%s", name);
    const char *mask = json_text(frame, "mask_path");
    return capture_add_shot(capture, &shot, name, mask && *mask ? mask : NULL, err);
}

static int compare_name_to_shot(const void *name, const void *shot)
{
    return strcmp(name, ((const struct shot *)shot)->name);
}

enum role { UNLISTED, HELD_OUT, TRAINED };

static bool cast(const cJSON *names, enum role role, const struct capture *capture, uint8_t *roles,
                 struct error *err)
{
    const cJSON *item;
    cJSON_ArrayForEach(item, names)
    {
        char name[PATH_MAX] = "";
        const struct shot *shot = NULL;
        if (cJSON_IsString(item) && name_format(name, "%s", item->valuestring))
            shot = bsearch(name_tidy(name), capture->shots, capture->shot_count, sizeof *shot,
                           compare_name_to_shot);
        if (!shot)
            return error_set(err, ERR_INPUT,
                             "\"%s\" lists \"%s\", which is no frame's \"file_path\"",
                             names->string, name);
        roles[shot - capture->shots] = (uint8_t)role;
    }
    return true;
}

/* nerfstudio's lists of names. With a list to train on, frames in no list are left out. */
static bool apply_lists(const cJSON *json, struct capture *capture, struct error *err)
{
    const cJSON *train = json_get(json, "train_filenames"),
                *test = json_get(json, "test_filenames");
    if (cJSON_GetArraySize(test) == 0)
        test = json_get(json, "val_filenames");
    if (!train && !test)
        return true;
    uint8_t *roles = calloc(capture->shot_count, 1);
    bool ok = roles ? cast(test, HELD_OUT, capture, roles, err) &&
                          cast(train, TRAINED, capture, roles, err)
                    : error_set(err, ERR_MEMORY, "no memory to split the frames");
    size_t kept = 0;
    for (size_t i = 0; ok && i < capture->shot_count; i++) {
        capture->shots[i].is_held_out = roles[i] == HELD_OUT;
        if (roles[i] == UNLISTED && cJSON_GetArraySize(train) > 0)
            shot_free(&capture->shots[i]);
        else
            capture->shots[kept++] = capture->shots[i];
    }
    if (ok)
        capture->shot_count = kept;
    free(roles);
    return ok;
}

bool transforms_add_frames(const cJSON *json, bool are_held_out, const struct job_host *host,
                           struct capture *capture, struct error *err)
{
    const cJSON *frames = json_get(json, "frames"), *frame;
    if (!cJSON_IsArray(frames))
        return error_set(err, ERR_INPUT, "there is no list of \"frames\"");
    bool top_level_wins = is_nerfstudios(json), overruled = false;
    size_t number = 0;
    cJSON_ArrayForEach(frame, frames)
    {
        number++;
        struct json_scopes scopes = {top_level_wins ? json : frame, top_level_wins ? frame : json};
        double gap = json_number(json, "fl_x") - json_number(frame, "fl_x");
        overruled |= top_level_wins && (gap > 0 || gap < 0);
        if (!loading_may_continue(host, err))
            return false;
        if (!add_frame(scopes, frame, are_held_out, capture, err))
            return error_prefix(err, "frame %zu", number);
    }
    if (overruled)
        job_log(host, LOG_WARNING,
                "the frames' intrinsics differ from the top level's, which are used, as nerfstudio "
                "does; remove those to use each frame's own");
    return capture_sort(capture, err) && (are_held_out || apply_lists(json, capture, err));
}

/* The caller deletes *json, also after a failure. */
static bool read_file(struct source *source, const char *name, bool are_held_out, cJSON **json,
                      struct capture *capture, struct error *err)
{
    struct source_file file;
    if (!text_file_open(source, name, &file, err))
        return error_prefix(err, "%s", name);
    bool ok = loose_json_read(&file, json, err) &&
              transforms_add_frames(*json, are_held_out, source_host(source), capture, err);
    fclose(file.stream);
    return ok || error_prefix(err, "%s", name);
}

/* nerfstudio keeps COLMAP's model, in the world that its own was turned from. */
static bool read_colmaps_points(struct source *source, const char *folder, const cJSON *json,
                                struct capture *capture, struct error *err)
{
    double m[3][4] = {{0, 1, 0, 0}, {1, 0, 0, 0}, {0, 0, -1, 0}};
    const cJSON *applied = json_get(json, "applied_transform");
    if (applied && !transforms_read_matrix(applied, m))
        return error_set(err, ERR_INPUT, "%s: \"applied_transform\" should be 3 rows of 4 numbers",
                         capture->model);
    if (!colmap_read_points(source, folder, capture, err))
        return false;
    for (size_t i = 0; i < capture->point_count; i++) {
        double *p = capture->points[i].position, x = p[0], y = p[1], z = p[2];
        for (int j = 0; j < 3; j++)
            p[j] = m[j][0] * x + m[j][1] * y + m[j][2] * z + m[j][3];
    }
    return true;
}

static bool read_points(struct source *source, const char *folder, const cJSON *json,
                        struct capture *capture, struct error *err)
{
    static const char *const usual[] = {"points3d", "sparse_pc", "init", "points", "pointcloud"};
    char name[PATH_MAX];
    const char *named = json_text(json, "ply_file_path");
    if (named && name_format(name, "%s", named)) {
        name_tidy(name);
        if (source_find(source, name, "%s%s", name[0] == '/' ? "" : folder, name) ||
            source_find(source, name, "%s%s", folder, name_base(name)))
            return point_cloud_read(source, name, capture, err);
        job_log(source_host(source), LOG_WARNING, "%s names the point cloud %s, which is missing",
                capture->model, named);
    }
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (source_find(source, name, "%s%s.ply", folder, usual[i]))
            return point_cloud_read(source, name, capture, err);
    if (!json_get(json, "aabb_scale") && source_find(source, name, "%scolmap/sparse/0/", folder) &&
        colmap_look(source, name) != COLMAP_ABSENT)
        return read_colmaps_points(source, name, json, capture, err);
    return true;
}

static const char *dialect_of(const cJSON *json)
{
    if (is_nerfstudios(json))
        return "transforms.json (nerfstudio)";
    if (json_get(json, "aabb_scale"))
        return "transforms.json (instant-ngp)";
    bool has_angle_alone = json_get(json, "camera_angle_x") && !json_get(json, "fl_x");
    return has_angle_alone ? "transforms.json (Blender)" : "transforms.json";
}

bool transforms_read(struct source *source, const char *name, struct capture *capture,
                     struct error *err)
{
    char folder[PATH_MAX], test[PATH_MAX];
    name_format(capture->model, "%s", name);
    name_format(folder, "%s", name);
    name_go_up(folder);
    cJSON *json = NULL, *test_json = NULL;
    bool ok = read_file(source, name, false, &json, capture, err);
    capture->format = dialect_of(json);
    if (ok && strcasecmp(name_base(name), TRAINING_FILE) == 0 &&
        (source_find(source, test, "%stransforms_test.json", folder) ||
         source_find(source, test, "%stransforms_val.json", folder)))
        ok = read_file(source, test, true, &test_json, capture, err);
    ok = ok && read_points(source, folder, json, capture, err);
    cJSON_Delete(json);
    cJSON_Delete(test_json);
    return ok;
}
