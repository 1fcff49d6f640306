#include "tests/scene/fixture.h"

#include <png.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <turbojpeg.h>

struct path fixture_path(struct test *t, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", test_folder(t), name);
    for (char *slash = path.text + strlen(t->folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path.text, 0700);
        *slash = '/';
    }
    return path;
}

void fixture_remove(struct test *t, const char *name)
{
    CHECK(t, remove(fixture_path(t, name).text) == 0);
}

/* Some file systems flush a file that is emptied and rewritten, so the old one is removed. */
static FILE *create(struct test *t, const char *name)
{
    struct path path = fixture_path(t, name);
    remove(path.text);
    return fopen(path.text, "wb");
}

void fixture_write(struct test *t, const char *name, const void *data, size_t count)
{
    FILE *file = create(t, name);
    REQUIRE(t, file);
    CHECK(t, fwrite(data, 1, count, file) == count);
    CHECK(t, fclose(file) == 0);
}

void fixture_write_text(struct test *t, const char *name, const char *text)
{
    fixture_write(t, name, text, strlen(text));
}

void fixture_read(struct test *t, const char *name, struct bytes *out)
{
    out->count = 0;
    FILE *file = fopen(fixture_path(t, name).text, "rb");
    REQUIRE_THAT(t, file, "cannot read %s", name);
    out->count = fread(out->data, 1, sizeof out->data, file);
    CHECK(t, feof(file));
    fclose(file);
}

