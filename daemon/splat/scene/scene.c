#include "splat/scene/scene.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/machine.h"
#include "splat/scene/colmap.h"
#include "splat/scene/photo.h"
#include "splat/scene/views.h"

static void take_fingerprint(struct scene *scene)
{
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, sizeof scene->fingerprint);
    for (const struct view *v = scene->views; v < scene->views + scene->view_count; v++) {
        crypto_generichash_update(&hash, (const uint8_t *)v->name, strlen(v->name) + 1);
        crypto_generichash_update(&hash, (const uint8_t *)&v->camera, sizeof v->camera);
        crypto_generichash_update(&hash, v->photo.planes,
                                  (size_t)v->photo.width * v->photo.height * v->photo.channels);
    }
    for (const struct scene_point *p = scene->points; p < scene->points + scene->point_count; p++)
        crypto_generichash_update(&hash, (const uint8_t *)p, sizeof p->position + sizeof p->rgb);
    crypto_generichash_final(&hash, scene->fingerprint, sizeof scene->fingerprint);
}

bool scene_load_within(struct scene *scene, const struct job_host *host, int downscale,
                       uint64_t memory_bytes, struct error *err)
{
    *scene = (struct scene){0};
    struct source *source = NULL;
    struct capture capture = {0};
    bool ok = source_open(host->input, &source, err) && colmap_read(source, host, &capture, err);
    if (ok) {
        scene->views = calloc(capture.shot_count, sizeof *scene->views);
        scene->view_count = scene->views ? capture.shot_count : 0;
        ok = scene->views || error_set(err, ERR_MEMORY, "no memory for the scene's views");
    }
    if (ok) {
        scene->points = capture.points;
        scene->point_count = capture.point_count;
        capture.points = NULL;
        struct views_request request = {.host = host,
                                        .source = source,
                                        .capture = &capture,
                                        .downscale = downscale,
                                        .memory_bytes = memory_bytes};
        ok = views_load(&request, scene->views, err);
    }
    capture_free(&capture);
    source_close(source);
    if (ok) {
        take_fingerprint(scene);
        return true;
    }
    scene_free(scene);
    if (err->code == ERR_NOT_FOUND) /* To a client, that code means an unknown job. */
        err->code = ERR_INPUT;
    return false;
}

bool scene_load(struct scene *scene, const struct job_host *host, int downscale, struct error *err)
{
    /* The rest is for the model and for everything else on the machine. */
    return scene_load_within(scene, host, downscale, memory_available_bytes() / 4 * 3, err);
}

void scene_free(struct scene *scene)
{
    for (size_t i = 0; i < scene->view_count; i++) {
        free(scene->views[i].name);
        photo_free(&scene->views[i].photo);
    }
    free(scene->views);
    free(scene->points);
    *scene = (struct scene){0};
}

bool scene_borrow_photo(const struct scene *scene, size_t view, struct photo *out,
                        struct error *err)
{
    (void)err;
    *out = scene->views[view].photo;
    return true;
}

void scene_return_photo(const struct scene *scene, size_t view)
{
    (void)scene;
    (void)view;
}
