/* What a viewer must know to find its way around a subject. */
#include <stdlib.h>

#include "base/paths.h"
#include "proto/json.h"
#include "splat/export/inria.h"
#include "splat/scene/space.h"
#include "splat/view/subject.h"

enum { STAND_IN_VIEWS = 12 }; /* For a model with no scene. */

static struct orbit orbit_of(const struct subject *s)
{
    const struct dataset *d = s->dataset;
    return d ? orbit_of_scene(&d->scene, d->depth / d->scale) : s->orbit;
}

static bool add_photographed_views(cJSON *list, const struct dataset *d)
{
    for (size_t v = 0; v < d->scene.view_count; v++) {
        const struct view_camera camera = view_camera_of(&d->scene.views[v]);
        cJSON *json = view_camera_to_json(&camera);
        if (!json_append(list, json) ||
            !cJSON_AddStringToObject(json, "name", d->scene.views[v].name) ||
            !cJSON_AddBoolToObject(json, "held_out", d->scene.views[v].is_held_out))
            return false;
    }
    return true;
}

static bool add_orbit_views(cJSON *list, const struct orbit *orbit, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct view_camera camera = orbit_camera(orbit, (double)i / (double)count);
        if (!json_append(list, view_camera_to_json(&camera)))
            return false;
    }
    return true;
}

bool subject_describe(void *subject, size_t orbit_views, cJSON **out, struct error *err)
{
    const struct subject *s = subject;
    const struct orbit orbit = orbit_of(s);
    bool photographed = s->dataset && !orbit_views;
    double depth =
        s->dataset ? s->dataset->depth / s->dataset->scale : hypot(orbit.radius, orbit.height);
    cJSON *json = cJSON_CreateObject(), *list = cJSON_AddArrayToObject(json, "views");
    bool ok = list &&
              (photographed
                   ? add_photographed_views(list, s->dataset)
                   : add_orbit_views(list, &orbit, orbit_views ? orbit_views : STAND_IN_VIEWS)) &&
              cJSON_AddBoolToObject(json, "photographed", photographed) &&
              json_put(json, "up", cJSON_CreateDoubleArray(orbit.up, 3)) &&
              json_put(json, "centre", cJSON_CreateDoubleArray(orbit.centre, 3)) &&
              cJSON_AddNumberToObject(json, "depth", depth) &&
              (s->no_dataset.code == ERR_NONE ||
               cJSON_AddStringToObject(json, "warning", s->no_dataset.text));
    *out = json_finish(json, ok);
    return ok || error_set(err, ERR_MEMORY, "no host memory for the list of cameras");
}

static struct view stand_in_view(const struct orbit *orbit, double turns)
{
    const struct view_camera c = orbit_camera(orbit, turns);
    struct view view = {.name = "orbit",
                        .camera = {.fx = c.fx, .fy = c.fy, .cx = c.cx, .cy = c.cy},
                        .photo = {.width = c.width, .height = c.height}};
    memcpy(view.camera.rotation, c.rotation, sizeof c.rotation);
    apply3(c.rotation, c.position, view.camera.translation);
    scale3(view.camera.translation, -1);
    return view;
}

bool subject_write_scene(void *subject, const char *folder, struct error *err)
{
    const struct subject *s = subject;
    struct view views[STAND_IN_VIEWS];
    const struct scene stand_in = {.views = views, .view_count = STAND_IN_VIEWS};
    for (size_t i = 0; !s->dataset && i < STAND_IN_VIEWS; i++)
        views[i] = stand_in_view(&s->orbit, (double)i / STAND_IN_VIEWS);
    const struct inria_run run = {.scene = s->dataset ? &s->dataset->scene : &stand_in};
    char path[PATH_MAX];
    return path_format(path, err, "%s/input.ply", folder) && inria_write_points(path, &run, err) &&
           path_format(path, err, "%s/cameras.json", folder) &&
           inria_write_cameras(path, &run, err);
}
