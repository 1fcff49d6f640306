/* A capture in host memory: posed photographs and sparse points, in the user's coordinates. */
#pragma once

#include "runtime/job_kind.h"

enum { PHOTO_MAX_SIDE = 16384 };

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
    char *name; /* As the model spells it. */
    struct pinhole camera;
    struct photo photo;
};

struct scene_point {
    double position[3]; /* Finite. */
    uint8_t rgb[3];
};

struct scene {
    struct view *views; /* At least one, in name order. */
    size_t view_count;
    struct scene_point *points; /* Perhaps none. */
    size_t point_count;
    uint8_t fingerprint[32]; /* Of all that training reads; where the files lie does not count. */
};

/* Reads host->input, decoding on all cores; warnings go to the job's log. Photographs are
 * area-averaged to 1/downscale of their size. A failure leaves the scene empty. */
MUST_CHECK bool scene_load(struct scene *scene, const struct job_host *host, int downscale,
                           struct error *err);
void scene_free(struct scene *scene); /* Also accepts a zeroed scene. */

/* A view's pixels, which stay until they are returned as often as they were borrowed. Any thread.
 */
MUST_CHECK bool scene_borrow_photo(const struct scene *scene, size_t view, struct photo *out,
                                   struct error *err);
void scene_return_photo(const struct scene *scene, size_t view);

/* `scene_load`, refusing photographs that need more than `memory_bytes`. */
MUST_CHECK bool scene_load_within(struct scene *scene, const struct job_host *host, int downscale,
                                  uint64_t memory_bytes, struct error *err);
