/* The target, the loss and the exposure. SSIM visits each whole window, with no separable blur. */
#include <math.h>

#include "splat/selftest/reference.h"

enum { RADIUS = 5, WINDOW = (2 * RADIUS + 1) * (2 * RADIUS + 1) };

#define SIGMA 1.5
#define C1 (0.01 * 0.01)
#define C2 (0.03 * 0.03)

static double photo_value(const struct target *t, int channel, int x, int y)
{
    struct exact_image shape = {NULL, t->width, t->height};
    double value = t->planes[exact_index(shape, channel, x, y)] / 255.0;
    double alpha = t->channels == 4 ? t->planes[exact_index(shape, 3, x, y)] / 255.0 : 1;
    return alpha * value + (1 - alpha) * t->background[channel];
}

void reference_target(const struct target *t, struct exact_image out)
{
    for (int row = 0; row < 3 * out.height; row++) {
        int channel = row / out.height, y = row % out.height;
        for (int x = 0; x < out.width; x++) {
            double sum = 0;
            for (int i = 0; i < t->box * t->box; i++)
                sum += photo_value(t, channel, t->left + x * t->stride + i % t->box,
                                   t->top + y * t->stride + i / t->box);
            out.values[exact_index(out, channel, x, y)] = sum / (t->box * t->box);
        }
    }
}

void reference_mask(const struct target *t, struct exact_image image)
{
    struct exact_image shape = {NULL, t->width, t->height};
    for (int row = 0; t->masked && row < 3 * image.height; row++) {
        int y = row % image.height;
        for (int x = 0; x < image.width; x++)
            if (t->planes[exact_index(shape, t->channels, t->left + x * t->stride,
                                      t->top + y * t->stride)] < 128)
                image.values[exact_index(image, row / image.height, x, y)] = 0;
    }
}

/* The part of a window that lies in the image; the rest counts as zeros. */
struct window {
    size_t indices[WINDOW], count;
    double weights[WINDOW];
};

static void place_window(struct exact_image image, const double bell[2 * RADIUS + 1], int channel,
                         int x, int y, struct window *w)
{
    w->count = 0;
    for (int v = MAX(y - RADIUS, 0); v <= MIN(y + RADIUS, image.height - 1); v++) {
        for (int u = MAX(x - RADIUS, 0); u <= MIN(x + RADIUS, image.width - 1); u++) {
            w->indices[w->count] = exact_index(image, channel, u, v);
            w->weights[w->count++] = bell[u - x + RADIUS] * bell[v - y + RADIUS];
        }
    }
}

/* Also adds `factor` times its gradient, unless `gradient` is NULL. */
static double window_ssim(const struct window *w, const double *image, const double *target,
                          double factor, double *gradient)
{
    double mean_a = 0, mean_b = 0, aa = 0, bb = 0, ab = 0;
    for (size_t i = 0; i < w->count; i++) {
        double a = image[w->indices[i]], b = target[w->indices[i]], weight = w->weights[i];
        mean_a += weight * a;
        mean_b += weight * b;
        aa += weight * a * a;
        bb += weight * b * b;
        ab += weight * a * b;
    }
    double means = mean_a * mean_a + mean_b * mean_b + C1;
    double variances = (aa - mean_a * mean_a) + (bb - mean_b * mean_b) + C2;
    double luminance = (2 * mean_a * mean_b + C1) / means;
    double structure = (2 * (ab - mean_a * mean_b) + C2) / variances;
    for (size_t i = 0; gradient && i < w->count; i++) {
        double a = image[w->indices[i]], b = target[w->indices[i]];
        double by_luminance = 2 * (mean_b - luminance * mean_a) / means;
        double by_structure = 2 * ((b - mean_b) - structure * (a - mean_a)) / variances;
        gradient[w->indices[i]] +=
            factor * w->weights[i] * (by_luminance * structure + luminance * by_structure);
    }
    return luminance * structure;
}

struct loss_terms reference_loss(struct exact_image image, struct exact_image target,
                                 struct exact_weights weights, struct exact_image gradient)
{
    struct loss_terms terms = {0};
    double share = 1.0 / (double)exact_values(image);
    for (size_t i = 0; i < exact_values(image); i++) {
        double error = image.values[i] - target.values[i];
        terms.absolute += share * fabs(error);
        terms.squared += share * error * error;
        if (gradient.values)
            gradient.values[i] = share * (weights.absolute * ((error > 0) - (error < 0)) +
                                          weights.squared * 2 * error);
    }

    double bell[2 * RADIUS + 1], total = 0;
    for (int i = -RADIUS; i <= RADIUS; i++)
        total += bell[i + RADIUS] = weights.narrow_window ? fmax(2 - fabs((double)i), 0)
                                                          : exp(-i * i / (2 * SIGMA * SIGMA));
    for (int i = 0; i <= 2 * RADIUS; i++)
        bell[i] /= total;
    for (int row = 0; row < 3 * image.height; row++) {
        for (int x = 0; x < image.width; x++) {
            struct window window;
            place_window(image, bell, row / image.height, x, row % image.height, &window);
            terms.ssim += share * window_ssim(&window, image.values, target.values,
                                              -weights.ssim * share, gradient.values);
        }
    }
    return terms;
}

void reference_expose(const struct exact_exposure *exposure, struct exact_image image,
                      struct exact_image exposed)
{
    size_t pixels = exact_values(image) / 3;
    for (size_t i = 0; i < 3 * pixels; i++) {
        const double *change = exposure->change[i / pixels];
        exposed.values[i] = image.values[i] + change[3];
        for (size_t k = 0; k < 3; k++)
            exposed.values[i] += change[k] * image.values[k * pixels + i % pixels];
    }
}

struct exact_exposure reference_expose_backward(const struct exact_exposure *exposure,
                                                struct exact_image image,
                                                struct exact_image gradient)
{
    struct exact_exposure by_map = {0};
    size_t pixels = exact_values(image) / 3;
    for (size_t i = 0; i < pixels; i++) {
        double by_exposed[3];
        for (size_t c = 0; c < 3; c++)
            by_exposed[c] = gradient.values[c * pixels + i];
        for (size_t c = 0; c < 3; c++) {
            by_map.change[c][3] += by_exposed[c];
            for (size_t k = 0; k < 3; k++) {
                by_map.change[c][k] += by_exposed[c] * image.values[k * pixels + i];
                gradient.values[k * pixels + i] += by_exposed[c] * exposure->change[c][k];
            }
        }
    }
    return by_map;
}