void fixture_write_png(struct test *t, const char *name, struct png_spec spec)
{
    static const png_color palette[] = {{255, 0, 0}, {0, 255, 0}, {0, 0, 255}, {255, 255, 255}};
    static const png_byte opacities[] = {255, 128};
    FILE *file = create(t, name);
    REQUIRE(t, file);
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    png_set_IHDR(png, info, spec.width, spec.height, spec.depth, spec.colour_type, spec.interlaced,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_gAMA(png, info, 1.0);
    if (spec.colour_type == PNG_COLOR_TYPE_PALETTE) {
        png_set_PLTE(png, info, palette, COUNT_OF(palette));
        png_set_tRNS(png, info, opacities, COUNT_OF(opacities), NULL);
    }
    png_write_info(png, info);
    size_t row_bytes = png_get_rowbytes(png, info);
    uint8_t *pattern = malloc(row_bytes * spec.height);
    for (size_t i = 0; i < row_bytes * spec.height; i++)
        pattern[i] = (uint8_t)i;
    const uint8_t *rows = spec.rows ? spec.rows : pattern;
    for (int passes = png_set_interlace_handling(png); passes > 0; passes--)
        for (int y = 0; y < spec.height; y++)
            png_write_row(png, rows + y * row_bytes);
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    free(pattern);
    fclose(file);
}

void fixture_write_plain_png(struct test *t, const char *name, int width, int height)
{
    fixture_write_png(t, name, (struct png_spec){width, height, PNG_COLOR_TYPE_RGB, .depth = 8});
}

void fixture_make_jpeg(struct bytes *out, int width, int height, int subsampling, int flags)
{
    uint8_t *rgb = malloc(3 * (size_t)width * height), *jpeg = NULL;
    for (int i = 0; i < width * height; i++)
        memcpy(rgb + 3 * (size_t)i, (uint8_t[]){4 * (i % width), 4 * (i / width), 128}, 3);
    tjhandle encoder = tjInitCompress();
    unsigned long count = 0;
    if (tjCompress2(encoder, rgb, width, 0, height, TJPF_RGB, &jpeg, &count, subsampling, 98,
                    flags))
        abort();
    out->count = count;
    memcpy(out->data, jpeg, count);
    tjFree(jpeg);
    tjDestroy(encoder);
    free(rgb);
}

uint8_t *fixture_decode(struct test *t, const char *name, struct image_header *size)
{
    struct stat info;
    struct photo photo = {0};
    struct error err;
    struct source_file file = {.stream = fopen(fixture_path(t, name).text, "rb")};
    if (!file.stream)
        return NULL;
    file.bytes = fstat(fileno(file.stream), &info) == 0 ? (uint64_t)info.st_size : 0;
    bool ok = image_probe(&file, size, &err) && image_decode(&file, 0, 0, &photo, &err);
    fclose(file.stream);
    size_t pixels = (size_t)photo.width * photo.height;
    uint8_t *rgba = ok ? calloc(pixels, 4) : NULL;
    for (size_t i = 0; rgba && i < 4 * pixels; i++)
        rgba[i] = (int)(i % 4) < photo.channels ? photo.planes[i % 4 * pixels + i / 4] : 255;
    photo_free(&photo);
    return rgba;
}

void fixture_write_photos(struct test *t)
{
    fixture_write_plain_png(t, "images/b (2).png", 8, 6);
    fixture_write_plain_png(t, "images/sub/a.png", 4, 4);
    fixture_write_plain_png(t, "images/Z.png", 8, 6);
}

static void write_in(struct test *t, const char *folder, const char *name, const void *data,
                     size_t count)
{
    char path[64];
    snprintf(path, sizeof path, "%s%s", folder, name);
    fixture_write(t, path, data, count);
}

void fixture_write_text_model(struct test *t, const char *folder)
{
    write_in(t, folder, "cameras.txt", CAMERAS_TEXT, strlen(CAMERAS_TEXT));
    write_in(t, folder, "images.txt", IMAGES_TEXT, strlen(IMAGES_TEXT));
    write_in(t, folder, "points3D.txt", POINTS_TEXT, strlen(POINTS_TEXT));
}

#define PUT(b, type, ...) put(b, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static void put(struct bytes *b, const void *data, size_t count)
{
    memcpy(b->data + b->count, data, count);
    b->count += count;
}

static void put_list(struct bytes *b, uint64_t count, size_t item_bytes)
{
    PUT(b, uint64_t, count);
    memset(b->data + b->count, 0xff, count * item_bytes);
    b->count += count * item_bytes;
}

static void put_image(struct bytes *b, uint32_t id, const double pose[7], uint32_t camera,
                      const char *name, uint64_t keypoints)
{
    PUT(b, uint32_t, id);
    put(b, pose, 7 * sizeof *pose);
    PUT(b, uint32_t, camera);
    put(b, name, strlen(name) + 1);
    put_list(b, keypoints, 24);
}

static void put_point(struct bytes *b, uint64_t id, struct scene_point point, uint64_t track)
{
    PUT(b, uint64_t, id);
    put(b, point.position, sizeof point.position);
    put(b, point.rgb, 3);
    PUT(b, double, 0.5);
    put_list(b, track, 8);
}

void fixture_write_binary_model(struct test *t, const char *folder)
{
    struct bytes b = {0};
    PUT(&b, uint64_t, 2);
    PUT(&b, uint32_t, 7, 1);
    PUT(&b, uint64_t, 8, 6);
    PUT(&b, double, 10, 11, 3.5, 2.25);
    PUT(&b, uint32_t, 2, 0);
    PUT(&b, uint64_t, 4, 4);
    PUT(&b, double, 5, 2, 1.5);
    write_in(t, folder, "cameras.bin", b.data, b.count);

    b.count = 0;
    PUT(&b, uint64_t, 3);
    put_image(&b, 5, (double[]){0.5, 0.5, 0.5, 0.5, 1, 2, 3}, 7, "b (2).png", 2);
    put_image(&b, 1, (double[]){2, 0, 0, 0, 0, 0, -4.5}, 2, "sub/a.png", 180); /* Needs a seek. */
    put_image(&b, 3, (double[]){0, 0, 1, 0, 0, 0, 0}, 7, "Z.png", 0);
    write_in(t, folder, "images.bin", b.data, b.count);

    b.count = 0;
    PUT(&b, uint64_t, 2);
    put_point(&b, 9, (struct scene_point){{1.5, -2, 3}, {10, 20, 30}}, 1);
    put_point(&b, 4, (struct scene_point){{0, 0.25, 1e3}, {255, 0, 7}}, 0);
    write_in(t, folder, "points3D.bin", b.data, b.count);
}

void fixture_write_one_view_model(struct test *t, const char *name, int width, int height)
{
    char line[128];
    snprintf(line, sizeof line, "1 PINHOLE %d %d 100 200 10 20\n", width, height);
    fixture_write_text(t, "cameras.txt", line);
    snprintf(line, sizeof line, "1 1 0 0 0 0 0 0 1 %s\n\n", name);
    fixture_write_text(t, "images.txt", line);
    fixture_write_text(t, "points3D.txt", "");
}

static void on_log(void *context, enum log_level level, const char *line)
{
    struct loaded *l = context;
    size_t used = strlen(l->log);
    snprintf(l->log + used, sizeof l->log - used, "%s: %s\n",
             level == LOG_WARNING ? "warning" : "info", line);
}

struct loaded fixture_load(struct test *t, struct load_settings settings)
{
    struct loaded l = {0};
    atomic_bool cancelled = settings.cancelled;
    struct path input = fixture_path(t, settings.input ? settings.input : "");
    struct job_host host = {
        .input = input.text, .cancelled = &cancelled, .log = on_log, .log_context = &l};
    l.ok = scene_load(&l.scene, &host, &(struct scene_settings){.downscale = settings.downscale},
                      &l.err);
    for (size_t i = 0; i < l.scene.view_count; i++)
        CHECK(t, scene_borrow_photo(&l.scene, i, &l.scene.views[i].photo, &l.err));
    CHECK(t, l.ok || (!l.scene.views && !l.scene.points && !l.scene.view_count));
    return l;
}

static bool same_numbers(const double *a, const double *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!(fabs(a[i] - b[i]) <= 1e-12))
            return false;
    return true;
}

