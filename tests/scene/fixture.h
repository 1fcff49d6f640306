/* Small scenes on disk for the loader's tests. Names are relative to the test's folder. */
#pragma once

#include <stdio.h>

#include "splat/scene/image.h"
#include "splat/scene/photo.h"
#include "tests/support/harness.h"

struct path {
    char text[256];
};

struct bytes {
    size_t count;
    uint8_t data[1 << 16];
};

struct path fixture_path(struct test *t, const char *name); /* Makes the folders above it. */
void fixture_write(struct test *t, const char *name, const void *data, size_t count);
void fixture_write_text(struct test *t, const char *name, const char *text);
void fixture_read(struct test *t, const char *name, struct bytes *out);
void fixture_remove(struct test *t, const char *name);

struct png_spec {
    int width, height, colour_type, depth;
    bool interlaced;
    const void *rows; /* Packed as in the file; NULL gives a fixed pattern. */
};

/* A palette is red, half-transparent green, blue and white. Each file claims a gamma of 1. */
void fixture_write_png(struct test *t, const char *name, struct png_spec spec);
void fixture_write_plain_png(struct test *t, const char *name, int width, int height);

/* Red rises with x and green with y, by 4 levels a pixel; blue is 128. */
void fixture_make_jpeg(struct bytes *out, int width, int height, int subsampling, int flags);

/* Interleaved RGBA, which the caller frees; NULL on failure. */
uint8_t *fixture_decode(struct test *t, const char *name, struct image_header *size);

/* The standard scene: two cameras, three images and two points. */
#define CAMERAS_TEXT "7 PINHOLE 8 6 10 11 3.5 2.25\n2 SIMPLE_PINHOLE 4 4 5 2 1.5\n"
#define IMAGES_TEXT                                                                                \
    "5 0.5 0.5 0.5 0.5 1 2 3 7 b (2).png\n1.5 2.5 9 3 4 -1\n"                                      \
    "1 2 0 0 0 0 0 -4.5 2 sub/a.png\n\n"                                                           \
    "3 0 0 1 0 0 0 0 7 Z.png\n\n"
#define POINTS_TEXT "9 1.5 -2 3 10 20 30 0.5 5 0\n4 0 0.25 1e3 255 0 7 0.1\n"

void fixture_write_photos(struct test *t);
void fixture_write_text_model(struct test *t, const char *folder); /* "" or ending in a slash. */
void fixture_write_binary_model(struct test *t, const char *folder);
void fixture_write_one_view_model(struct test *t, const char *name, int width, int height);

struct loaded {
    bool ok;
    struct scene scene; /* Each view's photo has its pixels. */
    struct error err;
    char log[1024];
};

struct load_settings {
    int downscale; /* 0 for 1. */
    bool cancelled;
    const char *input; /* In the test's folder; NULL for that itself. */
};

struct loaded fixture_load(struct test *t, struct load_settings settings);

/* These load the test's folder. `label` tells the cases of a table apart. */
void expect_standard_scene(struct test *t, const char *label);
void expect_refusal(struct test *t, const char *part_of_message);
