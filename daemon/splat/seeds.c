#include "splat/seeds.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/spread.h"
#include "splat/draws.h"
#include "splat/neighbours.h"
#include "splat/ranking.h"

enum {
    GAP_VIEWS = 48, /* Evenly spaced; neighbouring views see the same gaps. */
    GAP_GRID = 16,  /* Patches along each side of a view. */
    GAP_PATCHES = GAP_GRID * GAP_GRID,
    GAP_POINTS = 30000, /* A sample this large shows where the gaps are. */
};

/* A gap's seeds lie behind their neighbours: too far is mended by training, too near is a floater.
 */
#define GAP_DEPTH 1.4
/* Each view also gets a seed beyond each corner, or nearby views would end in background. */
#define CORNER_REACH 1.6
#define MIN_SIZE 3e-4f /* For points that coincide. */

static bool seeds_allocate(struct seeds *s, size_t capacity, struct error *err)
{
    s->positions = calloc(capacity + 1, sizeof *s->positions);
    s->colours = calloc(capacity + 1, sizeof *s->colours);
    s->sizes = calloc(capacity + 1, sizeof *s->sizes);
    return (s->positions && s->colours && s->sizes) ||
           error_set(err, ERR_MEMORY, "no host memory for %zu seed points", capacity);
}

void seeds_close(struct seeds *seeds)
{
    free(seeds->positions);
    free(seeds->colours);
    free(seeds->sizes);
    *seeds = (struct seeds){0};
}

/* What the loops over all seeds share. */
struct sowing {
    struct seeds *seeds;
    const struct dataset *dataset;
    const struct seeding *seeding;
    struct random random;
};

static void take_points(void *context, size_t first, size_t end)
{
    const struct sowing *w = context;
    for (size_t i = first; i < end; i++) {
        const struct scene_point *point = &w->dataset->scene.points[i];
        dataset_position(w->dataset, point->position, w->seeds->positions[i]);
        for (int c = 0; c < 3; c++)
            w->seeds->colours[i][c] = (float)point->rgb[c] / 255;
    }
}

/* What each patch of a view sees of the seeds. */
struct coverage {
    float inverse_depth[GAP_PATCHES]; /* Mean. */
    float points[GAP_PATCHES];
};

static void cover(struct coverage *coverage, const struct camera *camera, const float position[3])
{
    float seen[3];
    if (!camera_sees(camera, position, seen))
        return;
    int x = MIN((int)(seen[0] * GAP_GRID / (float)camera->width), GAP_GRID - 1);
    int y = MIN((int)(seen[1] * GAP_GRID / (float)camera->height), GAP_GRID - 1);
    float *mean = &coverage->inverse_depth[y * GAP_GRID + x];
    *mean += (1 / seen[2] - *mean) / ++coverage->points[y * GAP_GRID + x];
}

/* Interpolates between the covered patches, the nearest counting most. 0 if there are none. */
static float gap_depth(const struct coverage *coverage, int patch)
{
    float weights = 0, sum = 0;
    for (int other = 0; other < GAP_PATCHES; other++) {
        int dx = other % GAP_GRID - patch % GAP_GRID, dy = other / GAP_GRID - patch / GAP_GRID;
        float squared = (float)(dx * dx + dy * dy) + 0.5f;
        float weight = coverage->points[other] > 0 ? 1 / (squared * squared) : 0;
        weights += weight;
        sum += weight * coverage->inverse_depth[other];
    }
    return weights > 0 ? weights / sum : 0;
}

struct gap_views {
    const struct seeds *seeds;
    const struct dataset *dataset;
    size_t count;
    struct coverage coverages[GAP_VIEWS];
};

static size_t gap_view(const struct gap_views *g, size_t i)
{
    return g->dataset->train[i * g->dataset->train_count / g->count];
}

static void cover_with_points(void *context, size_t first, size_t end)
{
    struct gap_views *g = context;
    size_t points = g->dataset->scene.point_count;
    for (size_t v = first; v < end; v++) {
        struct camera c = dataset_camera(g->dataset, gap_view(g, v), EVERY_PIXEL);
        for (size_t i = 0; i < points; i += DIV_UP(points, GAP_POINTS))
            cover(&g->coverages[v], &c, g->seeds->positions[i]);
    }
}

/* The seeds of earlier views cover it too, so views are filled in order. */
static void fill_view(struct seeds *s, const struct dataset *d, size_t view,
                      const struct photo *photo, struct coverage *coverage, struct random *random)
{
    struct camera c = dataset_camera(d, view, EVERY_PIXEL);
    size_t points = d->scene.point_count, plane = (size_t)photo->width * (size_t)photo->height;
    for (size_t i = points; points >= SCENE_FEW_POINTS && i < s->count; i++)
        cover(coverage, &c, s->positions[i]);

    for (int patch = 0; patch < GAP_PATCHES; patch++) {
        int column = patch % GAP_GRID, row = patch / GAP_GRID;
        bool corner = column % (GAP_GRID - 1) == 0 && row % (GAP_GRID - 1) == 0;
        if (coverage->points[patch] > 0 && !corner)
            continue;
        double x = (column + random_unit(random)) * c.width / GAP_GRID;
        double y = (row + random_unit(random)) * c.height / GAP_GRID;
        const uint8_t *pixel = photo->planes + (size_t)y * (size_t)photo->width + (size_t)x;
        if ((photo->channels == 4 && pixel[3 * plane] < 128) ||
            (photo->masked && !pixel[(size_t)photo->channels * plane]))
            continue;
        double depth = points >= SCENE_FEW_POINTS ? gap_depth(coverage, patch) * GAP_DEPTH : 0;
        if (depth == 0)
            depth = d->depth * exp2(random_between(random, -1, 1));
        double out = corner ? CORNER_REACH : 1;
        double ray[3] = {out * (x - c.cx) / c.fx, out * (y - c.cy) / c.fy, 1};
        for (int j = 0; j < 3; j++) {
            double along = c.rotation[0][j] * ray[0] + c.rotation[1][j] * ray[1] + c.rotation[2][j];
            s->positions[s->count][j] = (float)(c.centre[j] + depth * along);
            s->colours[s->count][j] = (float)pixel[(size_t)j * plane] / 255;
        }
        s->count++;
    }
}

