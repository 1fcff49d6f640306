/* From the user's cameras and units to the trainer's. */
#include <string.h>

#include "splat/dataset.h"
#include "tests/scene/fixture.h"

enum { WIDTH = 37, HEIGHT = 23, VIEWS = 5, POINTS = 27 };

#define FX 40.0
#define FY 44.0
#define CX 15.25
#define CY 13.5

struct placement {
    double scale, shift[3];
    double orbit; /* The cameras' distance from the y axis, before the scale. */
};

static void ignore_log(void *context, enum log_level level, const char *line)
{
    (void)context, (void)level, (void)line;
}

/* Cameras turn about y and face the axis; the points lie around the origin. */
static void write_scene(struct test *t, const struct placement *p)
{
    char images[4096], points[4096], name[32];
    int at = 0;
    for (int v = 0; v < VIEWS; v++) {
        double angle = 1.1 * v, c = cos(angle), s = sin(angle);
        at += snprintf(images + at, sizeof images - (size_t)at,
                       "%d %.17g 0 %.17g 0 %.17g %.17g %.17g 1 %d.png\n\n", v + 1, cos(angle / 2),
                       sin(angle / 2), -(c * p->shift[0] + s * p->shift[2]), -p->shift[1],
                       p->orbit * p->scale - (c * p->shift[2] - s * p->shift[0]), v);
        snprintf(name, sizeof name, "images/%d.png", v);
        fixture_write_plain_png(t, name, WIDTH, HEIGHT);
    }
    at = 0;
    for (int i = 0; i < POINTS; i++) {
        int grid[3] = {i % 3 - 1, i / 3 % 3 - 1, i / 9 - 1};
        at += snprintf(points + at, sizeof points - (size_t)at, "%d %.17g %.17g %.17g 9 9 9 0\n",
                       i + 1, p->shift[0] + 0.4 * p->scale * grid[0],
                       p->shift[1] + 0.1 * p->scale * grid[1],
                       p->shift[2] + 0.4 * p->scale * grid[2]);
    }
    fixture_write_text(t, "sparse/0/images.txt", images);
    fixture_write_text(t, "sparse/0/points3D.txt", points);
    snprintf(images, sizeof images, "1 PINHOLE %d %d %g %g %g %g\n", WIDTH, HEIGHT, FX, FY, CX, CY);
    fixture_write_text(t, "sparse/0/cameras.txt", images);
}

static bool open_placed(struct test *t, struct placement placement, struct splat_options options,
                        struct dataset *d, struct error *err)
{
    const atomic_bool cancelled = false;
    write_scene(t, &placement);
    options.downscale = 1;
    struct job_host host = {
        .input = test_folder(t), .options = &options, .cancelled = &cancelled, .log = ignore_log};
    return dataset_open(d, &host, err);
}

static const struct placement plain = {.scale = 1, .orbit = 4};

/* In the photograph's own pixels, from the user's numbers. */
static void project(const struct pinhole *c, const double point[3], double pixel[2])
{
    double p[3];
    for (int i = 0; i < 3; i++)
        p[i] = c->rotation[i][0] * point[0] + c->rotation[i][1] * point[1] +
               c->rotation[i][2] * point[2] + c->translation[i];
    pixel[0] = FX * p[0] / p[2] + CX;
    pixel[1] = FY * p[1] / p[2] + CY;
}

