#include <png.h>

#include "proto/json.h"
#include "splat/export/inria.h"
#include "splat/export/up.h"
#include "splat/scene/picture.h"
#include "splat/scene/space.h"
#include "tests/export/clouds.h"

enum { VIEWS = 12 };

static const struct upright as_it_is = {UPRIGHT_OFF};
static const struct crop whole = {CROP_OFF};

/* Rows: two level axes, and up. */
static void random_frame(struct test *t, double frame[3][3])
{
    for (int i = 0; i < 6; i++)
        frame[1 + i / 3][i % 3] = random_normal(&t->random);
    normalise3(frame[2]);
    cross3(frame[1], frame[2], frame[0]);
    normalise3(frame[0]);
    cross3(frame[2], frame[0], frame[1]);
}

/* Angles are in degrees; a positive pitch looks down. */
static struct pinhole level_camera(double frame[3][3], double heading, double pitch)
{
    double h = heading * M_PI / 180, p = pitch * M_PI / 180;
    struct pinhole camera = {.translation = {1, 2, 3}, .fx = 50, .fy = 60};
    for (int j = 0; j < 3; j++) {
        camera.rotation[0][j] = sin(h) * frame[0][j] - cos(h) * frame[1][j];
        camera.rotation[2][j] =
            cos(p) * (cos(h) * frame[0][j] + sin(h) * frame[1][j]) - sin(p) * frame[2][j];
    }
    cross3(camera.rotation[2], camera.rotation[0], camera.rotation[1]);
    return camera;
}

TEST(up_follows_from_the_cameras_however_they_moved)
{
    static const struct {
        const char *name;
        double turn, pitch;
        bool sideways;
    } captures[] = {{"orbit", 30, 35},
                    {"quarter orbit from above", 8, 50},
                    {"looking up", 30, -40},
                    {"along a wall", 0, 0},
                    {"drone, turning", 15, 90},
                    {"drone, back and forth", 180, 90},
                    {"phone held sideways", 30, 30, true}};
    for (size_t c = 0; c < COUNT_OF(captures); c++) {
        double frame[3][3], up[3];
        struct view views[VIEWS] = {0};
        random_frame(t, frame);
        for (int v = 0; v < VIEWS; v++) {
            struct pinhole *camera = &views[v].camera;
            *camera = level_camera(frame, v * captures[c].turn, captures[c].pitch);
            if (captures[c].sideways) {
                memcpy(camera->rotation[0], camera->rotation[1], sizeof up);
                cross3(camera->rotation[2], camera->rotation[0], camera->rotation[1]);
            }
        }
        up_from_cameras(&(struct scene){.views = views, .view_count = VIEWS}, up);
        CHECK_THAT(t, dot3(up, frame[2]) > 0.9999, "%s: %g", captures[c].name, dot3(up, frame[2]));
    }
}

TEST(a_bare_model_is_stood_on_its_ground)
{
    for (int trial = 0; trial < 4; trial++) {
        /* A thing on a floor, with the origin below it; or bare terrain, seen from above. */
        bool terrain = trial % 2;
        double frame[3][3];
        random_frame(t, frame);
        struct cloud cloud = random_cloud(t, 600, 0);
        for (size_t i = 0; i < cloud.count; i++) {
            float *p = cloud_row(&cloud, i);
            double spread = terrain || i % 3 ? 1 : 0.2;
            double local[3] = {p[0] * spread, p[1] * spread,
                               (spread < 1 ? p[2] + 2 : p[2] / 200) + (terrain ? -3 : 3)};
            for (int j = 0; j < 3; j++)
                p[j] = (float)dot3(local, (double[]){frame[0][j], frame[1][j], frame[2][j]});
        }
        struct placement placement;
        struct error err;
        CHECK(t, cloud_arrange(&cloud, &(struct upright){UPRIGHT_AUTO}, &whole, NULL, &placement,
                               &err));
        CHECK(t, dot3(placement.rotation[1], frame[2]) < -0.9999);
        CHECK(t, fabsf(cloud_row(&cloud, 1)[1] - (terrain ? 3 : -3)) < 0.05f);
        cloud_free(&cloud);
    }
}

