#include "splat/scene/bounds.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "splat/scene/space.h"

enum { DEPTH_SAMPLES = 4096, FEW_POINTS = 10 };

#define STRAY_VIEW 20      /* Times the distance from the middle that holds most views. */
#define STRAY_POINT 1000   /* Times the scene's size. */
#define COARSEST_STEP 0.25 /* Between float32 coordinates, in pixels at the typical depth. */

struct station {
    const struct view *view;
    double centre[3];
};

/* The training views, and room for a number about each or about each sample. */
struct stations {
    struct station *at;
    size_t count;
    double *numbers;
};

void pinhole_centre(const struct pinhole *c, double centre[3])
{
    for (int j = 0; j < 3; j++)
        centre[j] =
            -(c->rotation[0][j] * c->translation[0] + c->rotation[1][j] * c->translation[1] +
              c->rotation[2][j] * c->translation[2]);
}

static int compare_numbers(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

/* 0 if there are none. */
static double quantile(double *numbers, size_t count, double share)
{
    qsort(numbers, count, sizeof *numbers, compare_numbers);
    return count ? numbers[(size_t)(share * (double)count)] : 0;
}

static double distance(const double a[3], const double b[3])
{
    double x = a[0] - b[0], y = a[1] - b[1], z = a[2] - b[2];
    return sqrt(x * x + y * y + z * z);
}

/* A point along one of a camera's axes. */
static double along(const struct station *s, int axis, const double point[3])
{
    const double *row = s->view->camera.rotation[axis];
    return row[0] * (point[0] - s->centre[0]) + row[1] * (point[1] - s->centre[1]) +
           row[2] * (point[2] - s->centre[2]);
}

/* The median over a sample of points in view, or 0 if there are none. */
static double depth_of_points(const struct stations *all, const struct scene *scene)
{
    size_t count = 0;
    for (size_t i = 0; scene->point_count && i < DEPTH_SAMPLES; i++) {
        const struct station *s = &all->at[i % all->count];
        const struct pinhole *c = &s->view->camera;
        const double *point = scene->points[i * scene->point_count / DEPTH_SAMPLES].position;
        double z = along(s, 2, point);
        double x = along(s, 0, point) / z * c->fx + c->cx,
               y = along(s, 1, point) / z * c->fy + c->cy;
        if (z > 0 && x >= 0 && x < s->view->photo.width && y >= 0 && y < s->view->photo.height)
            all->numbers[count++] = z;
    }
    return quantile(all->numbers, count, 0.5);
}

/* Where pairs of cameras' axes pass each other, or 0 if most do not meet in front. */
static double depth_of_gazes(const struct stations *all)
{
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++) {
        const struct station *a = &all->at[i], *b = &all->at[(i + all->count / 4 + 1) % all->count];
        double cosine = dot3(a->view->camera.rotation[2], b->view->camera.rotation[2]);
        double depth =
            (along(a, 2, b->centre) + cosine * along(b, 2, a->centre)) / (1 - cosine * cosine);
        if (fabs(cosine) < 0.99 && depth > 0)
            all->numbers[count++] = depth;
    }
    return 2 * count > all->count ? quantile(all->numbers, count, 0.5) : 0;
}

/* One camera that was posed far away would otherwise set the scene's scale. */
static void drop_stray_views(struct stations *all, double depth, const struct job_host *host)
{
    double middle[3];
    for (int j = 0; j < 3; j++) {
        for (size_t i = 0; i < all->count; i++)
            all->numbers[i] = all->at[i].centre[j];
        middle[j] = quantile(all->numbers, all->count, 0.5);
    }
    for (size_t i = 0; i < all->count; i++)
        all->numbers[i] = distance(all->at[i].centre, middle);
    double limit = STRAY_VIEW * fmax(quantile(all->numbers, all->count, 0.8), depth);
    const char *first = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < all->count; i++) {
        if (limit == 0 || distance(all->at[i].centre, middle) <= limit)
            all->at[kept++] = all->at[i];
        else if (!first)
            first = all->at[i].view->name;
    }
    if (first)
        job_log(
            host, LOG_WARNING,
            "%zu of %zu cameras stand far from all others, such as that of %s; check their poses",
            all->count - kept, all->count, first);
    all->count = kept;
}

