#include <png.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <turbojpeg.h>
#include <unistd.h>

#include "tests/scene/fixture.h"

enum { WIDTH = 48, HEIGHT = 32 };

static void expect_planes(struct test *t, int downscale, int channels, const uint8_t *planes)
{
    struct loaded l = fixture_load(t, (struct load_settings){.downscale = downscale});
    REQUIRE_THAT(t, l.ok, "%s", l.err.text);
    const struct photo *p = &l.scene.views[0].photo;
    CHECK(t, p->channels == channels);
    for (int i = 0; i < p->width * p->height * MIN(channels, p->channels); i++)
        CHECK_THAT(t, p->planes[i] == planes[i], "byte %d is %d, not %d", i, p->planes[i],
                   planes[i]);
    scene_free(&l.scene);
}

TEST(every_kind_of_png_gives_its_stored_values)
{
    static const struct {
        int colour_type, depth, channels;
        uint8_t row[16], planes[8];
    } cases[] = {
        {PNG_COLOR_TYPE_GRAY, 1, 3, {0x40}, {0, 255, 0, 255, 0, 255}},
        {PNG_COLOR_TYPE_GRAY, 8, 3, {128, 7}, {128, 7, 128, 7, 128, 7}},
        {PNG_COLOR_TYPE_GRAY, 16, 3, {128, 128, 0, 255}, {128, 1, 128, 1, 128, 1}},
        {PNG_COLOR_TYPE_GRAY_ALPHA, 8, 4, {9, 255, 8, 0}, {9, 8, 9, 8, 9, 8, 255, 0}},
        {PNG_COLOR_TYPE_PALETTE, 2, 3, {0x20}, {255, 0, 0, 0, 0, 255}},
        {PNG_COLOR_TYPE_PALETTE, 8, 4, {1, 3}, {0, 255, 255, 255, 0, 255, 128, 255}},
        {PNG_COLOR_TYPE_RGB, 8, 3, {1, 2, 3, 4, 5, 6}, {1, 4, 2, 5, 3, 6}},
        {PNG_COLOR_TYPE_RGB, 16, 3, {1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6}, {1, 4, 2, 5, 3, 6}},
        {PNG_COLOR_TYPE_RGBA, 8, 3, {1, 2, 3, 255, 4, 5, 6, 255}, {1, 4, 2, 5, 3, 6}},
        {PNG_COLOR_TYPE_RGBA, 8, 4, {1, 2, 3, 255, 4, 5, 6, 254}, {1, 4, 2, 5, 3, 6, 255, 254}},
    };
    fixture_write_one_view_model(t, "really a png.jpg", 2, 1);
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        fixture_write_png(t, "images/really a png.jpg",
                          (struct png_spec){2, 1, cases[i / 2].colour_type, cases[i / 2].depth,
                                            .interlaced = i % 2, .rows = cases[i / 2].row});
        expect_planes(t, 1, cases[i / 2].channels, cases[i / 2].planes);
    }
}

static void expect_gradient(struct test *t, const struct bytes *jpeg, bool grey)
{
    fixture_write(t, "images/a.png", jpeg->data, jpeg->count); /* The content decides. */
    struct loaded l = fixture_load(t, (struct load_settings){0});
    REQUIRE_THAT(t, l.ok, "%s", l.err.text);
    const struct photo *p = &l.scene.views[0].photo;
    bool close = p->width == WIDTH && p->height == HEIGHT && p->channels == 3;
    for (int i = 0; close && i < 3 * WIDTH * HEIGHT; i++) {
        int want[3] = {4 * (i % WIDTH), 4 * (i / WIDTH % HEIGHT), 128};
        int luma = (299 * want[0] + 587 * want[1] + 114 * want[2]) / 1000;
        close = abs(p->planes[i] - (grey ? luma : want[i / (WIDTH * HEIGHT)])) <= 5; /* Lossy. */
    }
    CHECK(t, close);
    scene_free(&l.scene);
}

static void insert(struct bytes *b, size_t offset, const void *data, size_t count)
{
    memmove(b->data + offset + count, b->data + offset, b->count - offset);
    memcpy(b->data + offset, data, count);
    b->count += count;
}

TEST(every_kind_of_jpeg_gives_its_pixels)
{
    static const int samplings[] = {TJSAMP_444, TJSAMP_422, TJSAMP_420, TJSAMP_GRAY};
    fixture_write_one_view_model(t, "a.png", WIDTH, HEIGHT);
    for (size_t i = 0; i < 2 * COUNT_OF(samplings); i++) {
        struct bytes jpeg;
        fixture_make_jpeg(&jpeg, WIDTH, HEIGHT, samplings[i / 2], i % 2 ? TJFLAG_PROGRESSIVE : 0);
        expect_gradient(t, &jpeg, samplings[i / 2] == TJSAMP_GRAY);
    }
}

