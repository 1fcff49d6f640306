#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tests/scene/fixture.h"

TEST(both_encodings_load_from_each_layout)
{
    /* Each new layout outranks the last, which is then spoilt to show that it is not read. */
    static const char *const folders[] = {"", "colmap/sparse/0/", "sparse/", "sparse/0/"};
    fixture_write_photos(t);
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        char name[64];
        fixture_write_text_model(t, folders[i]);
        snprintf(name, sizeof name, "%scameras.txt", folders[i]);
        expect_standard_scene(t, name);
        fixture_write_text(t, name, "spoilt");

        fixture_write_binary_model(t, folders[i]);
        snprintf(name, sizeof name, "%scameras.bin", folders[i]);
        expect_standard_scene(t, name);
        fixture_write_text(t, name, "spoilt");
    }
}

TEST(a_complete_text_model_beats_half_a_binary_one)
{
    fixture_write_photos(t);
    fixture_write_text_model(t, "sparse/0/");
    fixture_write_text(t, "sparse/0/cameras.bin", "spoilt");
    expect_standard_scene(t, "text");
}

TEST(what_is_missing_from_a_scene_is_named)
{
    expect_refusal(t, "no COLMAP model in /tmp/");
    fixture_write_binary_model(t, "sparse/0/");
    expect_refusal(t, "no images/ folder in /tmp/");
    fixture_remove(t, "sparse/0/images.bin");
    expect_refusal(t, "sparse/0/images.bin: the file is missing");
    REQUIRE(t, mkfifo(fixture_path(t, "sparse/0/images.bin").text, 0600) == 0);
    expect_refusal(t, "sparse/0/images.bin: it is not a regular file");

    fixture_write_text(t, "notes", "A list");
    struct loaded l = fixture_load(t, (struct load_settings){.input = "notes"});
    CHECK(t, !l.ok && strstr(l.err.text, "notes is not a folder, a .zip or .tar archive"));
    l = fixture_load(t, (struct load_settings){.input = "absent"});
    CHECK(t, !l.ok && l.err.code == ERR_INPUT && strstr(l.err.text, "absent: No such file"));
}

static void write_replaced(struct test *t, const char *name, const char *start, const char *text,
                           const char *old, const char *new)
{
    char out[1024], *end = stpcpy(out, start);
    for (const char *found; (found = strstr(text, old)); text = found + strlen(old))
        end = stpcpy(mempcpy(end, text, (size_t)(found - text)), new);
    stpcpy(end, text);
    fixture_write_text(t, name, out);
}

TEST(text_models_load_as_people_save_them)
{
    static const struct {
        const char *label, *start, *old, *new;
    } cases[] = {
        {"CRLF", "", "\n", "\r\n"},
        {"CR", "", "\n", "\r"},
        {"byte order mark", "\xef\xbb\xbf", "\n", "\n"},
        {"byte order mark and comments", "\xef\xbb\xbf# A list\n#\n\n", "\n", "\n"},
        {"trailing blanks", "", "\n", " \t \n"},
        {"indented", "  ", "\n", "\n\t"},
        {"blank lines", "", "\n", "\n\n"},
        {"no empty keypoint lines", "", "\n\n", "\n"},
        {"no final newline", "", "Z.png\n\n", "Z.png"},
        {"backslashes", "", "sub/", "sub\\"},
        {"tabs", "", " 0", "\t0"},
        {"commas and spaces", "", " 0", ", 0"},
        {"commas alone", "", "5 0.5 0.5 0.5 0.5 1 2 3 7 b", "5,0.5,0.5,0.5,0.5,1,2,3,7,b"},
        {"sizes with decimals", "", "8 6", "8.0 6.0"},
        {"lower case", "", "PINHOLE", "pinhole"},
    };
    fixture_write_photos(t);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_replaced(t, "cameras.txt", cases[i].start, CAMERAS_TEXT, cases[i].old, cases[i].new);
        write_replaced(t, "images.txt", cases[i].start, IMAGES_TEXT, cases[i].old, cases[i].new);
        write_replaced(t, "points3D.txt", cases[i].start, POINTS_TEXT, cases[i].old, cases[i].new);
        expect_standard_scene(t, cases[i].label);
    }
}

