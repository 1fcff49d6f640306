#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/spread.h"
#include "splat/export/formats.h"
#include "splat/export/preview.h"
#include "splat/scene/image.h"
#include "tests/scene/fixture.h"

/* Coefficient k of channel c is 100 + 10 k + c. */
static bool write_ply(const char *path, size_t count, int degree, struct error *err)
{
    struct gaussian g = {{0, 2, 3}, {4, 5, 6}, {7, 8, 9, 10}, .opacity_logit = 11};
    for (int k = 0; k < 16; k++)
        for (int channel = 0; channel < 3; channel++)
            g.sh[k][channel] = (float)(100 + 10 * k + channel);
    struct cloud cloud;
    if (!cloud_alloc(&cloud, count, degree, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        g.position[0] = (float)i;
        cloud_set(&cloud, i, &g);
    }
    bool ok = cloud_write(&cloud, FORMAT_PLY, path, &(struct cloud_writing){0}, err);
    cloud_free(&cloud);
    return ok;
}

TEST(a_ply_has_the_standard_header_and_order)
{
    static const char header[] =
        "ply\nformat binary_little_endian 1.0\nelement vertex 2\n"
        "property float x\nproperty float y\nproperty float z\n"
        "property float nx\nproperty float ny\nproperty float nz\n"
        "property float f_dc_0\nproperty float f_dc_1\nproperty float f_dc_2\n"
        "property float f_rest_0\nproperty float f_rest_1\nproperty float f_rest_2\n"
        "property float f_rest_3\nproperty float f_rest_4\nproperty float f_rest_5\n"
        "property float f_rest_6\nproperty float f_rest_7\nproperty float f_rest_8\n"
        "property float opacity\n"
        "property float scale_0\nproperty float scale_1\nproperty float scale_2\n"
        "property float rot_0\nproperty float rot_1\nproperty float rot_2\nproperty float rot_3\n"
        "end_header\n";
    static const float second[] = {1,   2,   3,   0,   0,   0,  100, 101, 102, 110, 120, 130, 111,
                                   121, 131, 112, 122, 132, 11, 4,   5,   6,   7,   8,   9,   10};
    struct error err;
    struct bytes b;
    REQUIRE(t, write_ply(fixture_path(t, "a.ply").text, 2, 1, &err));
    fixture_read(t, "a.ply", &b);
    REQUIRE(t, b.count == strlen(header) + 2 * sizeof second);
    CHECK(t, memcmp(b.data, header, strlen(header)) == 0);
    CHECK(t, memcmp(b.data + b.count - sizeof second, (const void *)second, sizeof second) == 0);
}

TEST(a_ply_holds_only_the_coefficients_of_its_degree)
{
    static const size_t properties[] = {17, 26, 41, 62};
    static const float last_coefficient[] = {102, 132, 182, 252};
    for (int degree = 0; degree <= 3; degree++) {
        struct error err;
        struct bytes b;
        REQUIRE(t, write_ply(fixture_path(t, "a.ply").text, 5, degree, &err));
        fixture_read(t, "a.ply", &b);
        const uint8_t *end = memmem(b.data, b.count, "end_header\n", 11);
        REQUIRE(t, end);
        size_t lines = 0;
        for (const uint8_t *c = b.data; c < end; c++)
            lines += *c == '\n';
        CHECK(t, lines == 3 + properties[degree]);
        CHECK(t, (size_t)(b.data + b.count - end) == 11 + properties[degree] * 5 * sizeof(float));
        float last;
        memcpy(&last, b.data + b.count - 9 * sizeof last, sizeof last);
        CHECK(t, last == last_coefficient[degree]);
    }
}

TEST(a_ply_that_several_threads_write_has_each_gaussian_in_its_place)
{
    enum { COUNT = 8 * SPREAD_RANGE + 1500 };
    struct path path = fixture_path(t, "a.ply");
    struct cloud cloud;
    struct error err;
    REQUIRE(t, write_ply(path.text, COUNT, 1, &err) &&
                   cloud_load(&cloud, path.text, &(struct cloud_reading){0}, &err));
    size_t in_place = 0;
    for (size_t i = 0; i < cloud.count; i++)
        in_place += cloud_row(&cloud, i)[0] == (float)i && cloud_row(&cloud, i)[ROW_OPACITY] == 11;
    CHECK(t, cloud.count == COUNT && in_place == COUNT);
    cloud_free(&cloud);
}

static struct photo flat_photo(int width, int height, int channels, const uint8_t *levels)
{
    struct photo photo;
    struct error err;
    if (!photo_alloc(&photo, width, height, channels, &err))
        abort();
    for (int channel = 0; channel < channels; channel++)
        memset(photo_row(&photo, channel, 0), levels[channel], (size_t)width * height);
    return photo;
}

static void expect_failure(struct test *t, bool ok, const struct error *err, const char *path,
                           const char *cause)
{
    CHECK_THAT(t, !ok && strstr(err->text, path) && strstr(err->text, cause), "wanted %s", cause);
    CHECK(t, access(path, F_OK) != 0);
}

TEST(a_failed_write_is_reported_and_leaves_no_file)
{
    struct error err;
    struct path path = fixture_path(t, "a"), nowhere = fixture_path(t, "absent/a");
    fixture_remove(t, "absent");
    expect_failure(t, write_ply(nowhere.text, 1, 0, &err), &err, nowhere.text, "No such file");

    /* As on a full disk: a small file fails as it is closed, and a large one midway. */
    struct photo photo = flat_photo(300, 300, 3, (uint8_t[]){1, 2, 3});
    struct error errors[3];
    struct rlimit before;
    REQUIRE(t, getrlimit(RLIMIT_FSIZE, &before) == 0);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){.rlim_cur = 100, .rlim_max = before.rlim_max});
    bool ok[3] = {write_ply(path.text, 1, 3, &errors[0]), write_ply(path.text, 5000, 3, &errors[1]),
                  preview_write(path.text, &photo, &photo, 1, (float[3]){0}, &errors[2])};
    setrlimit(RLIMIT_FSIZE, &before);
    for (int i = 0; i < 3; i++)
        expect_failure(t, ok[i], &errors[i], path.text, "File too large");
    photo_free(&photo);
}

