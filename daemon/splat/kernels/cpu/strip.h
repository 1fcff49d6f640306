/* What the sweeps of the loss share. Each goes down a strip of one channel, and keeps only the last
 * few rows of every intermediate map, so that nothing but the gradient leaves the cache. */
#pragma once

#include "splat/kernels/cpu/target.h"

#include "splat/kernels/ssim.h"

enum {
    MARGIN = 16,             /* On both sides of a row, in floats. A sweep zeroes what it reads. */
    MOMENT_MAPS = 4,         /* x, y, x^2 + y^2 and x y, with x the image and y the target */
    GRADIENT_MAPS = 3,       /* SSIM's derivative by the blurred x, x^2 and x y */
    MOST_SCRATCH_ROWS = 128, /* Of any sweep. */
    ROWS_AHEAD = 4,
};

/* One task. */
struct strip {
    struct loss_args args;
    int channel, width, top, end;
    size_t row_floats;
    float *rows;               /* [MOST_SCRATCH_ROWS][row_floats] */
    float *photo_row;          /* [target.width], summed down the box */
    struct loss_terms *by_row; /* [height] sums, added in order afterwards */
};

/* With each of SSIM's windows. They take a copy, which no store can alias. */
void sweep_wide(struct strip strip) VARIANT_SYMBOL(sweep_wide);
void sweep_narrow(struct strip strip) VARIANT_SYMBOL(sweep_narrow);

FORMULA float *strip_row(const struct strip *s, int index)
{
    return s->rows + (size_t)index * s->row_floats + MARGIN;
}

FORMULA bool row_is_inside(const struct strip *s, int y)
{
    return y >= 0 && y < s->args.image.height;
}

FORMULA mask lanes_inside(const struct strip *s, int x) { return lane_indices() < s->width - x; }

FORMULA mask lanes_counted(const struct strip *s, const float *target, int x)
{
    return lanes_inside(s, x) & (real_load(target + x) > MASKED);
}

FORMULA real image_values(const struct strip *s, const float *row, int x)
{
    real value = real_load(row + x);
    return s->args.gradient.planes ? value : rounded_to_byte(value);
}

/* Image and target as SSIM sees them: zero wherever a pixel does not count. */
struct compared {
    real ours, theirs;
};

FORMULA struct compared compared_at(const struct strip *s, const float *image, const float *target,
                                    int x)
{
    mask counted = lanes_counted(s, target, x);
    return (struct compared){real_keep(counted, image_values(s, image, x)),
                             real_keep(counted, real_load(target + x))};
}

FORMULA void moments_of(struct compared c, real moments[MOMENT_MAPS])
{
    moments[0] = c.ours;
    moments[1] = c.theirs;
    moments[2] = real_fma(c.ours, c.ours, c.theirs * c.theirs);
    moments[3] = c.ours * c.theirs;
}

FORMULA void read_target_row(const struct strip *s, int y, float *to)
{
    target_row_read(&s->args.target, s->channel, y, s->width, s->photo_row, to);
}

/* A row that will be read later. A loop with much arithmetic asks for it, since a burst would
 * stall. It may lie past the end. */
struct later_row {
    const float *image;
    const uint8_t *photo;
    size_t stride;
};

FORMULA struct later_row later_row_after(const struct strip *s, int last_read)
{
    const struct target *t = &s->args.target;
    int y = MAX(last_read, 0) + ROWS_AHEAD;
    return (struct later_row){
        image_row(s->args.image, s->channel, y),
        t->planes + (size_t)s->channel * photo_plane(t) + photo_row_start(t, y), (size_t)t->stride};
}

FORMULA void later_row_prefetch(struct later_row row, int x)
{
    __builtin_prefetch(row.image + x);
    for (size_t at = 0; at < MAX_PICKED_STRIDE * LANES; at += 64)
        __builtin_prefetch(row.photo + (size_t)x * row.stride + at);
}

/* A row's gradient and errors, on their way out. */
struct finishing {
    float *gradient; /* May be NULL. */
    size_t ahead;
    float slope, per_error, per_pull;
    real absolute, squared;
};

/* The pulls are to be `pull_scale` times their values. */
FORMULA struct finishing finishing_begin(const struct strip *s, int y, float pull_scale)
{
    const struct loss_args *a = &s->args;
    float mean = 1.0f / (3.0f * (float)s->width * (float)a->image.height);
    return (struct finishing){.gradient =
                                  a->gradient.planes ? image_row(a->gradient, s->channel, y) : NULL,
                              .ahead = ROWS_AHEAD * image_padded(s->width),
                              .slope = a->absolute_weight * mean,
                              .per_error = 2.0f * a->squared_weight * mean,
                              .per_pull = 2.0f * a->ssim_weight * mean / pull_scale};
}

/* `pulls` are the blurred gradient maps, or NULL without SSIM. */
FORMULA void finishing_add(struct finishing *f, int x, mask counted, real ours, real theirs,
                           const real *pulls)
{
    real error = real_keep(counted, ours - theirs), slope = real_all(f->slope);
    f->absolute += real_abs(error);
    f->squared += error * error;
    if (!f->gradient)
        return;
    real gradient =
        real_keep(error > 0.0f, slope) - real_keep(error < 0.0f, slope) + error * f->per_error;
    if (pulls)
        gradient -= (pulls[0] + ours * pulls[1] + theirs * pulls[2]) * f->per_pull;
    __builtin_prefetch(f->gradient + x + f->ahead, 1);
    real_store(f->gradient + x, real_keep(counted, gradient));
}

FORMULA void finishing_end(const struct finishing *f, const struct strip *s, int y)
{
    s->by_row[y].absolute = real_sum(f->absolute);
    s->by_row[y].squared = real_sum(f->squared);
}