static void drop_stray_points(struct scene *scene, const struct job_host *host)
{
    const struct scene_bounds *b = &scene->bounds;
    size_t kept = 0;
    for (size_t i = 0; i < scene->point_count; i++)
        if (distance(scene->points[i].position, b->centre) <= STRAY_POINT * (b->radius + b->depth))
            scene->points[kept++] = scene->points[i];
    if (kept < scene->point_count)
        job_log(host, LOG_WARNING, "dropped %zu of %zu points, which lie far outside the scene",
                scene->point_count - kept, scene->point_count);
    scene->point_count = kept;
}

static void choose_offset(struct scene_bounds *b, double focal, const struct job_host *host)
{
    double size = b->radius + b->depth;
    double farthest = fmax(fmax(fabs(b->centre[0]), fabs(b->centre[1])), fabs(b->centre[2]));
    double step = exp2(floor(log2(farthest + size))) * FLT_EPSILON;
    if (farthest < 100 * size || step <= COARSEST_STEP * b->depth / focal)
        return;
    double unit = pow(10, floor(log10(size))); /* A round number is easier to type. */
    for (int j = 0; j < 3; j++)
        b->export_offset[j] = round(b->centre[j] / unit) * unit + 0.0;
    job_log(
        host, LOG_WARNING,
        "float32 coordinates are %.3g apart where this scene lies, so the model is exported in a "
        "local frame; add the offset (%.15g, %.15g, %.15g) to return to the scene's own",
        step, b->export_offset[0], b->export_offset[1], b->export_offset[2]);
}

static void measure(struct scene *scene, struct stations *all, const struct job_host *host)
{
    struct scene_bounds *b = &scene->bounds;
    double seen = depth_of_points(all, scene), gazed = depth_of_gazes(all);
    if (seen == 0 && scene->point_count >= FEW_POINTS)
        job_log(host, LOG_WARNING,
                "no camera looks at any of the points; they may be in different coordinates, or "
                "the poses may have other axes than their format says");
    b->depth = seen > 0 && (scene->point_count >= FEW_POINTS || gazed == 0) ? seen : gazed;
    drop_stray_views(all, b->depth, host);
    for (size_t i = 0; i < all->count; i++)
        for (int j = 0; j < 3; j++)
            b->centre[j] += all->at[i].centre[j] / (double)all->count;
    for (size_t i = 0; i < all->count; i++)
        b->radius = fmax(b->radius, distance(all->at[i].centre, b->centre));
    if (b->depth == 0)
        b->depth = b->radius > 0 ? b->radius : 1;
    if (all->count > 1 && b->radius < 1e-6 * b->depth)
        job_log(host, LOG_WARNING, "all cameras stand in one place, so depth cannot be learnt");
    drop_stray_points(scene, host);
    choose_offset(b, all->at[0].view->camera.fx, host);
}

bool bounds_measure(struct scene *scene, const struct job_host *host, struct error *err)
{
    struct stations all = {.at = calloc(scene->view_count, sizeof *all.at),
                           .numbers =
                               calloc(MAX(scene->view_count, DEPTH_SAMPLES), sizeof *all.numbers)};
    bool ok =
        (all.at && all.numbers) || error_set(err, ERR_MEMORY, "no memory to measure the scene");
    for (size_t i = 0; ok && i < scene->view_count; i++) {
        if (scene->views[i].is_held_out)
            continue;
        all.at[all.count].view = &scene->views[i];
        pinhole_centre(&scene->views[i].camera, all.at[all.count++].centre);
    }
    if (ok && all.count > 0)
        measure(scene, &all, host);
    free(all.at);
    free(all.numbers);
    return ok;
}
