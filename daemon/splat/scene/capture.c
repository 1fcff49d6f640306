#include "splat/scene/capture.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "splat/scene/names.h"

bool numbers_are_finite(const double *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!(fabs(numbers[i]) <= FLT_MAX))
            return false;
    return true;
}

void *array_with_room(void *items, size_t count, size_t *capacity, size_t item_bytes)
{
    if (count < *capacity)
        return items;
    size_t larger = MAX(2 * *capacity, 64);
    items = reallocarray(items, larger, item_bytes);
    if (items)
        *capacity = larger;
    return items;
}

bool loading_may_continue(const struct job_host *host, struct error *err)
{
    if (host->cancelled && atomic_load_explicit(host->cancelled, memory_order_relaxed))
        return error_set(err, ERR_CANCELLED, "cancelled while loading the scene");
    return true;
}

bool capture_add_shot(struct capture *capture, const struct shot *shot, const char *name,
                      const char *mask, struct error *err)
{
    if (!name[0])
        return error_set(err, ERR_INPUT, "an image has no name");
    if (strlen(name) > SHOT_MAX_NAME_BYTES)
        return error_set(err, ERR_INPUT, "the image's name is over %d bytes long",
                         SHOT_MAX_NAME_BYTES);
    struct shot *shots = array_with_room(capture->shots, capture->shot_count,
                                         &capture->shot_capacity, sizeof *shots);
    if (shots)
        capture->shots = shots;
    struct shot copy = *shot;
    copy.name = strdup(name);
    copy.mask = mask ? strdup(mask) : NULL;
    if (!shots || !copy.name || (mask && !copy.mask)) {
        shot_free(&copy);
        return error_set(err, ERR_MEMORY, "no memory for %zu images", capture->shot_count + 1);
    }
    name_tidy(copy.name);
    if (copy.mask)
        name_tidy(copy.mask);
    shots[capture->shot_count++] = copy;
    return true;
}

void shot_free(struct shot *shot)
{
    free(shot->name);
    free(shot->file);
    free(shot->mask);
}

bool capture_add_point(struct capture *capture, const struct scene_point *point, struct error *err)
{
    if (!numbers_are_finite(point->position, 3)) {
        capture->dropped_points++;
        return true;
    }
    struct scene_point *points = array_with_room(capture->points, capture->point_count,
                                                 &capture->point_capacity, sizeof *points);
    if (!points)
        return error_set(err, ERR_MEMORY, "no memory for %zu points", capture->point_count + 1);
    capture->points = points;
    points[capture->point_count++] = *point;
    return true;
}

void capture_mention_dropped(const struct capture *capture, const struct job_host *host,
                             const char *file)
{
    if (capture->dropped_points)
        job_log(host, LOG_WARNING, "%s: dropped %zu of %zu points, which are not finite", file,
                capture->dropped_points, capture->dropped_points + capture->point_count);
}

static int compare_shots(const void *a, const void *b)
{
    const struct shot *left = a, *right = b;
    int order = strcmp(left->name, right->name);
    return order ? order : left->is_held_out - right->is_held_out;
}

bool capture_sort(struct capture *capture, struct error *err)
{
    struct shot *shots = capture->shots;
    if (capture->shot_count == 0)
        return error_set(err, ERR_INPUT, "the file lists no images");
    qsort(shots, capture->shot_count, sizeof *shots, compare_shots);
    for (size_t i = 1; i < capture->shot_count; i++)
        if (compare_shots(&shots[i - 1], &shots[i]) == 0)
            return error_set(err, ERR_INPUT, "image %s is listed twice", shots[i].name);
    size_t kept = 1;
    for (size_t i = 1; i < capture->shot_count; i++) {
        if (strcmp(shots[kept - 1].name, shots[i].name) == 0)
            shot_free(&shots[i]);
        else
            shots[kept++] = shots[i];
    }
    capture->shot_count = kept;
    return true;
}

void capture_free(struct capture *capture)
{
    for (size_t i = 0; i < capture->shot_count; i++)
        shot_free(&capture->shots[i]);
    free(capture->shots);
    free(capture->points);
    *capture = (struct capture){0};
}
