/* A training step in double precision, written for reading and not for speed. It shares no formula
 * with the kernels, which it judges; finite differences judge it in turn.
 * Ownership: every pointer is the caller's, and on the host. Threads: any.
 * A function that returns bool fails only for want of memory. */
#pragma once

#include "splat/kernels/kernels.h"

#define EXACT_FAINTEST (1.0 / 255) /* A smaller alpha counts as zero. */
#define EXACT_DENSEST 0.99
#define EXACT_EPSILON 1e-15 /* Adam's */

/* Parameters, their gradient, or one of Adam's moments. */
struct exact_gaussian {
    double fields[GEOMETRY_FIELDS + MAX_COLOUR_FIELDS];
};

enum { EXACT_COLOUR = GEOMETRY_FIELDS, EXACT_FIELDS = GEOMETRY_FIELDS + MAX_COLOUR_FIELDS };

/* A Gaussian on the screen. At d = pixel - centre, alpha = opacity exp(-d^T conic d / 2). */
struct exact_splat {
    bool exists; /* It is finite, and beyond the near plane. */
    double centre[2], conic[2][2], opacity, rgb[3], depth;
};

/* Sums over a splat's pixels, with h the loss's gradient with respect to log alpha. */
struct exact_sums {
    double h, hd[2], hdd[2][2], rgb[3];
    double abs_h, weight;
};

struct exact_image {
    double *values; /* [3][height][width] */
    int width, height;
};

static inline size_t exact_values(struct exact_image image)
{
    return 3 * (size_t)image.width * (size_t)image.height;
}

static inline size_t exact_index(struct exact_image image, int channel, int x, int y)
{
    return ((size_t)channel * (size_t)image.height + (size_t)y) * (size_t)image.width + (size_t)x;
}

struct exact_splat reference_project(const struct exact_gaussian *gaussian,
                                     const struct camera *camera, int sh_degree);
struct exact_gaussian reference_project_backward(const struct exact_gaussian *gaussian,
                                                 const struct camera *camera, int sh_degree,
                                                 const struct exact_sums *sums);

/* Takes a vector from the world's axes to the Gaussian's own, or back. */
void reference_turn(const struct exact_gaussian *gaussian, bool to_own, double vector[3]);

/* The world's covariance to the given power, times `vector`. */
void reference_apply_covariance(const struct exact_gaussian *gaussian, double power,
                                const double vector[3], double out[3]);

/* Before it is cut and clamped. */
double reference_alpha(const struct exact_splat *splat, int x, int y);

/* Half the side of the box within which alpha is at least `faintest`; -1 if there is none. */
double reference_reach(const struct exact_splat *splat, int axis, double faintest);

/* One splat on one pixel. */
struct exact_layer {
    size_t splat;
    double d[2];
    double raw_alpha, alpha; /* Before and after it is cut and clamped. */
    double transmittance;    /* In front of it. */
};

/* Layers run from front to back, and include those just too faint to count. */
struct exact_pixel {
    int x, y;
    const struct exact_layer *layers;
    size_t count;
    double transmittance; /* Behind them all. */
};

struct exact_screen {
    const struct exact_splat *splats;
    size_t count;
    int width, height;
    double background[3];
};

typedef void pixel_visitor(const struct exact_screen *screen, const struct exact_pixel *pixel,
                           void *context);

MUST_CHECK bool reference_visit_pixels(const struct exact_screen *screen, pixel_visitor *visit,
                                       void *context);

/* No pixel is ever closed. */
MUST_CHECK bool reference_blend(const struct exact_screen *screen, struct exact_image image);
MUST_CHECK bool reference_blend_backward(const struct exact_screen *screen,
                                         struct exact_image gradient, struct exact_sums *sums);

struct exact_weights {
    double absolute, squared, ssim;
    bool narrow_window;
};

void reference_target(const struct target *target, struct exact_image out);
void reference_mask(const struct target *target,
                    struct exact_image image); /* Zeroes what it hides. */

/* Also fills `gradient`, unless it has no values. */
struct loss_terms reference_loss(struct exact_image image, struct exact_image target,
                                 struct exact_weights weights, struct exact_image gradient);

/* What is added to the identity, or its gradient. */
struct exact_exposure {
    double change[3][4];
};

void reference_expose(const struct exact_exposure *exposure, struct exact_image image,
                      struct exact_image exposed);

/* Turns the exposed image's gradient into the image's, and returns the map's. */
struct exact_exposure reference_expose_backward(const struct exact_exposure *exposure,
                                                struct exact_image image,
                                                struct exact_image gradient);

struct exact_moments {
    double mean, variance;
};

/* Returns what to subtract, before the learning rate. `number` counts from 1. */
double reference_adam(struct exact_moments *moments, double gradient, double beta1, double beta2,
                      double number);

struct exact_learner {
    struct exact_gaussian value, mean, variance;
    double updates;
    bool lean_harmonics;
};

struct exact_gaussian reference_penalty_gradient(const struct exact_gaussian *gaussian,
                                                 const struct optimiser *optimiser);

/* Adam and the penalties, without the noise. */
void reference_update(struct exact_learner *learner, const struct exact_gaussian *gradient,
                      const struct optimiser *optimiser, int sh_degree);

/* From parameters to the loss and its gradient. */
struct exact_step {
    const struct exact_gaussian *gaussians;
    size_t count;
    struct camera camera;
    int sh_degree;
    struct target target; /* Its background is the render's too. */
    struct exact_weights weights;
    struct exact_exposure exposure;
};

struct exact_outcome {
    struct exact_gaussian *gradients; /* [count]; the caller's, or NULL to stop at the loss. */
    struct exact_exposure exposure_gradient;
    struct loss_terms terms;
    double loss;
};

MUST_CHECK bool reference_step(const struct exact_step *step, struct exact_outcome *outcome);
