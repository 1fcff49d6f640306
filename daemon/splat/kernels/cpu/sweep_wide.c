/* The loss with SSIM's 11x11 window. A blur goes down first, for a batch of rows that share their
 * loads, and then across. */
#include "splat/kernels/cpu/strip.h"

enum {
    RADIUS = SSIM_WIDE_RADIUS,
    BATCH_ROWS = 4,
    RING_ROWS = BATCH_ROWS + 2 * RADIUS,
    /* The rows of scratch. A ring's maps alternate, vector by vector. */
    FIRST_MOMENT_ROW = 0,
    FIRST_GRADIENT_ROW = FIRST_MOMENT_ROW + MOMENT_MAPS * RING_ROWS,
    FIRST_TARGET_ROW = FIRST_GRADIENT_ROW + GRADIENT_MAPS * RING_ROWS,
    FIRST_BLURRED_ROW = FIRST_TARGET_ROW + RING_ROWS,
    SCRATCH_ROWS = FIRST_BLURRED_ROW + MOMENT_MAPS * BATCH_ROWS,
};

_Static_assert((int)SCRATCH_ROWS <= (int)MOST_SCRATCH_ROWS, "the sweep fits in a strip's scratch");

FORMULA size_t ring_place(int y) { return (unsigned)(y + 2 * RING_ROWS) % RING_ROWS; }

/* [x / LANES][maps]. Each row starts a cache line later in its set than the last. */
FORMULA real *ring_row(const struct strip *s, int first_row, size_t maps, int y)
{
    size_t floats = maps * (s->row_floats - 3 * (size_t)MARGIN) + MARGIN;
    return (real *)(strip_row(s, first_row) + ring_place(y) * floats);
}

FORMULA float *target_row(const struct strip *s, int y)
{
    return strip_row(s, FIRST_TARGET_ROW + (int)ring_place(y));
}

/* A batch's row of one map, once it is blurred down. */
FORMULA float *blurred_row(const struct strip *s, int row, int map)
{
    return strip_row(s, FIRST_BLURRED_ROW + map * BATCH_ROWS + row);
}

FORMULA real blur(const real *centre)
{
    real sum = ssim_weight_at(RADIUS, 0) * centre[0];
#pragma GCC unroll 5
    for (int i = RADIUS; i > 0; i--)
        sum = real_fma(real_all(ssim_weight_at(RADIUS, i)), centre[-i] + centre[i], sum);
    return sum;
}

FORMULA real blur_across(const struct strip *s, int row, int map, int x)
{
    const float *from = blurred_row(s, row, map) + x;
    real taps[2 * RADIUS + 1], *centre = taps + RADIUS;
#if LANES == 16 /* Each unaligned load would straddle two cache lines. */
    real before = real_load(from - LANES), here = real_load(from), after = real_load(from + LANES);
#define TAPS_AT(distance)                                                                          \
    centre[-(distance)] = LANES_FROM(before, here, LANES - (distance)),                            \
    centre[distance] = LANES_FROM(here, after, distance)
    centre[0] = here, TAPS_AT(1), TAPS_AT(2), TAPS_AT(3), TAPS_AT(4), TAPS_AT(5);
#else
#pragma GCC unroll 11
    for (int i = -RADIUS; i <= RADIUS; i++)
        centre[i] = real_load(from + i);
#endif
    return blur(centre);
}

/* For the batch of rows from y. */
FORMULA void blur_down(const struct strip *s, int first_row, size_t maps, int y)
{
    const real *rows[RING_ROWS];
    for (int i = 0; i < RING_ROWS; i++)
        rows[i] = ring_row(s, first_row, maps, y - RADIUS + i);
    size_t at = 0;
    for (int x = 0; x < s->width; x += LANES) {
        for (size_t map = 0; map < maps; map++, at++) {
            real taps[RING_ROWS];
#pragma GCC unroll 14
            for (int i = 0; i < RING_ROWS; i++)
                taps[i] = rows[i][at];
#pragma GCC unroll 4
            for (int row = 0; row < BATCH_ROWS; row++)
                real_store(blurred_row(s, row, (int)map) + x, blur(taps + RADIUS + row));
        }
    }
}