TEST(a_crop_keeps_what_lies_inside)
{
    static const struct {
        const char *text;
        size_t kept;
        float first;
    } cases[] = {{"0.5,-1,-1, 0.1,1,1", 5, 0.1f},
                 {"0.7,0,0,0.15", 3, 0.6f},
                 {"auto", 10, 0},
                 {"off", 11, 0},
                 {"5,5,5,1", 0}};
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        struct cloud cloud = random_cloud(t, 11, 2);
        for (size_t i = 0; i < cloud.count; i++)
            memcpy(cloud_row(&cloud, i), (float[3]){i < 10 ? (float)i / 10 : 100}, 12);
        float last_value = cloud_row(&cloud, lroundf(cases[c].first * 10))[ROW_REST + 23];
        struct crop crop;
        struct placement placement;
        struct error err;
        CHECK(t, crop_parse(cases[c].text, &crop, &err));
        if (cloud_arrange(&cloud, &as_it_is, &crop, NULL, &placement, &err))
            CHECK(t, cloud.count == cases[c].kept && cloud.rows[0] == cases[c].first &&
                         cloud.rows[ROW_REST + 23] == last_value);
        else
            CHECK(t, !cases[c].kept && cloud.count == 11 && strstr(err.text, "of 0.5,0,0"));
        cloud_free(&cloud);
    }
}

TEST(bad_regions_and_directions_are_refused)
{
    static const char *const bad[] = {
        "up",        "1,2",       "0,0,0",         "1,2,3,", "1,2,3,-1", "1;2;3",
        "nan,0,1,1", "1,2,3,4,5", "1,2,3,4,5,6,7", "-",      "zz",       "1,2,3x"};
    struct upright upright;
    struct crop crop;
    struct error err;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        CHECK(t, !upright_parse(bad[i], &upright, &err) && strstr(err.text, bad[i]));
        CHECK(t, !crop_parse(bad[i], &crop, &err) && err.code == ERR_USAGE);
    }
    CHECK(t, upright_parse("-Z", &upright, &err) && upright.up[2] == -1);
    CHECK(t, upright_parse("0, 3, 4", &upright, &err) && upright.mode == UPRIGHT_GIVEN &&
                 fabs(upright.up[1] - 0.6) < 1e-12);
}

static cJSON *read_json(struct test *t, const char *name)
{
    struct bytes b;
    fixture_read(t, name, &b);
    return cJSON_ParseWithLength((const char *)b.data, b.count);
}

static double item_at(const cJSON *list, int index)
{
    return cJSON_GetNumberValue(cJSON_GetArrayItem(list, index));
}

