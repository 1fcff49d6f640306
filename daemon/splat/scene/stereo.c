#include "splat/scene/stereo.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/team.h"
#include "splat/scene/photo.h"
#include "splat/scene/space.h"

enum { MAX_REFERENCES = 48, PARTNERS = 4, THUMBNAIL_SIDE = 128, GRID = 24 };
enum { RADIUS = 2, PATCH_SIDE = 2 * RADIUS + 1, PATCH_PIXELS = PATCH_SIDE * PATCH_SIDE };

#define BEST_BASELINE 0.15  /* Of the scene's depth. */
#define LEAST_CONTRAST 3.0f /* A patch's standard deviation, in levels. */
#define LEAST_LIKENESS 0.8f /* Correlation, as the mean of the two best partners. */

/* A view in small, with what it takes to carry the reference's pixels into it: the pixel (x, y) at
 * an inverse depth lands at the homogeneous  turn (x, y, 1) + shift inverse_depth. */
struct thumbnail {
    struct photo photo;
    struct pinhole camera; /* With pixel centres at whole numbers. */
    float grey[THUMBNAIL_SIDE][THUMBNAIL_SIDE];
    float turn[3][3], shift[3];
};

struct finds {
    struct scene_point points[GRID * GRID];
    size_t count;
    struct error error;
};

struct sweep {
    const struct scene *scene;
    const struct job_host *host;
    size_t *views, view_count, reference_count; /* Training views. */
    struct finds *finds;                        /* [reference] */
};

static bool make_thumbnail(struct thumbnail *t, const struct scene *scene, size_t view,
                           struct error *err)
{
    struct photo full;
    if (!scene_borrow_photo(scene, view, &full, err))
        return false;
    double scale = fmin(1, (double)THUMBNAIL_SIDE / MAX(full.width, full.height));
    int width = (int)fmax(full.width * scale, 1), height = (int)fmax(full.height * scale, 1);
    bool ok = photo_resize(&t->photo, &full, width, height, err);
    for (int y = 0; ok && y < height; y++) {
        for (int x = 0; x < width; x++) {
            const struct photo *p = &t->photo;
            const uint8_t *mask = photo_row(&full, full.channels, y * full.height / height);
            bool counts = (p->channels == 3 || photo_row(p, 3, y)[x] >= 128) &&
                          (!full.masked || mask[x * full.width / width]);
            int sum = photo_row(p, 0, y)[x] + 2 * photo_row(p, 1, y)[x] + photo_row(p, 2, y)[x];
            t->grey[y][x] = counts ? 0.25f * (float)sum : NAN;
        }
    }
    scene_return_photo(scene, view);
    struct pinhole *c = &t->camera;
    *c = scene->views[view].camera;
    c->fx *= (double)width / full.width;
    c->fy *= (double)height / full.height;
    c->cx = c->cx * width / full.width - 0.5;
    c->cy = c->cy * height / full.height - 0.5;
    return ok;
}

/* The step in the world from a camera's centre to its pixel at depth 1. */
static void ray_of(const struct pinhole *c, double x, double y, double ray[3])
{
    for (int j = 0; j < 3; j++)
        ray[j] = c->rotation[0][j] * (x - c->cx) / c->fx + c->rotation[1][j] * (y - c->cy) / c->fy +
                 c->rotation[2][j];
}

static void image_of(const struct pinhole *c, const double step[3], float out[3])
{
    double z = dot3(c->rotation[2], step);
    out[0] = (float)(c->fx * dot3(c->rotation[0], step) + c->cx * z);
    out[1] = (float)(c->fy * dot3(c->rotation[1], step) + c->cy * z);
    out[2] = (float)z;
}

/* From `other` to `camera`; returns its length. */
static double baseline(const struct pinhole *camera, const struct pinhole *other, double step[3])
{
    double from[3];
    pinhole_centre(camera, step);
    pinhole_centre(other, from);
    for (int j = 0; j < 3; j++)
        step[j] -= from[j];
    return sqrt(dot3(step, step));
}