struct area {
    int left, top, right, bottom, pixels;
};

static struct area find_colour(const uint8_t *rgba, struct image_header size, const uint8_t *rgb)
{
    struct area a = {.left = size.width, .top = size.height};
    for (int y = 0; y < size.height; y++)
        for (int x = 0; x < size.width; x++, rgba += 4)
            if (memcmp(rgba, rgb, 3) == 0)
                a = (struct area){MIN(a.left, x), MIN(a.top, y), MAX(a.right, x + 1), y + 1,
                                  a.pixels + 1};
    return a;
}

TEST(a_preview_shows_each_render_beside_its_photograph)
{
    static const int sizes[][4] = {/* As given, then as shown. */
                                   {40, 30, 40, 30},
                                   {1280, 100, 640, 50},
                                   {30, 50, 30, 50},
                                   {1, 1, 1, 1}};
    struct photo renders[4], photos[4];
    for (int i = 0; i < 4; i++) {
        renders[i] = flat_photo(sizes[i][0], sizes[i][1], 3, (uint8_t[]){200, i, 0});
        photos[i] = flat_photo(sizes[i][0], sizes[i][1], 4, (uint8_t[]){100, 5 * i, 0, 51});
    }
    struct error err;
    for (int count = 1; count <= 4; count++) {
        struct image_header size;
        REQUIRE(t, preview_write(fixture_path(t, "p.png").text, renders, photos, count,
                                 (float[]){0, 0, 1}, &err));
        uint8_t *rgba = fixture_decode(t, "p.png", &size);
        REQUIRE(t, rgba);
        for (int i = 0; i < count; i++) {
            struct area render = find_colour(rgba, size, (uint8_t[]){200, i, 0});
            struct area photo = find_colour(rgba, size, (uint8_t[]){20, i, 204});
            CHECK(t, render.pixels == sizes[i][2] * sizes[i][3] && photo.pixels == render.pixels);
            CHECK(t, render.right - render.left == sizes[i][2]);
            CHECK(t, photo.top == render.top && photo.left == render.right + 4);
        }
        free(rgba);
    }
    for (int i = 0; i < 4; i++) {
        photo_free(&renders[i]);
        photo_free(&photos[i]);
    }
}
