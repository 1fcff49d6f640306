#include "splat/scene/scene.h"

#include <stdlib.h>
#include <string.h>

#include "splat/options.h"
#include "splat/scene/bounds.h"
#include "splat/scene/scene_files.h"
#include "splat/scene/stereo.h"

struct scene_settings scene_settings_of(const struct splat_options *options)
{
    return (struct scene_settings){.downscale = (int)options->downscale,
                                   .max_side = (int)options->max_side,
                                   .resolution = (int)options->resolution,
                                   .holdout = (size_t)options->holdout,
                                   .images = options->images[0] ? options->images : NULL,
                                   .ignore_masks = !options->masks,
                                   .cache_bytes = (uint64_t)options->photo_cache_mib << 20};
}

static bool make_views(struct scene *scene, size_t holdout, struct error *err)
{
    const struct scene_files *f = scene->files;
    size_t count = f->views.count, own_split = 0;
    if (!(scene->views = calloc(count, sizeof *scene->views)))
        return error_set(err, ERR_MEMORY, "no memory for the scene's views");
    scene->view_count = count;
    for (size_t i = 0; i < count; i++) {
        scene->views[i] = recipe_view(&f->views.recipes[i]);
        own_split += scene->views[i].is_held_out;
    }
    if (own_split) {
        job_log(&f->host, LOG_INFO, "the scene's own split holds out %zu of its %zu views%s",
                own_split, count, holdout ? ", in place of --holdout" : "");
        return true;
    }
    for (size_t i = 0; holdout && i < count; i += holdout)
        scene->views[i].is_held_out = true;
    if (holdout == 1 || (holdout && count == 1))
        return error_set(err, ERR_USAGE,
                         "--holdout %zu leaves none of the %zu images to train on; try 8, or 0",
                         holdout, count);
    return true;
}

bool scene_read(struct scene *scene, const struct job_host *host,
                const struct scene_settings *asked, enum input_effort effort, struct error *err)
{
    struct scene_files *f = calloc(1, sizeof *f);
    *scene = (struct scene){.files = f};
    if (!f)
        return error_set(err, ERR_MEMORY, "no memory to load a scene");
    struct scene_settings settings = *asked;
    if (!settings.cache_bytes)
        settings.cache_bytes = photo_cache_usual_bytes();
    f->host = *host;
    f->cache_bytes = settings.cache_bytes;
    if (!input_open(&f->input, &f->host, &settings, effort, err))
        return fail_as_input(err);
    scene->posing_seconds = f->input.posing_seconds;
    if (!f->input.has_poses)
        return true;
    enum scrutiny scrutiny = effort == INPUT_PREPARE ? SCRUTINY_CONTENT
                             : f->input.is_archive   ? SCRUTINY_HEADERS
                                                     : SCRUTINY_ENDS;
    if (!input_read(&f->input, &settings, &f->capture, err) ||
        !views_plan(&f->views, f->input.source, &f->capture, &settings, scrutiny, err) ||
        !make_views(scene, settings.holdout, err))
        return fail_as_input(err);
    scene->points = f->capture.points;
    scene->point_count = f->capture.point_count;
    return bounds_measure(scene, host, err);
}

static void take_fingerprint(struct scene *scene)
{
    enum { BATCH_POINTS = 1024, POINT_BYTES = 3 * sizeof(double) + 3 }; /* Without the padding. */
    struct digest digest = {{0}};
    for (size_t i = 0; i < scene->view_count; i++) {
        const struct view *v = &scene->views[i];
        const struct recipe *r = &scene->files->views.recipes[i];
        int facts[] = {v->photo.width,
                       v->photo.height,
                       v->is_held_out,
                       r->shot->mask_is_inverted,
                       r->shot->lens.model->is_fisheye,
                       (int)r->shot->lens.model->form};
        digest_add(&digest, v->name, strlen(v->name));
        digest_add(&digest, &v->camera, sizeof v->camera);
        digest_add(&digest, facts, sizeof facts);
        digest_add(&digest, r->shot->lens.terms + LENS_K1, (LENS_TERMS - LENS_K1) * sizeof(double));
        digest_add(&digest, &r->digest, sizeof r->digest);
        digest_add(&digest, &r->mask_digest, sizeof r->mask_digest);
    }
    for (size_t first = 0; first < scene->point_count; first += BATCH_POINTS) {
        uint8_t batch[BATCH_POINTS][POINT_BYTES];
        size_t count = MIN(BATCH_POINTS, scene->point_count - first);
        for (size_t i = 0; i < count; i++)
            memcpy(batch[i], &scene->points[first + i], POINT_BYTES);
        digest_add(&digest, batch, count * POINT_BYTES);
    }
    memcpy(scene->fingerprint, digest.bytes, sizeof scene->fingerprint);
}

