/* What a reconstruction says, before any photograph is opened. Each model format fills this in. */
#pragma once

#include <limits.h>

#include "splat/scene/lens.h"
#include "splat/scene/scene.h"

enum { SHOT_MAX_NAME_BYTES = 4000, CAMERA_MAX_SIDE = 1 << 20 };

struct shot {
    char *name;
    char *file, *mask; /* In the source. The model may name a mask; photo_files.h finds both. */
    bool mask_is_inverted, is_held_out;
    struct pinhole pose; /* Without intrinsics. */

    /* In pixels of `width` by `height`. What a model leaves to the photograph's size is zero, or
     * for the centre NaN; a focal length may then come from the other axis or a field of view. */
    struct lens lens;
    int width, height;
    double fields_of_view[2];
};

struct capture {
    const char *format;   /* For people. */
    char model[PATH_MAX]; /* The file that holds the poses. */
    struct shot *shots;
    size_t shot_count, shot_capacity;
    struct scene_point *points;
    size_t point_count, point_capacity;
    size_t dropped_points;
};

/* Copies `shot`, with tidied copies of the names. `mask` may be NULL. */
MUST_CHECK bool capture_add_shot(struct capture *capture, const struct shot *shot, const char *name,
                                 const char *mask, struct error *err);

/* A point that is not finite is dropped and counted. */
MUST_CHECK bool capture_add_point(struct capture *capture, const struct scene_point *point,
                                  struct error *err);
void capture_mention_dropped(const struct capture *capture, const struct job_host *host,
                             const char *file);

/* Puts the shots in bytewise order of name, and refuses a name that comes twice. A shot that is
 * listed both to train on and to hold out is trained on. */
MUST_CHECK bool capture_sort(struct capture *capture, struct error *err);
void capture_free(struct capture *capture); /* Also accepts a zeroed capture. */
void shot_free(struct shot *shot);

/* Training is in single precision, so a number beyond its range counts as infinite. */
bool numbers_are_finite(const double *numbers, size_t count);

/* Returns `items` with room for one more after `count`, or NULL, leaving `items` as it was. */
void *array_with_room(void *items, size_t count, size_t *capacity, size_t item_bytes);

/* Fails with ERR_CANCELLED once the job is cancelled. */
MUST_CHECK bool loading_may_continue(const struct job_host *host, struct error *err);

#define PANORAMA_ADVICE "panoramas are not supported; cut each into ordinary views, and pose those"
#define POSING_ADVICE                                                                              \
    "it helps to move in small steps around the subject, with each picture sharp and sharing two " \
    "thirds of the last, and to avoid plain, shiny or moving surfaces"
