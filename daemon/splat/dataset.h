/* A scene made ready to train: its views split, and its world centred and scaled, so that float32
 * is enough and no recipe depends on the user's units.
 * Ownership: it owns the scene. Threads: read-only once open. */
#pragma once

#include "splat/kernels/layout.h"
#include "splat/options.h"
#include "splat/scene/survey.h"

#define CLASSIC_DILATION 0.3f /* Pixels squared; every viewer adds it. */
#define VIEWER_MIN_TRANSMITTANCE 1e-4f
#define VIEWER_NEAR 0.2 /* What they clip, in the user's units. */

struct dataset {
    struct scene scene;
    uint32_t *train, *held_out; /* Indices of views. */
    size_t train_count, held_out_count;
    double origin[3], scale; /* ours = (user's - origin) * scale */
    double export_offset[3]; /* Exported = user's - this. Zeros unless float32 is too coarse. */
    float extent;            /* The papers' E: 1.1 times the cameras' radius. */
    float depth;             /* From a camera to what it sees, typically. */
    float near;
    double pixels; /* Of a training photograph, on average. */
    bool antialias;
};

/* Which pixels of a photograph a step sees; see `struct target`. */
struct sampling {
    int stride, box, left, top;
};

#define EVERY_PIXEL ((struct sampling){.stride = 1, .box = 1})

/* Quick: it decodes nothing and logs nothing. */
MUST_CHECK bool dataset_survey(const struct job_host *host, struct survey *survey,
                               struct error *err);

MUST_CHECK bool dataset_open(struct dataset *d, const struct job_host *host, struct error *err);
void dataset_close(struct dataset *d); /* Also accepts a half-open or zeroed one. */

void dataset_position(const struct dataset *d, const double users[3], float ours[3]);
struct camera dataset_camera(const struct dataset *d, size_t view, struct sampling sampling);

/* It has no pixels until photo_store_fetch gives it some. */
struct target dataset_target(const struct dataset *d, size_t view, struct sampling sampling,
                             const float background[3]);

/* Pixel x, pixel y and depth of a point. False if it is out of view. */
static inline bool camera_sees(const struct camera *c, const float position[3], float seen[3])
{
    for (int i = 0; i < 3; i++)
        seen[i] = c->rotation[i][0] * position[0] + c->rotation[i][1] * position[1] +
                  c->rotation[i][2] * position[2] + c->translation[i];
    if (!(seen[2] > c->near))
        return false;
    seen[0] = seen[0] / seen[2] * c->fx + c->cx;
    seen[1] = seen[1] / seen[2] * c->fy + c->cy;
    return seen[0] >= 0 && seen[0] < (float)c->width && seen[1] >= 0 && seen[1] < (float)c->height;
}
