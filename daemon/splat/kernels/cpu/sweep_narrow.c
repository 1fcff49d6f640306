/* The loss with SSIM's 3x3 window. A blur goes across as its row is loaded, and then down with the
 * two rows before, so a map is stored once. Its taps are 1, 2, 1, which sum to TAPS in all. */
#include "splat/kernels/cpu/strip.h"

#define TAPS 16.0f

enum {
    SOURCE_RING = 8, /* From a row's reading until it is finished. */
    /* The rows of scratch. The blurred maps alternate vector by vector, for two rows of pixels. */
    OURS_ROW = 0,
    THEIRS_ROW = OURS_ROW + SOURCE_RING,
    GRADIENT_ROW = THEIRS_ROW + SOURCE_RING,
    BLURRED_MOMENT_ROW = GRADIENT_ROW + 2 * GRADIENT_MAPS,
    BLURRED_GRADIENT_ROW = BLURRED_MOMENT_ROW + 2 * MOMENT_MAPS,
    TARGET_ROW = BLURRED_GRADIENT_ROW + 2 * GRADIENT_MAPS,
    SCRATCH_ROWS = TARGET_ROW + SOURCE_RING,
};

/* How far ahead of the finished row the other stages work. A stage takes in the row below its own,
 * and lags one more: an unaligned load would wait for the latest stores. */
enum { COMPARED_LEAD = 2, READ_LEAD = 2 * COMPARED_LEAD };

_Static_assert((int)SCRATCH_ROWS <= (int)MOST_SCRATCH_ROWS, "the sweep fits in a strip's scratch");

FORMULA float *source_row(const struct strip *s, int first_row, int y)
{
    return strip_row(s, first_row + (y & (SOURCE_RING - 1)));
}

FORMULA float *map_rows(const struct strip *s, int first_row, int maps, int y)
{
    return strip_row(s, first_row + (y & 1) * maps);
}

FORMULA real blur(real before, real here, real after)
{
    return real_fma(real_all(2.0f), here, before + after);
}

/* Blurs down over `older`, `old` and `latest`, which then takes the place of the first. */
FORMULA real blur_down(real *older, const real *old, real latest)
{
    real sum = blur(*older, *old, latest);
    *older = latest;
    return sum;
}

FORMULA void read_row(const struct strip *s, int y)
{
    float *ours = source_row(s, OURS_ROW, y), *theirs = source_row(s, THEIRS_ROW, y);
    if (!row_is_inside(s, y)) {
        memset(ours, 0, image_padded(s->width) * sizeof *ours);
        memset(theirs, 0, image_padded(s->width) * sizeof *theirs);
        return;
    }
    const float *image = image_row(s->args.image, s->channel, y);
    float *target = source_row(s, TARGET_ROW, y);
    read_target_row(s, y, target);
    for (int x = 0; x < s->width; x += LANES) {
        struct compared c = compared_at(s, image, target, x);
        real_store(ours + x, c.ours);
        real_store(theirs + x, c.theirs);
    }
}

/* Takes in the row below y, and gives y's gradient maps and its sum of SSIM. */
FORMULA float compare_row(const struct strip *s, int y)
{
    const float *ours = source_row(s, OURS_ROW, y + 1), *theirs = source_row(s, THEIRS_ROW, y + 1);
    real *older = (real *)map_rows(s, BLURRED_MOMENT_ROW, MOMENT_MAPS, y + 1);
    const real *old = (real *)map_rows(s, BLURRED_MOMENT_ROW, MOMENT_MAPS, y);
    float *gradients = map_rows(s, GRADIENT_ROW, GRADIENT_MAPS, y);
    int inside = row_is_inside(s, y) ? s->width : 0;
    real sum = real_all(0.0f);
    struct later_row later = later_row_after(s, y + READ_LEAD - COMPARED_LEAD);
    for (int x = 0; x < s->width; x += LANES, older += MOMENT_MAPS, old += MOMENT_MAPS) {
        later_row_prefetch(later, x);
        real taps[3][MOMENT_MAPS], means[MOMENT_MAPS];
        for (int i = 0; i < 3; i++)
            moments_of(
                (struct compared){real_load(ours + x + i - 1), real_load(theirs + x + i - 1)},
                taps[i]);
        for (int m = 0; m < MOMENT_MAPS; m++)
            means[m] = blur_down(older + m, old + m, blur(taps[0][m], taps[1][m], taps[2][m])) *
                       (1 / TAPS);
        struct ssim_terms terms =
            ssim_terms_of(lane_indices() < inside - x, means[0], means[1], means[2], means[3]);
        sum += terms.ssim;
        real_store(gradients + x, terms.by_x);
        real_store(gradients + s->row_floats + x, terms.by_square);
        real_store(gradients + 2 * s->row_floats + x, terms.by_product);
    }
    return real_sum(sum);
}

/* Takes in the gradient maps of the row below y. Unless it is `wanted`, y is left alone. */
FORMULA void finish_row(const struct strip *s, int y, bool wanted)
{
    const float *gradients = map_rows(s, GRADIENT_ROW, GRADIENT_MAPS, y + 1);
    real *older = (real *)map_rows(s, BLURRED_GRADIENT_ROW, GRADIENT_MAPS, y + 1);
    const real *old = (real *)map_rows(s, BLURRED_GRADIENT_ROW, GRADIENT_MAPS, y);
    const float *ours = source_row(s, OURS_ROW, y), *target = source_row(s, TARGET_ROW, y);
    struct finishing f = finishing_begin(s, wanted ? y : 0, TAPS);
    for (int x = 0; x < s->width; x += LANES, older += GRADIENT_MAPS, old += GRADIENT_MAPS) {
        real pulls[GRADIENT_MAPS];
        for (size_t m = 0; m < GRADIENT_MAPS; m++) {
            const float *at = gradients + m * s->row_floats + x;
            pulls[m] = blur_down(older + m, old + m,
                                 blur(real_load(at - 1), real_load(at), real_load(at + 1)));
        }
        if (wanted)
            finishing_add(&f, x, lanes_counted(s, target, x), real_load(ours + x),
                          real_load(target + x), pulls);
    }
    if (wanted)
        finishing_end(&f, s, y);
}

/* Of the rows that are blurred across. */
FORMULA void clear_margins(const struct strip *s)
{
    for (int row = 0; row < BLURRED_MOMENT_ROW; row++)
        strip_row(s, row)[-1] = strip_row(s, row)[ROUND_UP(s->width, LANES)] = 0;
}

/* A blur down needs two rows before its first result, and the gradient blurs twice. What it makes
 * of the scratch before then is never used. */
void sweep_narrow(struct strip strip)
{
    const struct strip *s = &strip;
    const int first_read = s->top - 2, last_read = s->end + 1;
    clear_margins(s);
    for (int y = first_read - READ_LEAD; y < s->end; y++) {
        int read = y + READ_LEAD, compared = y + COMPARED_LEAD;
        if (read <= last_read)
            read_row(s, read);
        if (compared + 1 >= first_read && compared + 1 <= last_read) {
            float ssim = compare_row(s, compared);
            if (compared >= s->top && compared < s->end)
                s->by_row[compared].ssim = ssim;
        }
        if (y >= s->top)
            finish_row(s, y, true);
        else if (y >= first_read)
            finish_row(s, y, false);
    }
}
