#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/demo/demo_scene.h"
#include "tests/scene/fixture.h"

/* The pixel that a point lands on, or -1. */
static int project(const struct view *view, const double *point)
{
    const struct pinhole *c = &view->camera;
    double p[3];
    for (int row = 0; row < 3; row++)
        p[row] = c->rotation[row][0] * point[0] + c->rotation[row][1] * point[1] +
                 c->rotation[row][2] * point[2] + c->translation[row];
    double x = c->fx * p[0] / p[2] + c->cx, y = c->fy * p[1] / p[2] + c->cy;
    if (p[2] <= 0 || x < 0 || y < 0 || x >= view->photo.width || y >= view->photo.height)
        return -1;
    return (int)y * view->photo.width + (int)x;
}

static bool shows(const struct view *view, const struct scene_point *point)
{
    int pixel = project(view, point->position), difference = 0;
    for (int channel = 0; pixel >= 0 && channel < 3; channel++)
        difference += abs(photo_row(&view->photo, channel, 0)[pixel] - point->rgb[channel]);
    return pixel >= 0 && difference <= 12; /* What JPEG may change. */
}

TEST(the_demo_loads_and_its_poses_points_and_pictures_agree)
{
    struct error err;
    REQUIRE_THAT(t, demo_scene_write(test_folder(t), 96, 72, 6, &err), "%s", err.text);
    struct loaded l = fixture_load(t, (struct load_settings){0});
    REQUIRE_THAT(t, l.ok, "%s", l.err.text);
    CHECK(t, l.scene.view_count == 6 && l.scene.point_count > 500 && !l.log[0]);
    for (size_t v = 0; v < l.scene.view_count; v++) {
        const struct view *view = &l.scene.views[v];
        CHECK(t, view->photo.width == 96 && view->photo.height == 72);
        size_t shown = 0;
        for (size_t i = 0; i < l.scene.point_count; i++)
            shown += shows(view, &l.scene.points[i]);
        /* A sixth of the points come from this view, and most land on their own pixel again. */
        CHECK_THAT(t, shown > l.scene.point_count / 8, "view %zu shows %zu of %zu points", v, shown,
                   l.scene.point_count);
    }
    scene_free(&l.scene);
}

TEST(the_demo_has_the_same_bytes_on_one_core_and_on_all)
{
    static const char *const names[] = {"images/view_0000.jpg", "images/view_0002.jpg",
                                        "sparse/0/images.bin", "sparse/0/points3D.bin"};
    cpu_set_t all, one;
    REQUIRE(t, sched_getaffinity(0, sizeof all, &all) == 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    struct error err;
    CHECK(t, demo_scene_write(fixture_path(t, "all").text, 33, 47, 3, &err));
    CHECK(t, sched_setaffinity(0, sizeof one, &one) == 0);
    CHECK(t, demo_scene_write(test_folder(t), 33, 47, 3, &err));
    sched_setaffinity(0, sizeof all, &all);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char other[64];
        struct bytes a, b;
        snprintf(other, sizeof other, "all/%s", names[i]);
        fixture_read(t, names[i], &a);
        fixture_read(t, other, &b);
        CHECK(t, a.count > 100 && a.count == b.count && memcmp(a.data, b.data, a.count) == 0);
    }
}

TEST(the_demo_names_what_it_cannot_write)
{
    struct error err;
    CHECK(t, !demo_scene_write(test_folder(t), 8, 6, 0, &err) && err.code == ERR_USAGE);
    fixture_write_text(t, "file", "");
    CHECK(t, !demo_scene_write(fixture_path(t, "file").text, 8, 6, 2, &err) &&
                 strstr(err.text, "file: a file has that name"));
    fixture_write_text(t, "images/view_0001.jpg/in the way", "");
    CHECK(t, !demo_scene_write(test_folder(t), 1, 1, 2, &err) &&
                 strstr(err.text, "view_0001.jpg: Is a directory"));
}