/* Inverse depths are in units of one over `unit`. */
static void relate(struct thumbnail *partner, const struct pinhole *reference, double unit)
{
    double step[3], ray[3], corner[3];
    baseline(reference, &partner->camera, step);
    ray_of(reference, 0, 0, corner);
    for (int axis = 0; axis < 2; axis++) {
        ray_of(reference, axis == 0, axis == 1, ray);
        for (int j = 0; j < 3; j++)
            ray[j] -= corner[j];
        image_of(&partner->camera, ray, partner->turn[axis]);
    }
    image_of(&partner->camera, corner, partner->turn[2]);
    for (int j = 0; j < 3; j++)
        step[j] /= unit;
    image_of(&partner->camera, step, partner->shift);
}

/* Views that look the same way from a little aside. Returns how many, the best first. */
static size_t choose_partners(const struct sweep *s, size_t view, size_t chosen[PARTNERS])
{
    const struct pinhole *own = &s->scene->views[view].camera;
    double costs[PARTNERS], step[3];
    size_t count = 0;
    for (size_t i = 0; i < s->view_count; i++) {
        const struct pinhole *other = &s->scene->views[s->views[i]].camera;
        double apart = baseline(own, other, step) / (BEST_BASELINE * s->scene->bounds.depth);
        double cosine = dot3(own->rotation[2], other->rotation[2]);
        if (apart < 1e-3 || cosine < 0.3)
            continue;
        double cost = fabs(log(apart)) + 4 * (1 - cosine);
        size_t at = count < PARTNERS ? count++ : PARTNERS;
        for (; at > 0 && cost < costs[at - 1]; at--) {
            if (at < PARTNERS) {
                costs[at] = costs[at - 1];
                chosen[at] = chosen[at - 1];
            }
        }
        if (at < PARTNERS) {
            costs[at] = cost;
            chosen[at] = s->views[i];
        }
    }
    return count;
}

/* Leaves a mean of 0 and a length of 1, and returns the standard deviation. */
static float standardise(float patch[PATCH_PIXELS])
{
    float mean = 0, squares = 1e-3f;
    for (int i = 0; i < PATCH_PIXELS; i++)
        mean += patch[i] * (1.0f / PATCH_PIXELS);
    for (int i = 0; i < PATCH_PIXELS; i++)
        squares += (patch[i] - mean) * (patch[i] - mean);
    float scale = 1 / sqrtf(squares);
    for (int i = 0; i < PATCH_PIXELS; i++)
        patch[i] = (patch[i] - mean) * scale;
    return sqrtf(squares) / PATCH_SIDE;
}

/* The correlation with what the partner shows there; 0 or NaN if it does not show it. */
static float likeness(const struct thumbnail *t, const float patch[PATCH_PIXELS], int x, int y,
                      float inverse_depth)
{
    float h[3], seen[PATCH_PIXELS], at[2], across[2], down[2], sum = 0;
    for (int j = 0; j < 3; j++)
        h[j] = t->turn[0][j] * (float)x + t->turn[1][j] * (float)y + t->turn[2][j] +
               t->shift[j] * inverse_depth;
    for (int j = 0; j < 2; j++) {
        at[j] = h[j] / h[2];
        across[j] = (t->turn[0][j] - at[j] * t->turn[0][2]) / h[2];
        down[j] = (t->turn[1][j] - at[j] * t->turn[1][2]) / h[2];
        float reach = RADIUS * (fabsf(across[j]) + fabsf(down[j])) + 0.01f;
        int last = (j ? t->photo.height : t->photo.width) - 1;
        if (!(h[2] > 0 && at[j] > reach && at[j] + reach < (float)last))
            return 0;
    }
    for (int dy = -RADIUS, i = 0; dy <= RADIUS; dy++) {
        for (int dx = -RADIUS; dx <= RADIUS; dx++) {
            float u = at[0] + across[0] * (float)dx + down[0] * (float)dy;
            float v = at[1] + across[1] * (float)dx + down[1] * (float)dy;
            const float *top = &t->grey[(int)v][(int)u], *bottom = &t->grey[(int)v + 1][(int)u];
            u -= (float)(int)u;
            float above = top[0] + u * (top[1] - top[0]);
            float below = bottom[0] + u * (bottom[1] - bottom[0]);
            seen[i++] = above + (v - (float)(int)v) * (below - above);
        }
    }
    standardise(seen);
    for (int i = 0; i < PATCH_PIXELS; i++)
        sum += seen[i] * patch[i];
    return sum;
}