TEST(exif_rotation_and_long_metadata_change_nothing)
{
    enum { ORIENTATION_AT = 29, LONG = 0xa000 };
    static const char exif[] = "\xff\xe1\xa0\0Exif\0\0MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0";
    fixture_write_one_view_model(t, "a.png", WIDTH, HEIGHT);
    for (uint8_t orientation = 3; orientation <= 6; orientation += 3) {
        uint8_t segment[2 + LONG] = {0};
        memcpy(segment, exif, sizeof exif);
        segment[ORIENTATION_AT] = orientation;
        struct bytes jpeg;
        fixture_make_jpeg(&jpeg, WIDTH, HEIGHT, TJSAMP_444, 0);
        insert(&jpeg, 2, segment, sizeof segment);
        expect_gradient(t, &jpeg, false);
    }
}

TEST(a_jpeg_with_a_harmless_quirk_loads_unless_it_is_cut)
{
    enum { AFTER_JFIF = 20 };
    struct bytes jpeg;
    fixture_write_one_view_model(t, "a.png", WIDTH, HEIGHT);
    fixture_make_jpeg(&jpeg, WIDTH, HEIGHT, TJSAMP_444, 0);
    insert(&jpeg, AFTER_JFIF, "stray\xff\xe2\0\4\xff\xd9", 11); /* With a thumbnail's end marker. */
    insert(&jpeg, jpeg.count, "a trailer", 9);
    expect_gradient(t, &jpeg, false);
    fixture_write(t, "images/a.png", jpeg.data, jpeg.count - 100);
    expect_refusal(t, "images/a.png: the JPEG file is truncated");
}

TEST(a_photograph_cut_anywhere_is_called_truncated)
{
    enum { MAGIC_BYTES = 4, PNG_END_BYTES = 12 };
    struct bytes b;
    fixture_write_one_view_model(t, "a", WIDTH, HEIGHT);
    for (int progressive = 0; progressive < 2; progressive++) {
        fixture_make_jpeg(&b, WIDTH, HEIGHT, TJSAMP_420, progressive ? TJFLAG_PROGRESSIVE : 0);
        for (size_t count = MAGIC_BYTES; count < b.count;
             count += 1 + random_below(&t->random, 9)) {
            fixture_write(t, "images/a", b.data, count);
            expect_refusal(t, "images/a: the JPEG file is truncated");
        }
    }
    fixture_write_plain_png(t, "images/a", WIDTH, HEIGHT);
    fixture_read(t, "images/a", &b);
    for (size_t count = MAGIC_BYTES; count < b.count - PNG_END_BYTES; count++) {
        fixture_write(t, "images/a", b.data, count);
        expect_refusal(t, "images/a: the PNG file is truncated");
    }
}

TEST(an_unusable_photograph_is_named_with_the_cause)
{
    struct bytes b;
    fixture_write_one_view_model(t, "a", WIDTH, HEIGHT);
    fixture_write_text(t, "images/a", "");
    expect_refusal(t, "images/a: the file is empty");
    fixture_write_text(t, "images/a", "GIF89a");
    expect_refusal(t, "images/a: not a JPEG, PNG or WebP image");
    REQUIRE(t, truncate(fixture_path(t, "images/a").text, (1 << 30) + 1) == 0);
    expect_refusal(t, "images/a: the file is over the limit of 1 GiB");
    fixture_write_plain_png(t, "images/a", PHOTO_MAX_SIDE + 1, 1);
    expect_refusal(t, "images/a: 16385x1 is over the limit of 16384 pixels a side");

    fixture_write_plain_png(t, "images/a", WIDTH, HEIGHT);
    fixture_read(t, "images/a", &b);
    b.data[b.count - 25] ^= 1;
    fixture_write(t, "images/a", b.data, b.count);
    expect_refusal(t, "images/a: the PNG file is damaged");
    fixture_make_jpeg(&b, WIDTH, HEIGHT, TJSAMP_444, 0);
    memcpy(b.data + b.count - 100, "\xff\xd9", 2);
    fixture_write(t, "images/a", b.data, b.count);
    expect_refusal(t, "images/a: the JPEG file is damaged");

    fixture_remove(t, "images/a");
    REQUIRE(t, mkfifo(fixture_path(t, "images/a").text, 0600) == 0);
    expect_refusal(t, "images/a: it is not a regular file");
    fixture_remove(t, "images/a");
    REQUIRE(t, mkdir(fixture_path(t, "images/a").text, 0700) == 0);
    expect_refusal(t, "images/a: a folder, not a file");
}