TEST(the_inria_folder_has_cameras_and_points_in_the_models_frame)
{
    double frame[3][3];
    random_frame(t, frame);
    struct view views[3] = {{.name = "a.jpg"}, {.name = "sub/b.1.png"}, {.name = "c"}};
    for (int v = 0; v < 3; v++) {
        views[v].camera = level_camera(frame, 70 * v, 20);
        views[v].photo = (struct photo){.width = 40, .height = 30};
    }
    struct scene_point point = {{11, 22, 33}, {7, 8, 9}};
    struct scene scene = {.views = views, .view_count = 3, .points = &point, .point_count = 1};
    struct placement placement = {.origin = {10, 20, 30}};
    struct cloud cloud = random_cloud(t, 1, 2), back;
    struct error err;
    memcpy(cloud.rows, (float[]){1, 2, 3}, 12); /* The point, from the origin. */
    CHECK(t,
          cloud_arrange(&cloud, &(struct upright){UPRIGHT_AUTO}, &whole, &scene, &placement, &err));
    CHECK(t, dot3(placement.rotation[1], frame[2]) < -0.9999);

    struct inria_run run = {&scene,
                            &placement,
                            (uint32_t[]){1},
                            1,
                            .source_path = "/a'),\n\\ü",
                            .model_path = "/out",
                            .white_background = true,
                            .iteration = 900};
    struct path folder = fixture_path(t, "out");
    cloud.count = 0;
    CHECK(t, inria_write_folder(folder.text, &run, &cloud, &err));
    cloud.count = 1;
    run.iteration = 1000;
    CHECK(t, inria_write_folder(folder.text, &run, &cloud, &err));
    CHECK(t, cloud_load(&back, folder.text, &(struct cloud_reading){0}, &err) && back.count == 1);
    cloud_free(&back);

    cJSON *list = read_json(t, "out/cameras.json");
    static const char *const names[] = {"b.1", "a", "c"};
    CHECK(t, cJSON_GetArraySize(list) == 3);
    for (int id = 0; id < MIN(cJSON_GetArraySize(list), 3); id++) {
        const cJSON *entry = cJSON_GetArrayItem(list, id);
        const struct pinhole *camera = &views[id == 2 ? 2 : 1 - id].camera;
        CHECK(t,
              json_number(entry, "id") == id && !strcmp(json_text(entry, "img_name"), names[id]));
        CHECK(t, json_number(entry, "width") == 40 && json_number(entry, "height") == 30 &&
                     json_number(entry, "fx") == 50 && json_number(entry, "fy") == 60);
        for (int axis = 0; axis < 3; axis++) {
            double seen = 0; /* The Gaussian is where the scene's camera saw the point. */
            for (int j = 0; j < 3; j++)
                seen += item_at(cJSON_GetArrayItem(json_get(entry, "rotation"), j), axis) *
                        (cloud.rows[j] - item_at(json_get(entry, "position"), j));
            CHECK(t, fabs(dot3(camera->rotation[axis], point.position) + camera->translation[axis] -
                          seen) < 1e-5);
        }
    }
    cJSON_Delete(list);

    static const char header[] = "ply\nformat binary_little_endian 1.0\nelement vertex 1\n"
                                 "property float x\nproperty float y\nproperty float z\n"
                                 "property float nx\nproperty float ny\nproperty float nz\n"
                                 "property uchar red\nproperty uchar green\nproperty uchar blue\n"
                                 "end_header\n";
    struct bytes b;
    fixture_read(t, "out/input.ply", &b);
    CHECK(t, b.count == strlen(header) + 27 && !memcmp(b.data, header, strlen(header)) &&
                 !memcmp(b.data + strlen(header), (const void *)cloud.rows, 12) &&
                 !memcmp(b.data + b.count - 3, point.rgb, 3));
    cloud_free(&cloud);

    static const char arguments[] =
        "Namespace(sh_degree=2, white_background=True, resolution=-1, eval=True, "
        "train_test_exp=False, data_device='cuda', depths='', "
        "source_path='/a\\x27\\x29\\x2c\\x0a\\x5cü', model_path='/out', images='images')";
    fixture_read(t, "out/cfg_args", &b);
    CHECK(t, b.count == strlen(arguments) && !memcmp(b.data, arguments, b.count));

    scene.point_count = 0;
    CHECK(t, inria_write_points(fixture_path(t, "none.ply").text, &run, &err));
    fixture_read(t, "none.ply", &b);
    CHECK(t, b.count == strlen(header) + 3 * 27);
}

TEST(a_picture_keeps_every_pixel)
{
    enum { WIDTH = 5, HEIGHT = 3, PIXELS = WIDTH * HEIGHT };
    for (int channels = 3; channels <= 4; channels++) {
        uint8_t planes[4 * PIXELS], rgba[4 * PIXELS] = {0};
        for (size_t i = 0; i < sizeof planes; i++)
            planes[i] = (uint8_t)random_next(&t->random);
        struct photo photo = {WIDTH, HEIGHT, channels, planes};
        png_image image = {.version = PNG_IMAGE_VERSION};
        struct path path = fixture_path(t, "a.png");
        struct error err;
        REQUIRE(t, picture_write(path.text, &photo, &err));
        REQUIRE(t, png_image_begin_read_from_file(&image, path.text));
        image.format = PNG_FORMAT_RGBA;
        REQUIRE(t, image.width == WIDTH && image.height == HEIGHT &&
                       png_image_finish_read(&image, NULL, rgba, 0, NULL));
        for (int i = 0; i < 4 * PIXELS; i++)
            CHECK(t, rgba[i] == (i % 4 < channels ? planes[i % 4 * PIXELS + i / 4] : 255));
    }
}
