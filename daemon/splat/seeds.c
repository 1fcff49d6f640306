#include "splat/seeds.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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

static void add_points(struct seeds *s, const struct dataset *d)
{
    for (; s->count < d->scene.point_count; s->count++) {
        const struct scene_point *point = &d->scene.points[s->count];
        dataset_position(d, point->position, s->positions[s->count]);
        for (int c = 0; c < 3; c++)
            s->colours[s->count][c] = (float)point->rgb[c] / 255;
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

static void fill_view(struct seeds *s, const struct dataset *d, size_t view,
                      const struct photo *photo, struct random *random)
{
    struct camera c = dataset_camera(d, view, EVERY_PIXEL);
    size_t points = d->scene.point_count, plane = (size_t)photo->width * (size_t)photo->height;
    struct coverage coverage = {{0}, {0}};
    for (size_t i = 0; i < points; i += DIV_UP(points, GAP_POINTS))
        cover(&coverage, &c, s->positions[i]);
    for (size_t i = points; points >= SCENE_FEW_POINTS && i < s->count; i++)
        cover(&coverage, &c, s->positions[i]);

    for (int patch = 0; patch < GAP_PATCHES; patch++) {
        int column = patch % GAP_GRID, row = patch / GAP_GRID;
        bool corner = column % (GAP_GRID - 1) == 0 && row % (GAP_GRID - 1) == 0;
        if (coverage.points[patch] > 0 && !corner)
            continue;
        double x = (column + random_unit(random)) * c.width / GAP_GRID;
        double y = (row + random_unit(random)) * c.height / GAP_GRID;
        const uint8_t *pixel = photo->planes + (size_t)y * (size_t)photo->width + (size_t)x;
        if ((photo->channels == 4 && pixel[3 * plane] < 128) ||
            (photo->masked && !pixel[(size_t)photo->channels * plane]))
            continue;
        double depth = points >= SCENE_FEW_POINTS ? gap_depth(&coverage, patch) * GAP_DEPTH : 0;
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
    for (size_t i = 0, expected = 0; i < views; i++) {
        for (; expected < MIN(i + PHOTOS_AHEAD, views); expected++)
            scene_expect_photo(&d->scene, d->train[expected * d->train_count / views]);
        size_t view = d->train[i * d->train_count / views];
        struct photo photo;
        if (!scene_borrow_photo(&d->scene, view, &photo, err))
            return false;
        fill_view(s, d, view, &photo, random);
        scene_return_photo(&d->scene, view);
    }
    return true;
}

/* Sets the sizes to the spacing between neighbours. */
static bool measure_spacing(struct seeds *s, const struct dataset *d, struct error *err)
{
    if (!neighbour_spacing((const float(*)[3])s->positions, s->count, s->sizes, err))
        return false;
    for (size_t i = 0; i < s->count; i++)
        s->sizes[i] = isfinite(s->sizes[i]) ? MAX(s->sizes[i], MIN_SIZE) : 0.1f * d->depth;
    return true;
}

/* Keeps at most `most`, at random, but sparse places before crowded ones. */
static bool thin(struct seeds *s, const struct dataset *d, size_t most, struct random *random,
                 struct error *err)
{
    float *ranked = malloc(s->count * sizeof *ranked);
    if (!ranked)
        return error_set(err, ERR_MEMORY, "no host memory to thin %zu seeds", s->count);
    bool ok = measure_spacing(s, d, err);
    for (size_t i = 0; ok && i < s->count; i++)
        ranked[i] = s->sizes[i] = (float)random_unit(random) / powf(s->sizes[i], 0.75f);
    if (ok) {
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

static void scale_sizes(struct seeds *s, const struct dataset *d, const struct seeding *seeding)
{
    for (size_t i = 0; i < s->count; i++) {
        s->sizes[i] *= seeding->size;
        if (seeding->largest > 0)
            s->sizes[i] = MIN(s->sizes[i], seeding->largest * d->depth);
    }
}

static bool copy_in_order(struct seeds *to, const struct seeds *from, struct error *err)
{
    uint32_t *order = calloc(from->count + 1, sizeof *order);
    if (!order)
        return error_set(err, ERR_MEMORY, "no host memory to order %zu seeds", from->count);
    bool ok = seeds_allocate(to, from->count, err) &&
              morton_order((const float(*)[3])from->positions, from->count, order, err);
    for (; ok && to->count < from->count; to->count++) {
        memcpy(to->positions[to->count], from->positions[order[to->count]], sizeof *to->positions);
        memcpy(to->colours[to->count], from->colours[order[to->count]], sizeof *to->colours);
    }
    free(order);
    return ok;
}

bool seeds_open(struct seeds *seeds, const struct dataset *d, const struct seeding *seeding,
                const struct job_host *host, struct error *err)
{
    const struct splat_options *options = host->options;
    struct random random = draw_for((uint64_t)options->seed, DRAW_SEEDS, 0);
    size_t points = d->scene.point_count;
    size_t views =
        seeding->fill_gaps || points < SCENE_FEW_POINTS ? MIN(d->train_count, GAP_VIEWS) : 0;
    if (points < SCENE_FEW_POINTS)
        job_log(host, LOG_WARNING,
                "the scene has only %zu sparse points, so seeds go where the cameras look", points);

    *seeds = (struct seeds){.opacity = seeding->opacity};
    struct seeds all = {0};
    bool ok = seeds_allocate(&all, points + views * GAP_PATCHES, err);
    if (ok) {
        add_points(&all, d);
        ok = fill_views(&all, d, views, &random, err) &&
             (all.count <= seeding->most || thin(&all, d, seeding->most, &random, err)) &&
             copy_in_order(seeds, &all, err) && measure_spacing(seeds, d, err);
    }
    if (ok)
        scale_sizes(seeds, d, seeding);
    seeds_close(&all);
    return ok;
}