TEST(lines_of_any_length_load)
{
    fixture_write_photos(t);
    fixture_write_text_model(t, "");
    FILE *file = fopen(fixture_path(t, "images.txt").text, "a");
    REQUIRE(t, file);
    for (int i = 0; i < 50000; i++)
        fputs("1.25 2.5 -1 ", file);
    fclose(file);
    expect_standard_scene(t, "50,000 keypoints");
}

TEST(a_faulty_text_model_names_the_file_the_line_and_the_cause)
{
    static const struct {
        const char *name, *text, *message;
    } cases[] = {
        {"cameras.txt", "", "cameras.txt: the file is empty"},
        {"cameras.txt", "# Nothing\n", "cameras.txt: the file lists no cameras"},
        {"cameras.txt", "7 EQUIRECTANGULAR 8 6 8 6\n", "is EQUIRECTANGULAR: panoramas are not"},
        {"cameras.txt", "7 WIDE 8 6 10\n", "the camera model \"WIDE\" is unknown"},
        {"cameras.txt", "7 PINHOLE 8 6 10 4 3\n", "a PINHOLE camera has 4 parameters, not 3"},
        {"cameras.txt", "7 PINHOLE 8 6 10 nan 4 3\n", "camera 7: the intrinsics are not finite"},
        {"cameras.txt", "7 PINHOLE 8 6 10 0 4 3\n", "camera 7: the focal length is 0"},
        {"cameras.txt", "7 PINHOLE 0 6 10 10 4 3\n", "camera 7: the size 0x6 is impossible"},
        {"cameras.txt", CAMERAS_TEXT CAMERAS_TEXT, "camera 2 is listed twice"},
        {"images.txt", "", "images.txt: the file is empty"},
        {"images.txt", "# Nothing\n", "images.txt: the file lists no images"},
        {"images.txt", "\r\n1 1 0 0 0 0 -nan 0 7 Z.png\r\n",
         "images.txt: line 2: image Z.png: the pose is not finite"},
        {"images.txt", "1 1 0 0 0 1e300 0 0 7 Z.png\n", "the pose is not finite"},
        {"images.txt", "1 0 0 0 0 0 0 0 7 Z.png\n", "image Z.png: the pose's quaternion is zero"},
        {"images.txt", "1 1 0 0 0 0 0 0 8 Z.png\n", "image Z.png uses camera 8, which"},
        {"images.txt", "1 1 0 0 0 0 0 0 7\n", "line 1: an image has no name"},
        {"images.txt", IMAGES_TEXT "4 1 0 0 0 0 0 0 7 Z.png\n", "image Z.png is listed twice"},
        {"images.txt", IMAGES_TEXT "4 1 0 0", "line 7, where the file ends (is it truncated?)"},
        {"images.txt", IMAGES_TEXT "4 1 0", "line 7, where the file ends (is it truncated?)"},
        {"images.txt", "# Number of images: 3\n1 1 0 0 0 0 0 0 7 Z.png\n1 2 -1",
         "images.txt: the file is truncated: it ends inside line 3, after 1 of its 3 images"},
        {"points3D.txt", "1 2,5 3,5 4,5 1 2 3 0,1\n",
         "line 1: a coordinate should be a number, not \"2,5\"; write decimals with a point"},
        {"points3D.txt", "1 2 3 4 0.5 0.5 0.5 1\n", "a colour should be a whole number from 0 to"},
        {"points3D.txt", "1 2 3 4 5\n", "points3D.txt: line 1: the line ends before a colour"},
        {"points3D.txt", "1 2 3 4 5 6 25", "line 1, where the file ends (is it truncated?)"},
    };
    fixture_write_photos(t);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fixture_write_text_model(t, "");
        fixture_write_text(t, cases[i].name, cases[i].text);
        expect_refusal(t, cases[i].message);
    }
    static const char utf16[] = {'7', 0, ' ', 0};
    fixture_write(t, "cameras.txt", utf16, sizeof utf16);
    expect_refusal(t, "if the file is UTF-16, save it as UTF-8");
}

