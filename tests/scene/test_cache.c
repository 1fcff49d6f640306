/* Scenes whose photographs do not all fit in their cache. */
#include <png.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/thread.h"
#include "splat/scene/scene_files.h"
#include "tests/scene/fixture.h"

enum { VIEWS = 200, SIDE = 8, PHOTO_BYTES = 3 * SIDE * SIDE, CACHED = 100, BORROWINGS = 1500 };

/* Every byte of a photograph is `level`. */
static void write_photo(struct test *t, int view, int level)
{
    char name[32];
    uint8_t rows[PHOTO_BYTES];
    memset(rows, level, sizeof rows);
    snprintf(name, sizeof name, "images/%03d.png", view);
    fixture_write_png(t, name, (struct png_spec){SIDE, SIDE, PNG_COLOR_TYPE_RGB, 8, .rows = rows});
}

static void write_scene(struct test *t)
{
    char images[VIEWS * 40], *end = images;
    fixture_write_one_view_model(t, "a", SIDE, SIDE);
    for (int view = 0; view < VIEWS; view++) {
        write_photo(t, view, view);
        end += sprintf(end, "%d 1 0 0 0 %d 0 0 1 %03d.png\n", view, view, view);
    }
    fixture_write_text(t, "images.txt", images);
}

static void count_skips(void *context, enum log_level level, const char *line)
{
    *(atomic_int *)context += level == LOG_WARNING && strstr(line, "skipping images/150.png");
}

static bool load(struct test *t, struct scene *scene, atomic_int *skips)
{
    struct job_host host = {.input = test_folder(t), .log = count_skips, .log_context = skips};
    struct scene_settings settings = {.cache_bytes = (uint64_t)CACHED * PHOTO_BYTES};
    struct error err;
    bool ok = scene_load(scene, &host, &settings, &err);
    CHECK_THAT(t, ok, "%s", err.text);
    return ok;
}

struct reader {
    const struct scene *scene;
    size_t stride, wrong;
    pthread_t thread;
};

/* Some of what it expects is never borrowed. */
static void *read_views(void *argument)
{
    struct reader *r = argument;
    for (size_t i = 0; i < BORROWINGS; i++) {
        size_t view = i * r->stride % VIEWS;
        struct photo photo;
        struct error err;
        scene_expect_photo(r->scene,
                           (i + PHOTOS_AHEAD + (i % 5 == 0 ? 90 : 0)) * r->stride % VIEWS);
        bool ok = scene_borrow_photo(r->scene, view, &photo, &err);
        r->wrong += !ok || photo.planes[0] != view || photo.planes[PHOTO_BYTES - 1] != view;
        if (ok)
            scene_return_photo(r->scene, view);
    }
    return NULL;
}

TEST(threads_get_the_right_pixels_within_the_bound)
{
    struct scene scene;
    struct error err;
    atomic_int skips = 0;
    write_scene(t);
    REQUIRE(t, load(t, &scene, &skips));
    struct reader readers[] = {
        {&scene, .stride = 7}, {&scene, .stride = 7}, {&scene, .stride = 33}};
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        REQUIRE(t, thread_start(&readers[i].thread, "reader", read_views, &readers[i], &err));
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        pthread_join(readers[i].thread, NULL);
        CHECK(t, readers[i].wrong == 0);
    }
    CHECK(t,
          photo_cache_peak_bytes(scene.files->cache) <= (CACHED + COUNT_OF(readers)) * PHOTO_BYTES);
    CHECK(t, scene_keeps_photo(&scene, 0) && !scene_keeps_photo(&scene, VIEWS - 1));
    scene_free(&scene);
}

TEST(late_damage_is_masked_and_named_once_but_a_change_is_an_error)
{
    struct scene scene;
    struct photo photo;
    struct error err;
    struct bytes b;
    atomic_int skips = 0;
    write_scene(t);
    fixture_read(t, "images/150.png", &b);
    b.data[b.count - 25] ^= 1;
    fixture_write(t, "images/150.png", b.data, b.count);
    REQUIRE(t, load(t, &scene, &skips));
    for (int repeat = 0; repeat < 2; repeat++) {
        REQUIRE(t, scene_borrow_photo(&scene, 150, &photo, &err));
        CHECK(t,
              photo.masked && !memchr(photo_row(&photo, 3, 0), 255, PHOTO_BYTES / 3) && skips == 1);
        scene_return_photo(&scene, 150);
    }
    write_photo(t, 160, 0);
    scene_expect_photo(&scene, 160);
    CHECK(t, !scene_borrow_photo(&scene, 160, &photo, &err) &&
                 strstr(err.text, "images/160.png: the file has changed"));
    scene_free(&scene);
}