FORMULA void add_moment_row(const struct strip *s, int y)
{
    real *moments = ring_row(s, FIRST_MOMENT_ROW, MOMENT_MAPS, y);
    if (!row_is_inside(s, y)) {
        memset(moments, 0, MOMENT_MAPS * image_padded(s->width) * sizeof(float));
        return;
    }
    const float *image = image_row(s->args.image, s->channel, y), *target = target_row(s, y);
    read_target_row(s, y, target_row(s, y));
    for (int x = 0; x < s->width; x += LANES, moments += MOMENT_MAPS)
        moments_of(compared_at(s, image, target, x), moments);
}

/* Returns the sum of SSIM on row y, which is `row` in its batch. */
FORMULA float add_gradient_row(const struct strip *s, int y, int row)
{
    real *gradients = ring_row(s, FIRST_GRADIENT_ROW, GRADIENT_MAPS, y), sum = real_all(0.0f);
    if (!row_is_inside(s, y)) {
        memset(gradients, 0, GRADIENT_MAPS * image_padded(s->width) * sizeof(float));
        return 0;
    }
    struct later_row later = later_row_after(s, y + RADIUS);
    for (int x = 0; x < s->width; x += LANES, gradients += GRADIENT_MAPS) {
        later_row_prefetch(later, x);
        struct ssim_terms terms =
            ssim_terms_of(lanes_inside(s, x), blur_across(s, row, 0, x), blur_across(s, row, 1, x),
                          blur_across(s, row, 2, x), blur_across(s, row, 3, x));
        sum += terms.ssim;
        gradients[0] = terms.by_x;
        gradients[1] = terms.by_square;
        gradients[2] = terms.by_product;
    }
    return real_sum(sum);
}

FORMULA void finish_row(const struct strip *s, int y, int row)
{
    const float *image = image_row(s->args.image, s->channel, y), *target = target_row(s, y);
    struct finishing f = finishing_begin(s, y, 1);
    for (int x = 0; x < s->width; x += LANES) {
        real pulls[GRADIENT_MAPS] = {0};
        for (int map = 0; f.gradient && map < GRADIENT_MAPS; map++)
            pulls[map] = blur_across(s, row, map, x);
        finishing_add(&f, x, lanes_counted(s, target, x), image_values(s, image, x),
                      real_load(target + x), pulls);
    }
    finishing_end(&f, s, y);
}

/* SSIM lags a radius behind the moments, and the gradient as far behind SSIM. */
void sweep_wide(struct strip strip)
{
    const struct strip *s = &strip;
    int top = s->top, end = s->end;
    memset(blurred_row(s, 0, 0) - MARGIN, 0,
           s->row_floats * MOMENT_MAPS * BATCH_ROWS * sizeof(float));
    for (int y = top - RADIUS, read = y - RADIUS; y < end + RADIUS; y += BATCH_ROWS) {
        for (; read < y + BATCH_ROWS + RADIUS; read++)
            add_moment_row(s, read);
        blur_down(s, FIRST_MOMENT_ROW, MOMENT_MAPS, y);
#pragma GCC unroll 1
        for (int row = 0; row < BATCH_ROWS; row++) {
            float ssim = add_gradient_row(s, y + row, row);
            if (y + row >= top && y + row < end)
                s->by_row[y + row].ssim = ssim;
        }
        int first = y - RADIUS;
        if (first + BATCH_ROWS > top && s->args.gradient.planes)
            blur_down(s, FIRST_GRADIENT_ROW, GRADIENT_MAPS, first);
        for (int finished = MAX(first, top); finished < MIN(first + BATCH_ROWS, end); finished++)
            finish_row(s, finished, finished - first);
    }
}