static bool same_camera(const struct pinhole *a, const struct pinhole *b)
{
    for (int row = 0; row < 3; row++)
        if (!same_numbers(a->rotation[row], b->rotation[row], 3))
            return false;
    return same_numbers(a->translation, b->translation, 3) && a->fx == b->fx && a->fy == b->fy &&
           a->cx == b->cx && a->cy == b->cy;
}

void expect_standard_scene(struct test *t, const char *label)
{
    static const struct {
        const char *name_start;
        int width, height;
        struct pinhole camera;
    } views[] = {
        {"Z.png", 8, 6, {{{-1, 0, 0}, {0, 1, 0}, {0, 0, -1}}, {0, 0, 0}, 10, 11, 3.5, 2.25}},
        {"b (2).png", 8, 6, {{{0, 0, 1}, {1, 0, 0}, {0, 1, 0}}, {1, 2, 3}, 10, 11, 3.5, 2.25}},
        {"sub", 4, 4, {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, {0, 0, -4.5}, 5, 5, 2, 1.5}},
    };
    static const struct scene_point points[] = {{{1.5, -2, 3}, {10, 20, 30}},
                                                {{0, 0.25, 1e3}, {255, 0, 7}}};
    struct loaded l = fixture_load(t, (struct load_settings){0});
    REQUIRE_THAT(t, l.ok, "%s: %s", label, l.err.text);
    bool same = l.scene.view_count == 3 && l.scene.point_count == 2;
    for (size_t i = 0; same && i < 3; i++) {
        const struct view *v = &l.scene.views[i];
        same = strstr(v->name, views[i].name_start) == v->name &&
               same_camera(&v->camera, &views[i].camera) && v->photo.width == views[i].width &&
               v->photo.height == views[i].height && v->photo.channels == 3 &&
               photo_row(&v->photo, 2, 1)[1] == 3 * views[i].width + 5;
    }
    for (size_t i = 0; same && i < 2; i++)
        same = same_numbers(l.scene.points[i].position, points[i].position, 3) &&
               memcmp(l.scene.points[i].rgb, points[i].rgb, 3) == 0;
    CHECK_THAT(t, same, "%s: the scene has other values", label);
    scene_free(&l.scene);
}

void expect_refusal(struct test *t, const char *part_of_message)
{
    struct loaded l = fixture_load(t, (struct load_settings){0});
    CHECK_THAT(t, !l.ok && l.err.code == ERR_INPUT && strstr(l.err.text, part_of_message),
               "wanted \"%s\", got \"%s\"", part_of_message, l.ok ? "a scene" : l.err.text);
    scene_free(&l.scene);
}
