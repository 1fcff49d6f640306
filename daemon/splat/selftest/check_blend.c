/* Judges `bin`, `blend` and `blend_backward` on the device's own records.
 *
 * Each value's tolerance is a bound, carried layer by layer, on what a correct kernel may do:
 * approximate alpha, round, skip a layer below min_alpha, and close a pixel, in both passes or in
 * the backward one, at any time once it is below that limit.
 * The cut at 1/255 is a jump, so a pixel with a layer right on it gets that layer's whole effect as
 * tolerance, and no gradient. */
#include "splat/selftest/trial.h"

#define ALPHA_RELATIVE 2.5e-4 /* alpha.h promises 2e-4 */
#define ALPHA_ABSOLUTE 2.5e-5 /* and 2e-5. */
#define DIVISION_RELATIVE 1e-4
#define TILE_PIXELS 32 /* Offsets may be rounded from a corner this far away. */

enum { H, HU, HV, HUU, HUV, HVV, ABS_H, WEIGHT, RED, SUMS = RED + 3 };

struct sum_doubts {
    double of[SUMS];
    bool must_touch;
};

struct doubts {
    const struct record *records;
    struct blend_args limits;
    struct exact_image image, gradient;
    struct sum_doubts *sums;
    double *drift; /* [layer + 1]: the relative error of the transmittance in front of it */
};

static struct exact_splat splat_of(const struct record *r)
{
    double unit = 2.0 / LEVEL_PER_LOG, ux = r->ux, uy = r->uy, vy = r->vy;
    return (struct exact_splat){
        .exists = true,
        .centre = {r->x, r->y},
        .conic = {{unit * ux * ux, unit * ux * uy}, {unit * ux * uy, unit * (uy * uy + vy * vy)}},
        .opacity = exp(((double)r->peak - LEVEL_OPAQUE) / LEVEL_PER_LOG),
        .rgb = {r->rgb[0], r->rgb[1], r->rgb[2]},
        .depth = r->depth};
}

/* How far off u or v may be. */
static double offset_doubt(const struct record *r, const struct exact_layer *layer)
{
    return 2 * FLOAT_ULP *
           (fabsf(r->ux) * (fabs(layer->d[0]) + TILE_PIXELS) +
            (fabsf(r->uy) + fabsf(r->vy)) * (fabs(layer->d[1]) + TILE_PIXELS));
}

/* The level is rounded, and u^2 + v^2 is below 1 wherever it counts. */
static double log_alpha_doubt(const struct record *r, const struct exact_layer *layer)
{
    return (2 * FLOAT_ULP + 2 * offset_doubt(r, layer)) / LEVEL_PER_LOG;
}

static double alpha_doubt(const struct record *r, const struct exact_layer *layer)
{
    return fmin(ALPHA_ABSOLUTE, ALPHA_RELATIVE * layer->alpha) +
           layer->alpha * log_alpha_doubt(r, layer);
}

static bool is_on_the_cut(const struct record *r, const struct exact_layer *layer)
{
    return fabs(layer->raw_alpha / EXACT_FAINTEST - 1) <=
           ALPHA_RELATIVE + log_alpha_doubt(r, layer);
}

static bool may_be_skipped(const struct doubts *d, const struct exact_layer *layer)
{
    return layer->raw_alpha < 1.01 * d->limits.min_alpha;
}

static bool may_be_below(double limit, double transmittance, double drift)
{
    return transmittance * (1 - drift) <= limit;
}

/* Fills d->drift. Returns the transmittance at which the pixel may first be closed, or 0. */
static double follow_drift(struct doubts *d, const struct exact_pixel *pixel, bool *on_a_cut)
{
    double closing = 0;
    d->drift[0] = 0;
    for (size_t i = 0; i < pixel->count; i++) {
        const struct exact_layer *layer = &pixel->layers[i];
        const struct record *r = &d->records[layer->splat];
        double error = alpha_doubt(r, layer) + FLOAT_ULP;
        if (is_on_the_cut(r, layer)) {
            *on_a_cut = true;
            error += layer->raw_alpha;
        } else if (may_be_skipped(d, layer)) {
            error += layer->alpha;
        }
        d->drift[i + 1] = d->drift[i] + (1 + d->drift[i]) * error / (1 - layer->alpha);
        if (may_be_below(d->limits.min_transmittance, layer->transmittance, d->drift[i]))
            closing = fmax(closing, layer->transmittance);
    }
    if (may_be_below(d->limits.min_transmittance, pixel->transmittance, d->drift[pixel->count]))
        closing = fmax(closing, pixel->transmittance);
    return closing;
}

static void add_sum_doubts(struct doubts *d, const struct exact_layer *layer, double h,
                           double h_doubt)
{
    const struct record *r = &d->records[layer->splat];
    double u = fabs(r->ux * layer->d[0] + r->uy * layer->d[1]), v = fabs(r->vy * layer->d[1]);
    double factors[] = {1, u, v, u * u, u * v, v * v, 1};
    for (int s = H; s <= ABS_H; s++)
        d->sums[layer->splat].of[s] += h_doubt * factors[s] + h * 2 * offset_doubt(r, layer);
}

