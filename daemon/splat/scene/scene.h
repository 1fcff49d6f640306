/* A capture made ready to train on: pinhole views and sparse points, in the user's coordinates.
 * Photographs are decoded when they are needed, and kept in a bounded cache.
 * Ownership: it borrows what the host points to. Threads: any, once it is loaded. */
#pragma once

#include "runtime/job_kind.h"

enum { PHOTO_MAX_SIDE = 16384, PHOTO_USUAL_MAX_SIDE = 2048 };

/* A pinhole: x right, y down, z forward. The top-left pixel's centre is (0.5, 0.5). */
struct pinhole {
    double rotation[3][3]; /* Camera from world. */
    double translation[3];
    double fx, fy, cx, cy; /* In pixels of the photograph as loaded. */
};

enum { PHOTO_PADDING_BYTES = 256 }; /* Readable after the last plane, for vector loads. */

struct photo {
    int width, height;
    int channels;    /* 3, or 4 with straight alpha if some pixel is not opaque. */
    uint8_t *planes; /* [channels + masked][height][width] */
    bool masked;     /* One more plane: 255 where the photograph counts, and 0 where it does not. */
};

struct view {
    const char *name; /* As the model spells it, but with forward slashes. */
    struct pinhole camera;
    struct photo photo; /* Its size. It has no pixels; the borrowed one has, and may lack alpha. */
    bool is_held_out;
};

enum { SCENE_FEW_POINTS = 100 }; /* With fewer, more are sought by matching the photographs. */

struct scene_point {
    double position[3]; /* Finite. */
    uint8_t rgb[3];
};

/* Of the training views, without those that stray far from the rest. */
struct scene_bounds {
    double centre[3], radius;
    double depth;            /* From a camera to what it sees, typically; positive. */
    double export_offset[3]; /* Zeros, unless float32 is too coarse where the scene lies. */
};

struct scene {
    struct view *views; /* In name order; at least one is not held out. */
    size_t view_count;
    struct scene_point *points; /* Perhaps none. */
    size_t point_count;
    struct scene_bounds bounds;
    uint8_t fingerprint[32]; /* Of all that training reads; where the files lie does not count. */
    double posing_seconds;   /* Of the time that loading took. */
    struct scene_files *files;
};

/* The options of the same names; zero leaves each unset. */
struct scene_settings {
    int downscale, max_side, resolution;
    size_t holdout;
    const char *images;
    bool ignore_masks;
    uint64_t cache_bytes;
};

struct splat_options;
struct scene_settings scene_settings_of(const struct splat_options *options); /* Borrows them. */

/* Reads host->input, after unpacking or posing it if need be; warnings go to the job's log.
 * A failure leaves the scene empty. */
MUST_CHECK bool scene_load(struct scene *scene, const struct job_host *host,
                           const struct scene_settings *settings, struct error *err);
void scene_free(struct scene *scene); /* Also accepts a zeroed scene. */

/* A view's pixels, which stay until they are returned as often as they were borrowed. In a large
 * scene, damage may show only now: such a photograph is named in the log, and is wholly masked. */
MUST_CHECK bool scene_borrow_photo(const struct scene *scene, size_t view, struct photo *out,
                                   struct error *err);
void scene_return_photo(const struct scene *scene, size_t view);

/* Whether the view's pixels, once borrowed, stay until the scene is freed. */
bool scene_keeps_photo(const struct scene *scene, size_t view);

/* Starts to decode a photograph that will be borrowed about PHOTOS_AHEAD borrowings from now. */
enum { PHOTOS_AHEAD = 16 };
void scene_expect_photo(const struct scene *scene, size_t view);

void pinhole_centre(const struct pinhole *camera, double centre[3]);