TEST(a_few_missing_photographs_are_named_and_skipped_but_most_is_an_error)
{
    fixture_write_photos(t);
    fixture_write_binary_model(t, "");
    fixture_remove(t, "images/sub/a.png");
    struct loaded l = fixture_load(t, (struct load_settings){0});
    CHECK(t, l.ok && l.scene.view_count == 2 &&
                 strstr(l.log, "warning: skipping images/sub/a.png: the file is missing\n"));
    scene_free(&l.scene);
    fixture_remove(t, "images/b (2).png");
    expect_refusal(t, "2 of the 3 photographs are missing or damaged");
    fixture_remove(t, "images/Z.png");
    for (int repeat = 0; repeat < 50; repeat++) /* Whichever thread comes first. */
        expect_refusal(t, "the first is images/Z.png: the file is missing");
}

static void expect_scaled(struct test *t, int downscale, int width, int height)
{
    struct loaded l = fixture_load(t, (struct load_settings){.downscale = downscale});
    REQUIRE_THAT(t, l.ok, "%s", l.err.text);
    const struct view *v = &l.scene.views[0];
    CHECK(t, v->photo.width == width && v->photo.height == height);
    CHECK(t, fabs(v->camera.fx - 100.0 * width / 101) + fabs(v->camera.cx - 10.0 * width / 101) +
                     fabs(v->camera.fy - 200.0 * height / 67) +
                     fabs(v->camera.cy - 20.0 * height / 67) <=
                 1e-9);
    scene_free(&l.scene);
}

TEST(intrinsics_follow_the_size_of_the_photograph)
{
    fixture_write_one_view_model(t, "a.png", 101, 67);
    fixture_write_plain_png(t, "images/a.png", 101, 67);
    expect_scaled(t, 4, 25, 17);
    expect_scaled(t, 64, 2, 1);
    fixture_write_plain_png(t, "images/a.png", 50, 34); /* One side rounded down, one up. */
    expect_scaled(t, 1, 50, 34);
    expect_scaled(t, 2, 25, 17);
    fixture_write_plain_png(t, "images/a.png", 202, 134);
    expect_scaled(t, 1, 202, 134);
}

TEST(a_turned_or_cropped_photograph_is_refused_with_both_sizes)
{
    fixture_write_one_view_model(t, "a.png", 80, 60);
    fixture_write_plain_png(t, "images/a.png", 60, 80);
    expect_refusal(t, "images/a.png: the photograph is 60x80 but its camera is 80x60: width and "
                      "height are swapped");
    fixture_write_plain_png(t, "images/a.png", 30, 40);
    expect_refusal(t, "is 30x40 but its camera is 80x60: width and height are swapped");
    fixture_write_plain_png(t, "images/a.png", 80, 56);
    expect_refusal(t, "is 80x56 but its camera is 80x60: the shapes differ");
}

TEST(the_colour_of_a_transparent_pixel_does_not_bleed)
{
    static const uint8_t rows[] = {200, 100, 0, 255, 9, 9, 255, 0, 9, 9, 255, 0, 80, 100, 0, 85};
    fixture_write_one_view_model(t, "a.png", 2, 2);
    fixture_write_png(t, "images/a.png",
                      (struct png_spec){2, 2, PNG_COLOR_TYPE_RGBA, 8, .rows = rows});
    expect_planes(t, 2, 4, (uint8_t[]){170, 100, 0, 85});
}

/* Repeats each pixel until both sizes divide evenly, then takes plain means. */
static double mean_by_repetition(const struct photo *p, const struct photo *small, int channel,
                                 int x, int y)
{
    int sum = 0;
    for (int row = y * p->height; row < (y + 1) * p->height; row++)
        for (int column = x * p->width; column < (x + 1) * p->width; column++)
            sum += photo_row(p, channel, row / small->height)[column / small->width];
    return (double)sum / (p->width * p->height);
}

TEST(resizing_gives_the_mean_of_each_area)
{
    for (int round = 0; round < 60; round++) {
        int sides[4];
        for (int i = 0; i < 4; i++)
            sides[i] = 1 + (int)random_below(&t->random, i < 2 ? 24 : 10);
        struct photo photo, small;
        struct error err;
        REQUIRE(t, photo_alloc(&photo, sides[0], sides[1], 3, &err));
        for (int i = 0; i < 3 * sides[0] * sides[1]; i++)
            photo.planes[i] = (uint8_t)random_next(&t->random);
        REQUIRE(t, photo_resize(&small, &photo, sides[2], sides[3], &err));
        for (int i = 0; i < 3 * small.width * small.height; i++) {
            int row = i / small.width;
            double want = mean_by_repetition(&photo, &small, row / small.height, i % small.width,
                                             row % small.height);
            CHECK(t, fabs(small.planes[i] - want) <= 0.5);
        }
        photo_free(&small);
        photo_free(&photo);
    }
}