static bool fill_views(struct seeds *s, const struct dataset *d, size_t views,
                       struct random *random, struct error *err)
{
    struct gap_views g = {.seeds = s, .dataset = d, .count = views};
    spread_by(views, 1, cover_with_points, &g);
    for (size_t i = 0, expected = 0; i < views; i++) {
        for (; expected < MIN(i + PHOTOS_AHEAD, views); expected++)
            scene_expect_photo(&d->scene, gap_view(&g, expected));
        size_t view = gap_view(&g, i);
        struct photo photo;
        if (!scene_borrow_photo(&d->scene, view, &photo, err))
            return false;
        fill_view(s, d, view, &photo, &g.coverages[i], random);
        scene_return_photo(&d->scene, view);
    }
    return true;
}

/* Sets the sizes to the spacing between neighbours. */
static bool measure_spacing(struct seeds *s, struct error *err)
{
    return neighbour_spacing((const float(*)[3])s->positions, s->count, s->sizes, err);
}

static float spacing_of(const struct sowing *w, size_t seed)
{
    float measured = w->seeds->sizes[seed];
    return isfinite(measured) ? MAX(measured, MIN_SIZE) : 0.1f * w->dataset->depth;
}

static void draw_ranks(void *context, size_t first, size_t end)
{
    const struct sowing *w = context;
    struct random random = random_after(w->random, first);
    for (size_t i = first; i < end; i++)
        w->seeds->sizes[i] = (float)random_unit(&random) / powf(spacing_of(w, i), 0.75f);
}

/* Keeps no more than the seeding allows, at random, but sparse places before crowded ones. */
static bool thin(struct sowing *w, struct error *err)
{
    struct seeds *s = w->seeds;
    size_t most = w->seeding->most;
    float *ranked = malloc(s->count * sizeof *ranked);
    if (!ranked)
        return error_set(err, ERR_MEMORY, "no host memory to thin %zu seeds", s->count);
    bool ok = measure_spacing(s, err);
    if (ok) {
        spread(s->count, draw_ranks, w);
        memcpy(ranked, s->sizes, s->count * sizeof *ranked);
        float bar = nth_smallest(ranked, s->count, most - 1);
        size_t kept = 0;
        for (size_t i = 0; i < s->count && kept < most; i++) {
            if (s->sizes[i] > bar)
                continue;
            memmove(s->positions[kept], s->positions[i], sizeof *s->positions);
            memmove(s->colours[kept++], s->colours[i], sizeof *s->colours);
        }
        s->count = kept;
    }
    free(ranked);
    return ok;
}

static void scale_sizes(void *context, size_t first, size_t end)
{
    const struct sowing *w = context;
    float largest = w->seeding->largest > 0 ? w->seeding->largest * w->dataset->depth : INFINITY;
    for (size_t i = first; i < end; i++)
        w->seeds->sizes[i] = fminf(spacing_of(w, i) * w->seeding->size, largest);
}

struct ordering {
    const struct seeds *to, *from;
    const uint32_t *order;
};

static void copy_range(void *context, size_t first, size_t end)
{
    const struct ordering *o = context;
    for (size_t i = first; i < end; i++) {
        memcpy(o->to->positions[i], o->from->positions[o->order[i]], sizeof *o->to->positions);
        memcpy(o->to->colours[i], o->from->colours[o->order[i]], sizeof *o->to->colours);
    }
}

static bool copy_in_order(struct seeds *to, const struct seeds *from, struct error *err)
{
    uint32_t *order = calloc(from->count + 1, sizeof *order);
    if (!order)
        return error_set(err, ERR_MEMORY, "no host memory to order %zu seeds", from->count);
    bool ok = seeds_allocate(to, from->count, err) &&
              morton_order(NULL, (const float(*)[3])from->positions, from->count, order, err);
    to->count = ok ? from->count : 0;
    spread(to->count, copy_range, &(struct ordering){to, from, order});
    free(order);
    return ok;
}

bool seeds_open(struct seeds *seeds, const struct dataset *d, const struct seeding *seeding,
                const struct job_host *host, struct error *err)
{
    const struct splat_options *options = host->options;
    size_t points = d->scene.point_count;
    size_t views =
        seeding->fill_gaps || points < SCENE_FEW_POINTS ? MIN(d->train_count, GAP_VIEWS) : 0;
    if (points < SCENE_FEW_POINTS)
        job_log(host, LOG_WARNING,
                "the scene has only %zu sparse points, so seeds go where the cameras look", points);

    *seeds = (struct seeds){.opacity = seeding->opacity};
    struct seeds all = {.count = points};
    struct sowing w = {&all, d, seeding, draw_for((uint64_t)options->seed, DRAW_SEEDS, 0)};
    bool ok = seeds_allocate(&all, points + views * GAP_PATCHES, err);
    if (ok) {
        spread(points, take_points, &w);
        ok = fill_views(&all, d, views, &w.random, err) &&
             (all.count <= seeding->most || thin(&w, err)) && copy_in_order(seeds, &all, err) &&
             measure_spacing(seeds, err);
    }
    w.seeds = seeds;
    if (ok)
        spread(seeds->count, scale_sizes, &w);
    seeds_close(&all);
    return ok;
}
