#include "client/ctl/demo/demo_scene.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <turbojpeg.h>

#include "base/output.h"
#include "base/paths.h"
#include "client/ctl/demo/lighting.h"
#include "client/ctl/demo/model_files.h"
#include "client/ctl/demo/parallel.h"
#include "client/ctl/demo/render.h"
#include "client/ctl/demo/set.h"

enum { JPEG_QUALITY = 96, MAX_SIDE = 4096, MAX_VIEWS = 10000 };

struct shoot {
    const char *folder;
    const struct world *world;
    const struct ray_tree *tree;
    struct camera *cameras;      /* [views] */
    struct landmarks *landmarks; /* [views] */
    int views;
    atomic_bool failed; /* Whoever sets it writes `err`. */
    struct error *err;
};

static bool save_jpeg(const char *path, const uint8_t *rgb, const struct camera *camera,
                      struct error *err)
{
    tjhandle encoder = tjInitCompress();
    if (!encoder)
        return error_set(err, ERR_MEMORY, "no memory for a JPEG encoder");
    uint8_t *jpeg = NULL;
    unsigned long bytes = 0;
    struct output out;
    bool ok = tjCompress2(encoder, rgb, camera->width, 0, camera->height, TJPF_RGB, &jpeg, &bytes,
                          TJSAMP_444, JPEG_QUALITY, TJFLAG_ACCURATEDCT) == 0
                  ? output_open(&out, path, err)
                  : error_set(err, ERR_IO, "cannot encode %s: %s", path, tjGetErrorStr2(encoder));
    if (ok) {
        output_write(&out, jpeg, bytes);
        ok = output_close(&out, err);
    }
    tjFree(jpeg);
    tjDestroy(encoder);
    return ok;
}

static void shoot_view(void *context, size_t view)
{
    struct shoot *s = context;
    if (s->failed)
        return;
    const struct camera *camera = &s->cameras[view];
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/images/" VIEW_NAME_FORMAT, s->folder, (int)view);
    uint8_t *rgb = malloc(3 * (size_t)camera->width * camera->height);
    struct error err;
    bool ok = rgb && render_view(s->world, s->tree, camera, rgb)
                  ? save_jpeg(path, rgb, camera, &err)
                  : error_set(&err, ERR_MEMORY, "no memory to render %s", path);
    if (ok)
        landmarks_find(s->tree, s->cameras, s->views, (int)view, rgb, &s->landmarks[view]);
    else if (!atomic_exchange(&s->failed, true))
        *s->err = err;
    free(rgb);
}

static bool prepare(struct shoot *s, struct world *world, int width, int height)
{
    room_build(world);
    still_life_build(world);
    s->world = world;
    s->tree = ray_tree_build(world);
    s->cameras = world_alloc(world, s->views, sizeof *s->cameras);
    s->landmarks = world_alloc(world, s->views, sizeof *s->landmarks);
    if (world->out_of_memory)
        return false;
    for (int view = 0; view < s->views; view++)
        s->cameras[view] = camera_on_walk(world->focus, view, s->views, width, height);
    return lighting_bake(world, s->tree);
}

bool demo_scene_write(const char *folder, int width, int height, int views, struct error *err)
{
    if (MIN(width, height) < 1 || MAX(width, height) > MAX_SIDE || views < 1 || views > MAX_VIEWS)
        return error_set(err, ERR_USAGE,
                         "the demo scene takes 1 to %d views of 1 to %d pixels a side, not %d of "
                         "%dx%d",
                         MAX_VIEWS, MAX_SIDE, views, width, height);
    char images[PATH_MAX], model_folder[PATH_MAX];
    if (!path_format(images, err, "%s/images", folder) || !folder_make(images, 0777, err) ||
        !path_format(model_folder, err, "%s/sparse/0", folder) ||
        !folder_make(model_folder, 0777, err))
        return false;

    struct shoot s = {.folder = folder, .views = views, .err = err};
    struct world *world = world_open(MIN((float)MAX(width, height) / DEMO_WIDTH, 2));
    bool ok = (world && prepare(&s, world, width, height)) ||
              error_set(err, ERR_MEMORY, "no memory to build the demo scene");
    if (ok)
        parallel_run(views, shoot_view, &s);
    ok = ok && !s.failed && model_files_write(model_folder, s.cameras, s.landmarks, views, err);
    world_close(world);
    return ok;
}
