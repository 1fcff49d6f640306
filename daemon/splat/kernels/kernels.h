/* The stages of a step and the primitives of a strategy, as one table for each target.
 *
 *     project -> records -> bin, blend -> image -> loss -> image gradient
 *             -> blend_backward -> record gradients -> update
 *
 * Threads: each entry runs inside an op, on its stream. Every pointer in the arguments is a device
 * pointer. Results do not depend on the number of threads. */
#pragma once

#include "runtime/device.h"
#include "runtime/memory.h"
#include "splat/kernels/layout.h"

/* A target's working memory. It grows on demand, and carries one view from bin to
 * blend_backward. */
struct workspace;

struct project_args {
    struct model_arrays model;
    struct camera camera;
    int sh_degree; /* In use; the model may hold more. */
    struct screen screen;
    float min_alpha; /* As in blend_args: a box need not hold what blend may skip. */
    /* For viewers; `update` knows neither. With `shows_depth`, a colour is (1 / depth, 1, 0). */
    float log_scale_shift;
    bool shows_depth;
    /* Optional: the workspace that surveys or bins these records next, to get their boxes. */
    struct workspace *binning;
};

struct blend_args {
    struct workspace *workspace;
    struct screen screen;
    struct image image;
    struct image gradient; /* blend_backward only */
    float background[3];
    float min_transmittance;          /* Pixels below it may be closed; see colour_behind. */
    float min_backward_transmittance; /* What lies behind less of it may get no gradient. */
    float min_alpha; /* A record's fringe may be skipped where it is fainter than this. */
    bool statistics; /* Also sum abs_h and weight. */
    /* Only `update` reads the record gradients, so they may stay in the workspace. */
    bool update_follows;
    /* With zero, bin is always complete. A training step may number its view, from 1: a GPU then
     * sizes the lists from earlier steps, without waiting, and skips the step if they overflow. */
    uint32_t view_number;
    uint32_t generation; /* The model's; a GPU waits for the count once after each change. */
};

/* Means over pixels and channels. */
struct loss_terms {
    double absolute, squared, ssim;
};

/* SSIM's wide window is that of the 3DGS papers: 11 taps, sigma 1.5. The narrow one has the taps
 * 1, 2, 1. Both see zeros beyond the image. */
enum { SSIM_WIDE_RADIUS = 5, SSIM_NARROW_RADIUS = 1 };

/* loss = absolute_weight |d| + squared_weight d^2 + ssim_weight (1 - SSIM) */
struct loss_args {
    struct workspace *workspace;
    struct image image;
    struct image gradient; /* With no planes, scores the image as it is once rounded to 8 bits. */
    struct target target;
    float absolute_weight, squared_weight, ssim_weight;
    bool narrow_window;
    /* Rows that a kernel may leave out of the gradient and the terms. */
    int halo_above, halo_below;
    struct loss_terms *terms; /* SSIM is 1 if its weight is 0. */
};

enum update_form {
    UPDATE_FUSED, /* Gradients go straight into Adam. */
    UPDATE_STORE, /* Writes the gradients, zero for unseen Gaussians, and leaves the model. */
    UPDATE_APPLY, /* Runs Adam on stored gradients. */
};

struct learning_rates {
    float position;
    /* Unless it is zero, a position has its moments and its steps along the Gaussian's own axes,
     * and each axis adds this share of its scale to the rate. */
    float position_per_scale;
    float log_scale, rotation, opacity_logit, colour, sh_rest;
};

struct optimiser {
    struct learning_rates rates;
    float beta1, beta2;
    float settling; /* Rates are divided by (longest axis * settling)^2, where that is above 1. */
    /* Zero: only Gaussians with a gradient move, each with a bias correction of its own.
     * Otherwise all move, and this is the step's number, from 1. */
    int64_t dense_step;
    float opacity_penalty, scale_penalty; /* Loss for each unit of opacity and of scale. */
    float noise;                          /* Shakes faint Gaussians, by their covariance. */
    uint32_t noise_seed;
};

struct update_args {
    struct project_args view;
    enum update_form form;
    struct optimiser optimiser;
    bool statistics;
    float *geometry_gradient, *colour_gradient; /* Laid out as the model; unless fused. */
    /* The view's. It may be NULL with neither a view_number nor `update_follows`. */
    struct workspace *workspace;
};

/* A 3x4 colour map for one photograph, with Adam's state. All zeros is the identity. */
struct exposure {
    float change[3][4], mean[3][4], variance[3][4];
    float updates;
};

struct exposure_args {
    struct workspace *workspace;
    struct exposure *exposure;
    struct image image, exposed;
    struct image gradient; /* Of `exposed` before expose_backward, and of `image` after. */
    float rate;
};

#define SOURCE_FRESH 0x80000000u /* Marks a Gaussian whose optimiser state starts anew. */

