/* What a reconstruction says, before any photograph is opened. Each model format fills this in. */
#pragma once

#include "splat/scene/scene.h"

struct shot {
    char *name;            /* As the model spells it. */
    char *file;            /* The photograph's name in the source. */
    struct pinhole camera; /* In pixels of `width` by `height`. */
    int width, height;
};

struct capture {
    struct shot *shots;
    size_t shot_count, shot_capacity;
    struct scene_point *points;
    size_t point_count, point_capacity;
    size_t dropped_points;
};

/* Copies the names. Backslashes in `name` separate folders, as on Windows. */
MUST_CHECK bool capture_add_shot(struct capture *capture, const char *folder, const char *name,
                                 const struct pinhole *camera, int width, int height,
                                 struct error *err);

/* A point that is not finite is dropped and counted. */
MUST_CHECK bool capture_add_point(struct capture *capture, const struct scene_point *point,
                                  struct error *err);

/* Puts the shots in bytewise order of name, and refuses a name that comes twice. */
MUST_CHECK bool capture_sort(struct capture *capture, struct error *err);
void capture_free(struct capture *capture); /* Also accepts a zeroed capture. */

/* Training is in single precision, so a number beyond its range counts as infinite. */
bool numbers_are_finite(const double *numbers, size_t count);

/* Returns `items` with room for one more after `count`, or NULL, leaving `items` as it was. */
void *array_with_room(void *items, size_t count, size_t *capacity, size_t item_bytes);

/* Fails with ERR_CANCELLED once the job is cancelled. */
MUST_CHECK bool loading_may_continue(const struct job_host *host, struct error *err);
