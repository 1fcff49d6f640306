/* Draws one picture of a model that lies on one or more devices. It has a scope and accounts of its
 * own, so a picture that does not fit fails alone, and it holds no memory once it is closed.
 * Ownership: it borrows the figure. Threads: one at a time; nothing may write the model meanwhile.
 */
#pragma once

#include "runtime/engine.h"
#include "splat/kernels/kernels.h"

struct figure_part {
    struct device *device;
    struct model_arrays model; /* Geometry and colour, in that device's memory. */
};

struct figure {
    struct engine *engine;
    struct figure_part parts[MAX_DEVICES]; /* The first one's device blends. */
    size_t part_count;
};

struct painting {
    struct camera camera;
    float background[3];
    float log_scale_shift;
    bool shows_depth; /* As in project_args. */
};

struct easel {
    const struct figure *figure;
    struct scope *scope;
    struct variable *variable; /* Every op writes it, so they run in order. */
    struct account *accounts[MAX_DEVICES];
    const struct kernels *kernels;
    struct workspace *workspace;
    struct image image;
    float *host_planes;
};

/* Close it after a failure too. */
MUST_CHECK bool easel_paint(struct easel *easel, const struct figure *figure,
                            const struct painting *painting, struct error *err);

/* The picture where the host can read it, until the easel closes. */
MUST_CHECK bool easel_read(struct easel *easel, struct image *out, struct error *err);

/* Compares the picture with a target in host memory. */
MUST_CHECK bool easel_score(struct easel *easel, const struct target *target, bool with_ssim,
                            struct loss_terms *terms, struct error *err);

void easel_close(struct easel *easel);

/* Copies host memory into a new block of the account, and waits. */
MUST_CHECK bool upload_alone(struct engine *engine, struct device *device, struct account *account,
                             const void *host, size_t bytes, void **out, struct error *err);