/* The inverse depth in baselines, or 0. Each step moves the patch by about a pixel. */
static float sweep_patch(const struct thumbnail *t, size_t partners, int x, int y)
{
    float patch[PATCH_PIXELS], best = LEAST_LIKENESS, found = 0;
    for (int i = 0; i < PATCH_PIXELS; i++)
        patch[i] = t->grey[y + i / PATCH_SIDE - RADIUS][x + i % PATCH_SIDE - RADIUS];
    if (!(standardise(patch) >= LEAST_CONTRAST))
        return 0;
    for (int step = 1; step <= MAX(t->photo.width, t->photo.height); step++) {
        float inverse_depth = (float)(step / t->camera.fx), first = 0, second = 0;
        for (size_t p = 1; p <= partners; p++) {
            if (p == partners && (first + 1) / 2 <= best) /* The last one cannot save it. */
                break;
            float score = likeness(&t[p], patch, x, y, inverse_depth);
            second = score > second ? MIN(first, score) : second;
            first = score > first ? score : first;
        }
        if ((first + second) / 2 > best) {
            best = (first + second) / 2;
            found = inverse_depth;
        }
    }
    return found;
}

static void sweep_view(struct thumbnail *t, size_t partners, struct finds *finds)
{
    double unit = 0, centre[3], ray[3];
    for (size_t p = 1; p <= partners; p++)
        unit += baseline(&t->camera, &t[p].camera, ray) / (double)partners;
    for (size_t p = 1; p <= partners; p++)
        relate(&t[p], &t->camera, unit);
    pinhole_centre(&t->camera, centre);
    int spacing = MAX(DIV_UP(MAX(t->photo.width, t->photo.height), GRID), 2);
    for (int y = RADIUS; y + RADIUS < t->photo.height; y += spacing) {
        for (int x = RADIUS; x + RADIUS < t->photo.width; x += spacing) {
            float inverse_depth = sweep_patch(t, partners, x, y);
            if (inverse_depth == 0)
                continue;
            struct scene_point *point = &finds->points[finds->count++];
            ray_of(&t->camera, x, y, ray);
            for (int j = 0; j < 3; j++) {
                point->position[j] = centre[j] + ray[j] * unit / inverse_depth;
                point->rgb[j] = photo_row(&t->photo, j, y)[x];
            }
        }
    }
}

static void sweep_task(void *context, size_t reference, unsigned thread)
{
    (void)thread;
    const struct sweep *s = context;
    struct error *err = &s->finds[reference].error;
    size_t views[1 + PARTNERS] = {s->views[reference * s->view_count / s->reference_count]};
    size_t partners = choose_partners(s, views[0], views + 1);
    if (partners < 2 || !loading_may_continue(s->host, err))
        return;
    struct thumbnail *t = calloc(1 + partners, sizeof *t);
    bool ok = t || error_set(err, ERR_MEMORY, "no memory to match photographs");
    for (size_t i = 0; ok && i <= partners; i++)
        ok = make_thumbnail(&t[i], s->scene, views[i], err);
    if (ok) {
        err->code = ERR_NONE; /* A damaged photograph leaves one, and is lent all the same. */
        sweep_view(t, partners, &s->finds[reference]);
    }
    for (size_t i = 0; t && i <= partners; i++)
        photo_free(&t[i].photo);
    free(t);
}

bool stereo_add_points(const struct scene *scene, const struct job_host *host, unsigned threads,
                       struct capture *capture, struct error *err)
{
    struct team *team = NULL;
    struct sweep s = {scene, host, calloc(scene->view_count, sizeof *s.views),
                      .finds = calloc(MAX_REFERENCES, sizeof *s.finds)};
    bool ok = s.views && s.finds ? team_open(threads, &team, err)
                                 : error_set(err, ERR_MEMORY, "no memory to match photographs");
    for (size_t i = 0; ok && i < scene->view_count; i++)
        if (!scene->views[i].is_held_out)
            s.views[s.view_count++] = i;
    s.reference_count = MIN(s.view_count, MAX_REFERENCES);
    if (ok)
        team_run(team, s.reference_count, sweep_task, &s);
    for (const struct finds *f = s.finds; ok && f < s.finds + s.reference_count; f++) {
        ok = !f->error.code || error_set(err, f->error.code, "%s", f->error.text);
        for (size_t i = 0; ok && i < f->count; i++)
            ok = capture_add_point(capture, &f->points[i], err);
    }
    team_close(team);
    free(s.views);
    free(s.finds);
    return ok;
}