struct gather_args {
    float *to;
    const float *from;
    const uint32_t *sources; /* [count] */
    size_t count;
    int fields;
    bool zero_fresh;
};

struct geometry_edit {
    uint32_t gaussian;
    float geometry[GEOMETRY_FIELDS];
};

struct edit_args {
    float *geometry;
    const struct geometry_edit *edits; /* [count], each of another Gaussian */
    size_t count;
};

struct clamp_args {
    float *array;
    size_t count;
    int fields, field;
    float low, high;
};

/* Sharding cuts an image into bands of rows, and gives each device a span of them. */
enum { MAX_BANDS = 512, MAX_SPANS = MAX_DEVICES, TALLY_CELL_WIDTH = 4 };

/* What changes at a band's first row. The sums wrap. */
struct band_tally {
    uint32_t starts, ends; /* Records that begin in this band, and that ended in the one before. */
    uint32_t cells;        /* The change in the width of the records' boxes, in cells. */
};

struct survey_args {
    struct workspace *workspace;
    struct screen screen;
    unsigned bands, band_shift; /* A band has 1 << band_shift rows. */
    struct band_tally *tallies; /* [bands + 1] */
};

struct row_span {
    int top, end;   /* Rows; never empty. `top` is a band's first. */
    uint32_t count; /* The visible records that meet it. */
    union {
        struct record *records;                  /* [count], for deal to fill */
        const struct record_gradient *gradients; /* [count], for collect to read */
    };
};

/* Deal gives each visible record to every span that it meets, cut to it and with its top as row 0.
 * The device's own span gets them where they are, and the others get copies. After blend_backward,
 * collect adds the copies' gradients to the screen's. Both follow a survey in the same workspace.
 */
struct deal_args {
    struct survey_args surveyed;
    /* The surveyed screen's blocks, and then the records that arrive. Deal sets its visibility. */
    struct screen blended;
    int own_top, own_end; /* May be empty. */
    unsigned span_count;
    struct row_span spans[MAX_SPANS]; /* The others, from the top down. */
};

struct accumulate_args {
    float *to;
    const float *from;
    size_t count; /* A multiple of BLOCK_GAUSSIANS. */
};

/* Sums over a workspace's training steps, from which a benchmark derives each stage's floor. */
struct work_done {
    uint64_t gaussians, visible, touched;                /* Touched ones have a gradient. */
    uint64_t visible_coefficients, touched_coefficients; /* Of the harmonics in use. */
    uint64_t pairs, drawn_pairs;
    uint64_t pixels, fragments; /* A fragment is a pair on a pixel of a cell that it meets. */
    uint64_t replayed_pairs, replayed_fragments;        /* By the backward pass. */
    uint64_t weighed, weighed_pairs, weighed_fragments; /* Touched or replayed with statistics. */
    uint64_t lean_coefficients;                         /* Touched ones that have no moments. */
    uint64_t wide_pixels; /* Those whose loss had SSIM's wide window. */
};

/* Each stage has the type op_function, and takes the struct named beside it. */
typedef bool kernel(struct stream *stream, const void *args, struct error *err);

struct kernels {
    const char *name;
    /* A screen may have both in the same memory; its records then last until blend_backward. */
    bool gradients_replace_records;
    bool (*workspace_open)(struct account *account, struct workspace **out, struct error *err);
    void (*workspace_close)(struct workspace *workspace, struct stream *stream); /* Accepts NULL. */

    /* Optional; once the workspace's ops have ended. A skipped step changes no model, exposure or
     * loss terms, and stores gradients of zero. UPDATE_APPLY is never skipped, since a replica or a
     * regulariser may have added to those. */
    size_t (*skipped_steps)(struct workspace *workspace);
    struct work_done (*work_done)(const struct workspace *workspace); /* Optional, likewise. */

    kernel *project;                      /* project_args */
    kernel *bin, *blend, *blend_backward; /* blend_args */
    kernel *loss;                         /* loss_args */
    kernel *update;                       /* update_args */
    kernel *expose, *expose_backward;     /* exposure_args; the second also runs Adam */
    kernel *gather;                       /* gather_args */
    kernel *edit;                         /* edit_args */
    kernel *clamp;                        /* clamp_args */
    kernel *survey;                       /* survey_args */
    kernel *deal, *collect;               /* deal_args */
    kernel *accumulate;                   /* accumulate_args */
};

enum { MAX_CPU_VARIANTS = 3 };

/* The variants that this processor can run, fastest first. Returns how many. */
size_t kernels_cpu_variants(const struct kernels *variants[MAX_CPU_VARIANTS]);

/* The fastest for the device, or the CPU variant that GTRAIN_KERNELS names. */
MUST_CHECK bool kernels_choose(const struct device *device, const struct kernels **out,
                               struct error *err);