TEST(a_faulty_binary_model_names_the_file_and_the_cause)
{
    const uint64_t nan_bits = 0x7ff8000000000000;
    const struct {
        const char *name;
        size_t offset, bytes;
        uint64_t value;
        const char *message;
    } cases[] = {
        {"cameras.bin", 12, 4, 99, "camera 7 has the unknown model number 99"},
        {"cameras.bin", 48, 8, nan_bits, "camera 7: the intrinsics are not finite"},
        {"images.bin", 0, 8, UINT64_MAX, "cannot hold the 18446744073709551615 images"},
        {"images.bin", 12, 8, nan_bits, "images.bin: image b (2).png: the pose is not finite"},
        {"images.bin", 68, 4, 3, "image b (2).png uses camera 3, which"},
        {"images.bin", 82, 8, 1ull << 61, "truncated: it ends inside image 1 of 3"},
        {"points3D.bin", 0, 8, 1ull << 40, "points3D.bin: the file is truncated or damaged"},
        {"points3D.bin", 0, 8, 0, "damaged: 110 bytes follow the 0 points"},
    };
    fixture_write_photos(t);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bytes b;
        fixture_write_binary_model(t, "");
        fixture_read(t, cases[i].name, &b);
        memcpy(b.data + cases[i].offset, &cases[i].value, cases[i].bytes);
        fixture_write(t, cases[i].name, b.data, b.count);
        expect_refusal(t, cases[i].message);
    }
}

TEST(a_binary_file_cut_anywhere_is_called_truncated)
{
    static const char *const names[] = {"cameras.bin", "images.bin", "points3D.bin"};
    fixture_write_photos(t);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct bytes b;
        fixture_write_binary_model(t, "");
        fixture_read(t, names[i], &b);
        for (size_t count = 0; count<b.count; count += count> 300 && count < 4400 ? 97 : 1) {
            char message[64];
            snprintf(message, sizeof message, "%s: the file is %s", names[i],
                     count ? "truncated" : "empty");
            fixture_write(t, names[i], b.data, count);
            expect_refusal(t, message);
        }
    }
}

static void expect_points(struct test *t, size_t count, const char *log)
{
    struct loaded l = fixture_load(t, (struct load_settings){0});
    CHECK_THAT(t, l.ok && l.scene.point_count == count, "%zu points", l.scene.point_count);
    CHECK_THAT(t, strcmp(l.log, log) == 0, "the log is \"%s\"", l.log);
    scene_free(&l.scene);
}

TEST(a_model_may_have_no_points)
{
    fixture_write_photos(t);
    fixture_write_text_model(t, "");
    fixture_write_text(t, "points3D.txt", "");
    expect_points(t, 0, "warning: points3D.txt is empty, so the scene has no points\n");
    fixture_write_binary_model(t, "");
    fixture_write(t, "points3D.bin", &(uint64_t){0}, 8);
    expect_points(t, 0, "");
}

TEST(doubtful_models_load_with_a_warning)
{
    fixture_write_photos(t);
    fixture_write_text_model(t, "");
    fixture_write_text(t, "points3D.txt", "1 nan 0 0 1 1 1 0\n" POINTS_TEXT "2 0 0 -inf 1 1 1 0\n");
    expect_standard_scene(t, "points that are not finite");
    expect_points(t, 2, "warning: points3D.txt: dropped 2 of 4 points, which are not finite\n");

    fixture_write_text(t, "points3D.txt", "# Number of points: 5, mean track: 2\n" POINTS_TEXT);
    expect_points(t, 2,
                  "warning: points3D.txt lists 2 points, but its header says 5; it was edited or "
                  "truncated\n");

    fixture_write_binary_model(t, "sparse/0/");
    fixture_write_binary_model(t, "sparse/1/");
    expect_points(t, 2,
                  "warning: COLMAP left 2 separate models; using the largest, sparse/0/, which "
                  "poses 3 photographs\n");
}

TEST(a_cancelled_job_stops_loading)
{
    fixture_write_photos(t);
    fixture_write_binary_model(t, "");
    struct loaded l = fixture_load(t, (struct load_settings){.cancelled = true});
    CHECK(t, !l.ok && l.err.code == ERR_CANCELLED);
}