/* A sampled pixel's centre is the centre of its box. */
static void check_sampling(struct test *t, const struct dataset *d, size_t view, struct sampling s)
{
    struct camera camera = dataset_camera(d, view, s);
    int right = s.left + (camera.width - 1) * s.stride + s.box;
    int bottom = s.top + (camera.height - 1) * s.stride + s.box;
    CHECK(t, right <= WIDTH && right + s.stride > WIDTH);
    CHECK(t, bottom <= HEIGHT && bottom + s.stride > HEIGHT);
    for (size_t i = 0; i < POINTS; i++) {
        float position[3], seen[3];
        double want[2];
        project(&d->scene.views[view].camera, d->scene.points[i].position, want);
        dataset_position(d, d->scene.points[i].position, position);
        REQUIRE(t, camera_sees(&camera, position, seen));
        double x = s.left + (seen[0] - 0.5) * s.stride + 0.5 * s.box;
        double y = s.top + (seen[1] - 0.5) * s.stride + 0.5 * s.box;
        CHECK_THAT(t, hypot(x - want[0], y - want[1]) < 1e-3,
                   "stride %d, box %d: (%g, %g) for (%g, %g)", s.stride, s.box, x, y, want[0],
                   want[1]);
    }
    for (int i = 0; i < 3; i++) {
        const float *row = camera.rotation[i], *c = camera.centre;
        CHECK(t,
              fabsf(row[0] * c[0] + row[1] * c[1] + row[2] * c[2] + camera.translation[i]) < 1e-5);
    }
}

TEST(points_land_on_their_pixels_under_every_sampling_and_in_any_units)
{
    const struct placement placements[] = {
        plain, {1, {4.2e6, -5.5e5, 6.1e6}, 4}, {1e-5, {0, 0, 0}, 4}, {3e6, {-1e7, 0, 2e7}, 4}};
    for (size_t p = 0; p < COUNT_OF(placements); p++) {
        struct dataset d;
        struct error err;
        bool ok = open_placed(t, placements[p], (struct splat_options){0}, &d, &err);
        CHECK_THAT(t, ok, "%s", err.text);
        for (int stride = 1; ok && stride <= 4; stride++)
            for (int box = 1; box <= stride; box++)
                for (int i = 0; i < stride * stride; i++)
                    check_sampling(t, &d, (size_t)i % VIEWS,
                                   (struct sampling){stride, box, i % stride, i / stride});
        /* The trainer's world is the same in all. */
        CHECK(t, !ok || fabs(d.depth / d.extent - 0.87) < 0.1);
        dataset_close(&d);
    }
}

TEST(cameras_that_share_one_place_still_give_a_finite_world)
{
    struct dataset d;
    struct error err;
    bool ok = open_placed(t, (struct placement){.scale = 1}, (struct splat_options){0}, &d, &err);
    CHECK_THAT(t, ok, "%s", err.text);
    CHECK(t, isfinite(d.scale) && d.scale > 0 && d.extent > 0 && d.near > 0 && d.near < d.depth);
    dataset_close(&d);
}

TEST(holdout_takes_every_nth_view_from_the_first_and_never_all)
{
    struct dataset d;
    struct error err;
    bool ok = open_placed(t, plain, (struct splat_options){.holdout = 3}, &d, &err);
    CHECK(t, ok && d.held_out_count == 2 && d.held_out[0] == 0 && d.held_out[1] == 3);
    CHECK(t, ok && d.train_count == 3 && d.train[0] == 1 && d.train[1] == 2 && d.train[2] == 4);
    dataset_close(&d);
    CHECK(t, !open_placed(t, plain, (struct splat_options){.holdout = 1}, &d, &err) &&
                 err.code == ERR_USAGE && strstr(err.text, "--holdout 1"));
    dataset_close(&d);
}

TEST(the_dilation_is_the_viewers_at_full_size_and_the_same_blur_when_sampled)
{
    for (int antialias = 0; antialias < 2; antialias++) {
        struct dataset d;
        struct error err;
        REQUIRE(t, open_placed(t, plain, (struct splat_options){.antialias = antialias}, &d, &err));
        struct camera full = dataset_camera(&d, 0, EVERY_PIXEL);
        CHECK(t, full.dilation == 0.3f && full.covered_dilation == (antialias ? 0 : 0.3f));
        /* Three pixels in a row have a variance of 2/3. */
        struct camera third = dataset_camera(&d, 0, (struct sampling){.stride = 3, .box = 3});
        CHECK(t, fabs(9 * third.dilation - (0.3 + 2.0 / 3)) < 1e-6);
        CHECK(t, fabsf(9 * third.covered_dilation - full.covered_dilation) < 1e-6);
        dataset_close(&d);
    }
}
