#include "client/ctl/demo/landmarks.h"

#include <string.h>

#include "base/random.h"

enum { TRIES_PER_CELL = 12, OTHER_WITNESSES = 2, WINDOW_REACH = 2, MARGIN = WINDOW_REACH + 1 };

#define LEAST_CORNER 220.0f /* In squared levels; plain walls stay far below it. */
#define NOISE_PX 0.35f
#define DEPTH_NOISE_PX 1.2f

/* Shi and Tomasi's measure, on the green channel. */
static float corner_strength(const uint8_t *pixel, ptrdiff_t row_bytes)
{
    float xx = 0, xy = 0, yy = 0;
    for (ptrdiff_t y = -WINDOW_REACH; y <= WINDOW_REACH; y++) {
        for (ptrdiff_t x = -WINDOW_REACH; x <= WINDOW_REACH; x++) {
            const uint8_t *green = pixel + y * row_bytes + 3 * x + 1;
            float dx = (float)(green[3] - green[-3]);
            float dy = (float)(green[row_bytes] - green[-row_bytes]);
            xx += dx * dx;
            xy += dx * dy;
            yy += dy * dy;
        }
    }
    return 0.5f * (xx + yy) - sqrtf(0.25f * (xx - yy) * (xx - yy) + xy * xy);
}

static bool has_witnesses(const struct ray_tree *tree, const struct camera *cameras, int count,
                          int view, vec point)
{
    int wanted = MIN(OTHER_WITNESSES, count / 8); /* A few views barely overlap. */
    for (int i = 0; i < count && wanted > 0; i++) {
        vec to = point - cameras[i].position;
        wanted -= i != view && camera_frames(&cameras[i], point) &&
                  !ray_is_blocked(tree, cameras[i].position, unit(to), norm(to) - 0.003f);
    }
    return wanted == 0;
}

struct corner {
    int x, y;
    float strength;
};

static int random_in_cell(struct random *r, int cell, int side)
{
    return MARGIN + (int)((cell + random_unit(r)) / LANDMARK_GRID * (side - 2 * MARGIN));
}

static struct corner best_corner(const struct camera *camera, const uint8_t *rgb, int cell,
                                 struct random *r)
{
    ptrdiff_t row_bytes = 3 * (ptrdiff_t)camera->width;
    struct corner best = {0};
    for (int i = 0; i < TRIES_PER_CELL; i++) {
        struct corner c;
        c.x = random_in_cell(r, cell % LANDMARK_GRID, camera->width);
        c.y = random_in_cell(r, cell / LANDMARK_GRID, camera->height);
        c.strength = corner_strength(rgb + c.y * row_bytes + 3 * (ptrdiff_t)c.x, row_bytes);
        if (c.strength > best.strength)
            best = c;
    }
    return best;
}

void landmarks_find(const struct ray_tree *tree, const struct camera *cameras, int camera_count,
                    int view, const uint8_t *rgb, struct landmarks *found)
{
    const struct camera *camera = &cameras[view];
    struct random r = random_at(4, view, 0);
    found->count = 0;
    if (MIN(camera->width, camera->height) <= 2 * MARGIN)
        return;
    for (int cell = 0; cell < MAX_LANDMARKS; cell++) {
        struct corner c = best_corner(camera, rgb, cell, &r);
        if (c.strength < LEAST_CORNER)
            continue;
        vec ray = camera_ray(camera, (float)c.x + 0.5f, (float)c.y + 0.5f);
        struct hit hit = ray_trace(tree, camera->position, ray);
        if (!hit.patch || !has_witnesses(tree, cameras, camera_count, view, hit.spot.position))
            continue;
        vec error_px = ray * (DEPTH_NOISE_PX * (float)random_normal(&r));
        for (int axis = 0; axis < 3; axis++)
            error_px[axis] += NOISE_PX * (float)random_normal(&r);
        found->positions[found->count] =
            hit.spot.position + error_px * (hit.distance / camera->focal_px);
        memcpy(found->colours[found->count++], rgb + 3 * ((size_t)c.y * camera->width + c.x), 3);
    }
}
