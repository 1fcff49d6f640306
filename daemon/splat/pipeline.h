/* Pushes the ops that render a view, score it, or train on it, on one device that has the whole
 * model. It owns the buffers between them.
 * Ownership: it borrows the site. Threads: the job's runner. */
#pragma once

#include "splat/operators.h"

struct pipeline {
    const struct site *site;
    struct workspace *workspace;
    struct buffer records, record_gradients, visible, image, exposed, image_gradient, terms;
    struct buffer regularised; /* Gradients for a regulariser; the update's op reserves it. */
    struct variable *screen_variable, *image_variable;
};

struct shot {
    struct camera camera;
    struct target target;            /* Its background is the render's too. */
    struct variable *photo_variable; /* Stands for the target's pixels, if an op writes them. */
    int sh_degree;
    float min_transmittance, min_alpha; /* As in blend_args. */
};

/* Where a step leaves its gradients and what it adds to the statistics, laid out as the model. */
struct stored_gradients {
    float *geometry, *colour, *statistics;
    struct variable *variable;
};

struct lesson {
    float absolute_weight, squared_weight, ssim_weight;
    bool narrow_window;               /* As in loss_args. */
    float min_backward_transmittance; /* As in blend_args. */
    struct optimiser optimiser;
    bool statistics;
    struct exposure *exposure; /* On the device; NULL for none. */
    float exposure_rate;
    uint32_t view_number;           /* As in blend_args. */
    struct stored_gradients stored; /* If it has a variable, the step leaves the model as it is. */
    struct occasion occasion;
};

#define SCORING ((struct lesson){.ssim_weight = 1})

/* One device's work in a step. */
struct task {
    struct shot shot;
    struct lesson lesson;
};

MUST_CHECK bool pipeline_open(struct pipeline *p, const struct site *site, struct error *err);

/* With no op running. Also accepts a half-open or zeroed pipeline. */
void pipeline_close(struct pipeline *p);

/* Frees a large model's records, which leaves a rebuild most of the room that it needs. */
MUST_CHECK bool pipeline_release(struct pipeline *p, struct error *err);

/* The buffer for the records' gradients, which may be that of the records. */
static inline struct buffer *pipeline_gradients(struct pipeline *p)
{
    return p->site->kernels->gradients_replace_records ? &p->records : &p->record_gradients;
}

/* For a sharded step, which fills in the images and the screens itself. */
struct blend_args pipeline_blend_args(const struct pipeline *p, const struct shot *shot,
                                      const struct lesson *lesson);
struct loss_args pipeline_loss_args(const struct pipeline *p, const struct shot *shot,
                                    const struct lesson *lesson);
struct update_args pipeline_update_args(const struct pipeline *p, const struct lesson *lesson);

/* Inside an op: the update kernel, with the job's regularisers. */
MUST_CHECK bool pipeline_run_update(struct pipeline *p, struct stream *stream,
                                    const struct update_args *update,
                                    const struct occasion *occasion, struct error *err);

MUST_CHECK bool pipeline_train(struct pipeline *p, const struct model *model,
                               const struct shot *shot, const struct lesson *lesson,
                               struct error *err);

/* Waits for the steps in flight. See `skipped_steps` in the kernels' table. */
MUST_CHECK bool pipeline_count_skipped(struct pipeline *p, size_t *steps, struct error *err);

/* Renders a view and waits for its scores. */
MUST_CHECK bool pipeline_score(struct pipeline *p, const struct model *model,
                               const struct shot *shot, struct loss_terms *terms,
                               struct error *err);

/* The last render, in 8 bits. The caller frees out->planes, also after a failure. */
MUST_CHECK bool pipeline_fetch_image(struct pipeline *p, int width, int height, struct photo *out,
                                     struct error *err);
