/* A model to look at, with its scene if it has one: on the devices that train it, or on one that
 * it was loaded onto. Cameras are in the scene's coordinates, wherever the model's file stands.
 * Threads: one at a time. */
#pragma once

#include "splat/frame.h"
#include "splat/placement.h"
#include "splat/scores.h"
#include "splat/view/easel.h"
#include "splat/view/orbit.h"

struct subject {
    struct figure figure;
    struct placement placement; /* The figure's coordinates are these, times `scale`. */
    double scale;
    double near; /* In the scene's units. */
    bool antialias;
    float background[3];

    const struct dataset *dataset; /* NULL if there is none; `orbit` is then set. */
    struct orbit orbit;
    struct error no_dataset; /* Why the job's scene could not be read; else ERR_NONE. */

    /* A live subject borrows instead. */
    struct dataset own_dataset;
    struct account *account;
    size_t room_bytes; /* On the device. */
};

/* Takes the background and antialiasing from the options. */
MUST_CHECK bool subject_new(struct engine *engine, const struct splat_options *options,
                            struct subject **out, struct error *err);
void subject_free(void *subject); /* Accepts NULL. */
void subject_use_dataset(struct subject *s, const struct dataset *dataset);

/* Reads the host's input. The subject borrows the host from then on. */
MUST_CHECK bool subject_load_scene(struct subject *s, const struct job_host *host,
                                   struct error *err);

/* Copies a cloud to the device. Any dataset comes first. */
MUST_CHECK bool subject_load_cloud(struct subject *s, struct device *device,
                                   const struct cloud *cloud, struct placement placed,
                                   struct error *err);

size_t subject_gaussians(const struct subject *s);

/* These four are as in `struct job_viewing`. */
MUST_CHECK bool subject_render(void *subject, const struct frame_request *request,
                               struct rgb_image *out, struct error *err);
MUST_CHECK bool subject_describe(void *subject, size_t orbit, cJSON **out, struct error *err);
MUST_CHECK bool subject_photograph(void *subject, size_t view, struct rgb_image *out,
                                   struct error *err);
MUST_CHECK bool subject_write_scene(void *subject, const char *folder, struct error *err);

/* Scores one of the dataset's views, as 8 bits. With a stride above 1 it looks at one pixel in
 * each such square, which estimates the PSNR and leaves SSIM out. `render` may be NULL. */
MUST_CHECK bool subject_score(const struct subject *s, size_t view, int stride, struct scores *out,
                              struct rgb_image *render, struct error *err);