static bool open_cache(struct scene *scene, struct error *err)
{
    struct scene_files *f = scene->files;
    for (size_t i = 0; f->views.decoded && i < scene->view_count; i++)
        scene->views[i].photo.channels = f->views.decoded[i].channels;
    uint64_t bytes = views_bytes(&f->views);
    if (bytes > f->cache_bytes)
        job_log(&f->host, LOG_INFO,
                "the photographs take %.0f MiB and their cache holds %.0f MiB, so the rest are "
                "decoded on each pass",
                0x1p-20 * (double)bytes, 0x1p-20 * (double)f->cache_bytes);
    return photo_cache_open(f->input.source, f->views.recipes, f->views.count, f->views.decoded,
                            f->cache_bytes, &f->cache, err);
}

static bool find_points_if_few(struct scene *scene, struct error *err)
{
    struct scene_files *f = scene->files;
    size_t own = f->capture.point_count = scene->point_count;
    if (own >= SCENE_FEW_POINTS || scene->view_count < STEREO_LEAST_VIEWS)
        return true;
    unsigned threads = photo_cache_threads(f->views.recipes, f->views.count, f->cache_bytes);
    if (!stereo_add_points(scene, &f->host, threads, &f->capture, err))
        return false;
    scene->points = f->capture.points;
    scene->point_count = f->capture.point_count;
    if (scene->point_count < SCENE_FEW_POINTS) { /* So few are more likely chance than surfaces. */
        scene->point_count = own;
        return true;
    }
    job_log(&f->host, LOG_WARNING,
            "the scene has only %zu sparse points, so seeds go where the cameras look and the "
            "photographs agree: %zu places",
            own, scene->point_count - own);
    struct scene_bounds logged = scene->bounds;
    scene->bounds = (struct scene_bounds){0};
    bool ok = bounds_measure(scene, &(struct job_host){0}, err);
    memcpy(scene->bounds.export_offset, logged.export_offset, sizeof logged.export_offset);
    return ok;
}

bool scene_load(struct scene *scene, const struct job_host *host,
                const struct scene_settings *settings, struct error *err)
{
    bool ok = scene_read(scene, host, settings, INPUT_PREPARE, err) && open_cache(scene, err);
    if (ok)
        take_fingerprint(scene);
    if (ok && find_points_if_few(scene, err))
        return true;
    scene_free(scene);
    return false;
}

void scene_free(struct scene *scene)
{
    struct scene_files *f = scene->files;
    if (f) {
        photo_cache_close(f->cache);
        views_free(&f->views);
        capture_free(&f->capture);
        input_close(&f->input);
    }
    free(f);
    free(scene->views);
    *scene = (struct scene){0};
}

bool scene_borrow_photo(const struct scene *scene, size_t view, struct photo *out,
                        struct error *err)
{
    return photo_cache_borrow(scene->files->cache, view, out, err);
}

void scene_return_photo(const struct scene *scene, size_t view)
{
    photo_cache_return(scene->files->cache, view);
}

bool scene_keeps_photo(const struct scene *scene, size_t view)
{
    return photo_cache_keeps(scene->files->cache, view);
}

void scene_expect_photo(const struct scene *scene, size_t view)
{
    photo_cache_expect(scene->files->cache, view);
}
