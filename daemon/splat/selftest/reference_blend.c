/* Blending with no tiles: each pixel goes through every splat of its row, in order of depth. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "splat/selftest/reference.h"

#define FAINTEST_LAYER (0.9 * EXACT_FAINTEST)

double reference_alpha(const struct exact_splat *s, int x, int y)
{
    double dx = x + 0.5 - s->centre[0], dy = y + 0.5 - s->centre[1];
    double distance2 =
        s->conic[0][0] * dx * dx + 2 * s->conic[0][1] * dx * dy + s->conic[1][1] * dy * dy;
    return s->opacity * exp(-distance2 / 2);
}

double reference_reach(const struct exact_splat *s, int axis, double faintest)
{
    if (!s->exists || s->opacity < faintest)
        return -1;
    double determinant = s->conic[0][0] * s->conic[1][1] - s->conic[0][1] * s->conic[1][0];
    return sqrt(2 * log(s->opacity / faintest) * s->conic[!axis][!axis] / determinant);
}

struct entry {
    size_t splat;
    double depth, centre[2], reach[2];
};

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->depth != b->depth)
        return a->depth < b->depth ? -1 : 1;
    return (a->splat > b->splat) - (a->splat < b->splat);
}

static size_t list_by_depth(const struct exact_screen *screen, struct entry *entries)
{
    size_t count = 0;
    for (size_t i = 0; i < screen->count; i++) {
        const struct exact_splat *s = &screen->splats[i];
        if (s->exists)
            entries[count++] = (struct entry){
                i,
                s->depth,
                {s->centre[0], s->centre[1]},
                {reference_reach(s, 0, FAINTEST_LAYER), reference_reach(s, 1, FAINTEST_LAYER)}};
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    return count;
}

static struct exact_pixel stack_layers(const struct exact_screen *screen, const struct entry *row,
                                       size_t count, int x, int y, struct exact_layer *layers)
{
    struct exact_pixel pixel = {x, y, layers, 0, 1};
    for (const struct entry *e = row; e < row + count; e++) {
        double dx = x + 0.5 - e->centre[0], dy = y + 0.5 - e->centre[1];
        double raw = fabs(dx) <= e->reach[0] ? reference_alpha(&screen->splats[e->splat], x, y) : 0;
        if (raw < FAINTEST_LAYER)
            continue;
        double alpha = raw < EXACT_FAINTEST ? 0 : fmin(raw, EXACT_DENSEST);
        layers[pixel.count++] =
            (struct exact_layer){e->splat, {dx, dy}, raw, alpha, pixel.transmittance};
        pixel.transmittance *= 1 - alpha;
    }
    return pixel;
}

bool reference_visit_pixels(const struct exact_screen *screen, pixel_visitor *visit, void *context)
{
    struct entry *all = calloc(screen->count + 1, sizeof *all);
    struct entry *row = calloc(screen->count + 1, sizeof *row);
    struct exact_layer *layers = calloc(screen->count + 1, sizeof *layers);
    bool ok = all && row && layers;
    size_t count = ok ? list_by_depth(screen, all) : 0;
    for (int y = 0; ok && y < screen->height; y++) {
        size_t in_row = 0;
        for (size_t i = 0; i < count; i++)
            if (fabs(y + 0.5 - all[i].centre[1]) <= all[i].reach[1])
                row[in_row++] = all[i];
        for (int x = 0; x < screen->width; x++) {
            struct exact_pixel pixel = stack_layers(screen, row, in_row, x, y, layers);
            visit(screen, &pixel, context);
        }
    }
    free(all);
    free(row);
    free(layers);
    return ok;
}

static void blend_pixel(const struct exact_screen *screen, const struct exact_pixel *pixel,
                        void *context)
{
    const struct exact_image *image = context;
    for (int c = 0; c < 3; c++) {
        double colour = screen->background[c];
        for (size_t i = pixel->count; i-- > 0;) {
            const struct exact_layer *layer = &pixel->layers[i];
            colour += layer->alpha * (screen->splats[layer->splat].rgb[c] - colour);
        }
        image->values[exact_index(*image, c, pixel->x, pixel->y)] = colour;
    }
}

bool reference_blend(const struct exact_screen *screen, struct exact_image image)
{
    return reference_visit_pixels(screen, blend_pixel, &image);
}

struct backward {
    struct exact_image gradient;
    struct exact_sums *sums;
};

/* As in the papers, the clamp of alpha lets the gradient through. */
static void blend_pixel_backward(const struct exact_screen *screen, const struct exact_pixel *pixel,
                                 void *context)
{
    const struct backward *b = context;
    double behind[3]; /* What the pixel would show with nothing in front. */
    memcpy(behind, screen->background, sizeof behind);
    for (size_t i = pixel->count; i-- > 0;) {
        const struct exact_layer *layer = &pixel->layers[i];
        struct exact_sums *sums = &b->sums[layer->splat];
        double weight = layer->alpha * layer->transmittance, h = 0;
        for (int c = 0; c < 3; c++) {
            double gradient = b->gradient.values[exact_index(b->gradient, c, pixel->x, pixel->y)];
            double contrast = screen->splats[layer->splat].rgb[c] - behind[c];
            h += gradient * weight * contrast;
            sums->rgb[c] += gradient * weight;
            behind[c] += layer->alpha * contrast;
        }
        sums->h += h;
        sums->abs_h += fabs(h);
        sums->weight += weight;
        for (int j = 0; j < 2; j++) {
            sums->hd[j] += h * layer->d[j];
            for (int k = 0; k < 2; k++)
                sums->hdd[j][k] += h * (layer->d[j] * layer->d[k]);
        }
    }
}

bool reference_blend_backward(const struct exact_screen *screen, struct exact_image gradient,
                              struct exact_sums *sums)
{
    memset(sums, 0, screen->count * sizeof *sums);
    return reference_visit_pixels(screen, blend_pixel_backward, &(struct backward){gradient, sums});
}