/* Adds one channel's share to the doubts of the sums, and returns the doubt of its colour. */
static double bound_channel(struct doubts *d, const struct exact_screen *screen,
                            const struct exact_pixel *pixel, int c, double closing)
{
    double gradient = fabs(d->gradient.values[exact_index(d->gradient, c, pixel->x, pixel->y)]);
    double brightest = screen->background[c];
    for (size_t i = 0; i < pixel->count; i++)
        brightest = fmax(brightest, screen->splats[pixel->layers[i].splat].rgb[c]);
    /* What lies behind a layer may be found by subtraction from the whole pixel. */
    double rounding = brightest * FLOAT_ULP * (4 + 2 * sqrt((double)pixel->count));
    double behind = screen->background[c] * pixel->transmittance;
    double behind_doubt = behind * d->drift[pixel->count] + closing * brightest + rounding;
    for (size_t i = pixel->count; i-- > 0;) {
        const struct exact_layer *layer = &pixel->layers[i];
        double colour = screen->splats[layer->splat].rgb[c], clear = 1 - layer->alpha;
        double error = (d->drift[i + 1] - d->drift[i]) * clear;
        double weight = layer->alpha * layer->transmittance;
        double weight_doubt = weight * d->drift[i] + error * layer->transmittance;
        double odds = layer->alpha / clear;
        double odds_doubt = error / (clear * clear) + odds * DIVISION_RELATIVE;
        double h = colour * weight + odds * behind;
        double h_doubt = colour * weight_doubt + odds_doubt * behind + odds * behind_doubt;
        behind += colour * weight;
        behind_doubt += colour * weight_doubt;

        bool closed =
            may_be_below(fmaxf(d->limits.min_transmittance, d->limits.min_backward_transmittance),
                         layer->transmittance, d->drift[i]);
        struct sum_doubts *sums = &d->sums[layer->splat];
        add_sum_doubts(d, layer, gradient * h, gradient * (h_doubt + closed * h));
        sums->of[RED + c] += gradient * (weight_doubt + closed * weight);
        sums->of[WEIGHT] += (weight_doubt + closed * weight) / 3;
        sums->must_touch |=
            !closed && !may_be_skipped(d, layer) && weight > FLOAT_TINY && gradient > 0;
    }
    return behind_doubt;
}

static void bound_pixel(const struct exact_screen *screen, const struct exact_pixel *pixel,
                        void *context)
{
    struct doubts *d = context;
    bool on_a_cut = false;
    double closing = follow_drift(d, pixel, &on_a_cut);
    for (int c = 0; c < 3; c++) {
        size_t at = exact_index(d->image, c, pixel->x, pixel->y);
        if (on_a_cut)
            d->gradient.values[at] = 0;
        d->image.values[at] = bound_channel(d, screen, pixel, c, closing);
    }
}

/* `strict` is the bound for a kernel that takes no shortcut, and `loose` for one that takes all. */
static struct allowance allowance_of(double strict, double loose)
{
    return (struct allowance){strict + FLOAT_TINY, fmax(loose - strict, 0)};
}

static void judge_sums(struct trial *t, size_t i, const struct exact_sums *s,
                       const struct sum_doubts *strict, const struct sum_doubts *loose)
{
    static const char *const labels[SUMS] = {
        "h of record %zu",           "hu of record %zu",        "hv of record %zu",
        "huu of record %zu",         "huv of record %zu",       "hvv of record %zu",
        "abs_h of record %zu",       "weight of record %zu",    "red's sum of record %zu",
        "green's sum of record %zu", "blue's sum of record %zu"};
    const struct record *r = (const struct record *)t->records.host + i;
    const struct record_gradient *g = (const struct record_gradient *)t->record_gradients.host + i;
    double ux = r->ux, uy = r->uy, vy = r->vy;
    double got[] = {g->h,     g->hu,     g->hv,     g->huu,    g->huv,   g->hvv,
                    g->abs_h, g->weight, g->rgb[0], g->rgb[1], g->rgb[2]};
    double want[] = {s->h,
                     ux * s->hd[0] + uy * s->hd[1],
                     vy * s->hd[1],
                     ux * ux * s->hdd[0][0] + 2 * ux * uy * s->hdd[0][1] + uy * uy * s->hdd[1][1],
                     vy * (ux * s->hdd[0][1] + uy * s->hdd[1][1]),
                     vy * vy * s->hdd[1][1],
                     s->abs_h,
                     s->weight,
                     s->rgb[0],
                     s->rgb[1],
                     s->rgb[2]};
    rig_require(t->rig, LABEL("record %zu reaches an open pixel, but is not touched", i),
                g->touched || !loose->must_touch);
    for (int k = 0; k < SUMS; k++)
        if (t->blend.statistics || (k != ABS_H && k != WEIGHT))
            rig_compare_allowing(t->rig, LABEL(labels[k], i), g->touched ? got[k] : 0, want[k],
                                 allowance_of(strict->of[k], loose->of[k]));
}

