#include "splat/scene/capture.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

bool capture_add_shot(struct capture *capture, const char *folder, const char *name,
                      const struct pinhole *camera, int width, int height, struct error *err)
{
    struct shot *shots = array_with_room(capture->shots, capture->shot_count,
                                         &capture->shot_capacity, sizeof *shots);
    if (shots)
        capture->shots = shots;
    struct shot shot = {.name = strdup(name), .camera = *camera, .width = width, .height = height};
    if (!shots || !shot.name || asprintf(&shot.file, "%s/%s", folder, name) < 0) {
        free(shot.name);
        return error_set(err, ERR_MEMORY, "no memory for %zu images", capture->shot_count + 1);
    }
    for (char *c = shot.file; (c = strchr(c, '\\'));)
        *c = '/';
    shots[capture->shot_count++] = shot;
    return true;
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

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct shot *)a)->name, ((const struct shot *)b)->name);
}

bool capture_sort(struct capture *capture, struct error *err)
{
    if (capture->shot_count > 1)
        qsort(capture->shots, capture->shot_count, sizeof *capture->shots, compare_names);
    for (size_t i = 1; i < capture->shot_count; i++)
        if (compare_names(&capture->shots[i - 1], &capture->shots[i]) == 0)
            return error_set(err, ERR_INPUT, "image %s is listed twice", capture->shots[i].name);
    return true;
}

void capture_free(struct capture *capture)
{
    for (size_t i = 0; i < capture->shot_count; i++) {
        free(capture->shots[i].name);
        free(capture->shots[i].file);
    }
    free(capture->shots);
    free(capture->points);
    *capture = (struct capture){0};
}