/* Smooth with some noise, as a loss's is, so that a large splat's sums do not just cancel. */
static void draw_gradient(struct random *r, struct exact_image gradient)
{
    for (size_t i = 0; i < exact_values(gradient); i++) {
        size_t x = i % (size_t)gradient.width, row = i / (size_t)gradient.width;
        double value = sin(0.13 * (double)x + 0.09 * (double)row) + random_between(r, -0.7, 0.7);
        gradient.values[i] = value / (double)exact_values(gradient);
    }
}

/* Also zeroes `gradient` at the pixels on a cut. */
static struct doubts find_doubts(struct trial *t, const struct exact_screen *screen,
                                 struct exact_image gradient, const struct blend_args *limits)
{
    struct rig *rig = t->rig;
    struct doubts d = {.records = t->records.host, .limits = *limits, .gradient = gradient};
    d.image = rig_exact_image(rig, screen->width, screen->height);
    d.sums = rig_host(rig, screen->count, sizeof *d.sums);
    d.drift = rig_host(rig, screen->count + 1, sizeof *d.drift);
    if (!rig->stopped)
        rig_need_memory(rig, reference_visit_pixels(screen, bound_pixel, &d));
    return d;
}

/* A pixel that is well below min_transmittance shows none of even a glaring background. */
static void judge_closed_pixels(struct trial *t, struct exact_screen screen,
                                struct exact_image image, struct exact_image doubts)
{
    const float glare = 1000;
    struct rig *rig = t->rig;
    struct blend_args args = t->blend;
    struct exact_image lit = rig_exact_image(rig, image.width, image.height);
    for (int c = 0; c < 3; c++)
        screen.background[c] = args.background[c] += glare;
    if (rig->stopped)
        return;
    rig_need_memory(rig, reference_blend(&screen, lit));
    RIG_RUN(rig, bin, &args);
    RIG_RUN(rig, blend, &args);
    rig_download(rig, t->image);
    for (size_t i = 0; !rig->stopped && i < exact_values(image); i++)
        if (lit.values[i] - image.values[i] < 0.5 * args.min_transmittance * glare)
            rig_compare_pixel(rig, "closed pixel (%zu, %zu) of channel %zu", t->image, image, i,
                              allowance_of(0, doubts.values[i]));
}

void trial_blend(struct trial *t)
{
    struct rig *rig = t->rig;
    const struct blend_args *args = &t->blend;
    int width = t->recipe.width, height = t->recipe.height;
    size_t count = t->recipe.count;
    struct exact_splat *splats = rig_host(rig, count, sizeof *splats);
    struct exact_sums *sums = rig_host(rig, count, sizeof *sums);
    struct exact_image image = rig_exact_image(rig, width, height);
    struct exact_image gradient = rig_exact_image(rig, width, height);
    if (rig->stopped)
        return;
    for (size_t i = 0; i < count; i++)
        if (trial_is_visible(t, i))
            splats[i] = splat_of((const struct record *)t->records.host + i);
    const float *behind = args->background;
    struct exact_screen screen = {splats, count, width, height, {behind[0], behind[1], behind[2]}};
    draw_gradient(&rig->random, gradient);
    struct doubts strict = find_doubts(t, &screen, gradient, &(struct blend_args){0}),
                  loose = strict;
    if (args->min_transmittance > 0 || args->min_backward_transmittance > 0 || args->min_alpha > 0)
        loose = find_doubts(t, &screen, gradient, args);
    rig_upload_image(rig, t->image_gradient, gradient);
    rig_need_memory(rig, reference_blend(&screen, image) &&
                             reference_blend_backward(&screen, gradient, sums));
    if (args->min_transmittance >= 0.01f)
        judge_closed_pixels(t, screen, image, loose.image);

    RIG_RUN(rig, bin, args);
    RIG_RUN(rig, blend, args);
    RIG_RUN(rig, blend_backward, args);
    rig_download(rig, t->image);
    rig_download(rig, t->record_gradients);
    for (size_t i = 0; !rig->stopped && i < exact_values(image); i++)
        rig_compare_pixel(rig, "pixel (%zu, %zu) of channel %zu", t->image, image, i,
                          allowance_of(strict.image.values[i], loose.image.values[i]));
    if (rig->stopped || rig->verdict.worst > 1) /* The sums would be worse, and say less. */
        return;
    for (size_t i = 0; i < count; i++)
        if (trial_is_visible(t, i))
            judge_sums(t, i, &sums[i], &strict.sums[i], &loose.sums[i]);
}
