/* L1, L2 and SSIM with their gradient, in one sweep down a strip of one channel. Only the last few
 * rows of each intermediate map are kept, so nothing but the gradient leaves the cache. A blur goes
 * down first, for a batch of rows that share their loads, and then across. */
#include "splat/kernels/cpu/target.h"

#include "splat/kernels/ssim.h"

enum {
    BATCH_ROWS = 4,
    MOST_TAPS = 2 * SSIM_WIDE_RADIUS + 1,
    RING_ROWS = BATCH_ROWS + 2 * SSIM_WIDE_RADIUS, /* At most. */
    MARGIN = 16,                                   /* Zeros on both sides of a row, in floats. */
    MOMENT_MAPS = 4,   /* x, y, x^2 + y^2 and x y, with x the image and y the target */
    GRADIENT_MAPS = 3, /* SSIM's derivative by the blurred x, x^2 and x y */
    /* The rows of a thread's scratch. A ring's maps alternate, vector by vector. */
    FIRST_MOMENT_ROW = 0,
    FIRST_GRADIENT_ROW = FIRST_MOMENT_ROW + MOMENT_MAPS * RING_ROWS,
    FIRST_TARGET_ROW = FIRST_GRADIENT_ROW + GRADIENT_MAPS * RING_ROWS,
    FIRST_BLURRED_ROW = FIRST_TARGET_ROW + RING_ROWS,
    SCRATCH_ROWS = FIRST_BLURRED_ROW + MOMENT_MAPS * BATCH_ROWS,
    MIN_STRIP_ROWS = 24, /* A strip redoes SSIM on up to 10 rows of its neighbours. */
};

struct sweep {
    struct loss_args args;
    int rows, strips; /* Within the halos. */
    size_t row_floats, thread_floats;
    float *scratch;            /* [thread][thread_floats] */
    struct loss_terms *by_row; /* [3][height] sums, added in order afterwards */
};

/* One task's view of the sweep. */
struct strip {
    struct loss_args args;
    int channel, width;
    int radius; /* A constant wherever this is inlined; 0 without SSIM. */
    size_t row_floats;
    float *rows;
    float *photo_row; /* [target.width], summed down the box */
    struct loss_terms *by_row;
};

FORMULA float *strip_row(const struct strip *s, int index)
{
    return s->rows + (size_t)index * s->row_floats + MARGIN;
}

FORMULA int ring_rows(const struct strip *s) { return BATCH_ROWS + 2 * s->radius; }

FORMULA size_t ring_place(const struct strip *s, int y)
{
    return (unsigned)(y + 2 * ring_rows(s)) % (unsigned)ring_rows(s);
}

/* [x / LANES][maps]. Each row starts a cache line later in its set than the last. */
FORMULA real *ring_row(const struct strip *s, int first_row, size_t maps, int y)
{
    size_t floats = maps * (s->row_floats - 3 * (size_t)MARGIN) + MARGIN;
    return (real *)(strip_row(s, first_row) + ring_place(s, y) * floats);
}

FORMULA float *target_row(const struct strip *s, int y)
{
    return strip_row(s, FIRST_TARGET_ROW + (int)ring_place(s, y));
}

/* A batch's row of one map, once it is blurred down. */
FORMULA float *blurred_row(const struct strip *s, int row, int map)
{
    return strip_row(s, FIRST_BLURRED_ROW + map * BATCH_ROWS + row);
}

FORMULA mask lanes_inside(const struct strip *s, int x) { return lane_indices() < s->width - x; }

FORMULA mask lanes_counted(const struct strip *s, const float *target, int x)
{
    return lanes_inside(s, x) & (real_load(target + x) > MASKED);
}

FORMULA real blur(const real *centre, int radius)
{
    real sum = ssim_weight_at(radius, 0) * centre[0];
#pragma GCC unroll 5
    for (int i = radius; i > 0; i--)
        sum = real_fma(real_all(ssim_weight_at(radius, i)), centre[-i] + centre[i], sum);
    return sum;
}

FORMULA real blur_across(const struct strip *s, int row, int map, int x)
{
    const float *from = blurred_row(s, row, map) + x;
    real taps[MOST_TAPS], *centre = taps + SSIM_WIDE_RADIUS;
#if LANES == 16 /* Each unaligned load would straddle two cache lines. */
    real before = real_load(from - LANES), here = real_load(from), after = real_load(from + LANES);
#define TAPS_AT(distance)                                                                          \
    centre[-(distance)] = LANES_FROM(before, here, LANES - (distance)),                            \
    centre[distance] = LANES_FROM(here, after, distance)
    centre[0] = here, TAPS_AT(1), TAPS_AT(2), TAPS_AT(3), TAPS_AT(4), TAPS_AT(5);
#else
#pragma GCC unroll 11
    for (int i = -s->radius; i <= s->radius; i++)
        centre[i] = real_load(from + i);
#endif
    return blur(centre, s->radius);
}

/* For the batch of rows from y. */
FORMULA void blur_down(const struct strip *s, int first_row, size_t maps, int y)
{
    const real *rows[RING_ROWS];
    for (int i = 0; i < ring_rows(s); i++)
        rows[i] = ring_row(s, first_row, maps, y - s->radius + i);
    size_t at = 0;
    for (int x = 0; x < s->width; x += LANES) {
        for (size_t map = 0; map < maps; map++, at++) {
            real taps[RING_ROWS];
#pragma GCC unroll 14
            for (int i = 0; i < ring_rows(s); i++)
                taps[i] = rows[i][at];
#pragma GCC unroll 4
            for (int row = 0; row < BATCH_ROWS; row++)
                real_store(blurred_row(s, row, (int)map) + x,
                           blur(taps + s->radius + row, s->radius));
        }
    }
}

FORMULA real image_values(const struct strip *s, const float *row, int x)
{
    real value = real_load(row + x);
    return s->args.gradient.planes ? value : rounded_to_byte(value);
}

FORMULA bool row_is_inside(const struct strip *s, int y)
{
    return y >= 0 && y < s->args.image.height;
}

FORMULA void read_target_row(const struct strip *s, int y)
{
    target_row_read(&s->args.target, s->channel, y, s->width, s->photo_row, target_row(s, y));
}

FORMULA void add_moment_row(const struct strip *s, int y)
{
    real *moments = ring_row(s, FIRST_MOMENT_ROW, MOMENT_MAPS, y);
    if (!row_is_inside(s, y)) {
        memset(moments, 0, MOMENT_MAPS * image_padded(s->width) * sizeof(float));
        return;
    }
    const float *image = image_row(s->args.image, s->channel, y), *target = target_row(s, y);
    size_t ahead = BATCH_ROWS * image_padded(s->width);
    read_target_row(s, y);
    for (int x = 0; x < s->width; x += LANES, moments += MOMENT_MAPS) {
        __builtin_prefetch(image + ahead + x);
        mask counted = lanes_counted(s, target, x);
        real a = real_keep(counted, image_values(s, image, x));
        real b = real_keep(counted, real_load(target + x));
        moments[0] = a;
        moments[1] = b;
        moments[2] = real_fma(a, a, b * b);
        moments[3] = a * b;
    }
}

/* Returns the sum of SSIM on row y, which is `row` in its batch. */
FORMULA float add_gradient_row(const struct strip *s, int y, int row)
{
    real *gradients = ring_row(s, FIRST_GRADIENT_ROW, GRADIENT_MAPS, y), sum = real_all(0.0f);
    if (!row_is_inside(s, y)) {
        memset(gradients, 0, GRADIENT_MAPS * image_padded(s->width) * sizeof(float));
        return 0;
    }
    for (int x = 0; x < s->width; x += LANES, gradients += GRADIENT_MAPS) {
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
    const struct loss_args *a = &s->args;
    const float *image = image_row(a->image, s->channel, y), *target = target_row(s, y);
    float mean = 1.0f / (3.0f * (float)s->width * (float)a->image.height);
    size_t ahead = BATCH_ROWS * image_padded(s->width);
    real absolute = real_all(0.0f), squared = absolute, slope = real_all(a->absolute_weight * mean);
    for (int x = 0; x < s->width; x += LANES) {
        real ours = image_values(s, image, x), theirs = real_load(target + x);
        mask counted = lanes_counted(s, target, x);
        real error = real_keep(counted, ours - theirs);
        absolute += real_abs(error);
        squared += error * error;
        if (!a->gradient.planes)
            continue;
        real gradient = real_keep(error > 0.0f, slope) - real_keep(error < 0.0f, slope) +
                        error * (2.0f * a->squared_weight * mean);
        if (s->radius)
            gradient -= (blur_across(s, row, 0, x) + ours * blur_across(s, row, 1, x) +
                         theirs * blur_across(s, row, 2, x)) *
                        (2.0f * a->ssim_weight * mean);
        float *to = image_row(a->gradient, s->channel, y) + x;
        __builtin_prefetch(to + ahead, 1);
        real_store(to, real_keep(counted, gradient));
    }
    s->by_row[y].absolute = real_sum(absolute);
    s->by_row[y].squared = real_sum(squared);
}

/* SSIM lags a radius behind the moments, and the gradient as far behind SSIM. */
FORMULA void sweep_with_ssim(struct strip copy, int radius, int top, int end)
{
    const struct strip *s = &copy; /* No store can alias a copy. */
    copy.radius = radius;
    memset(blurred_row(s, 0, 0) - MARGIN, 0,
           (size_t)MOMENT_MAPS * BATCH_ROWS * s->row_floats * sizeof(float));
    for (int y = top - s->radius, read = y - s->radius; y < end + s->radius; y += BATCH_ROWS) {
        for (; read < y + BATCH_ROWS + s->radius; read++)
            add_moment_row(s, read);
        blur_down(s, FIRST_MOMENT_ROW, MOMENT_MAPS, y);
#pragma GCC unroll 1
        for (int row = 0; row < BATCH_ROWS; row++) {
            float ssim = add_gradient_row(s, y + row, row);
            if (y + row >= top && y + row < end)
                s->by_row[y + row].ssim = ssim;
        }
        int first = y - s->radius;
        if (first + BATCH_ROWS > top && s->args.gradient.planes)
            blur_down(s, FIRST_GRADIENT_ROW, GRADIENT_MAPS, first);
        for (int finished = MAX(first, top); finished < MIN(first + BATCH_ROWS, end); finished++)
            finish_row(s, finished, finished - first);
    }
}

static void loss_task(void *context, size_t task, unsigned thread)
{
    const struct sweep *sweep = context;
    int height = sweep->args.image.height, index = (int)task / 3;
    int top = sweep->args.halo_above + sweep->rows * index / sweep->strips;
    int end = sweep->args.halo_above + sweep->rows * (index + 1) / sweep->strips;
    struct strip s = {.args = sweep->args,
                      .channel = (int)task % 3,
                      .width = sweep->args.image.width,
                      .row_floats = sweep->row_floats,
                      .rows = sweep->scratch + thread * sweep->thread_floats};
    s.photo_row = s.rows + SCRATCH_ROWS * s.row_floats;
    s.by_row = sweep->by_row + (size_t)s.channel * (size_t)height;

    if (s.args.ssim_weight != 0) {
        if (s.args.narrow_window)
            sweep_with_ssim(s, SSIM_NARROW_RADIUS, top, end);
        else
            sweep_with_ssim(s, SSIM_WIDE_RADIUS, top, end);
        return;
    }
    for (int y = top; y < end; y++) {
        read_target_row(&s, y);
        finish_row(&s, y, 0);
        s.by_row[y].ssim = s.width;
    }
}

bool cpu_loss(struct stream *stream, const void *args, struct error *err)
{
    struct sweep sweep = {.args = *(const struct loss_args *)args};
    struct workspace *w = sweep.args.workspace;
    struct team *team = stream_team(stream);
    struct image image = sweep.args.image;
    sweep.rows = image.height - sweep.args.halo_above - sweep.args.halo_below;
    sweep.strips = CLAMP(sweep.rows / MIN_STRIP_ROWS, 1, (int)team_size(team));
    /* An odd number of cache lines spreads the rows over the cache's sets. */
    sweep.row_floats = image_padded(image.width) + (size_t)3 * MARGIN;
    sweep.thread_floats = SCRATCH_ROWS * sweep.row_floats + image_padded(sweep.args.target.width);
    size_t floats = sweep.thread_floats * team_seats(team), rows = 3 * (size_t)image.height;
    if (!buffer_reserve(&w->scratch, w->account, stream,
                        floats * sizeof(float) + rows * sizeof(struct loss_terms), err))
        return false;
    sweep.scratch = buffer_data(&w->scratch);
    sweep.by_row = (void *)(sweep.scratch + floats);
    team_run_with_guest(team, 3 * (size_t)sweep.strips, loss_task, &sweep);

    struct loss_terms sum = {0};
    for (size_t c = 0; c < 3; c++) {
        const struct loss_terms *row =
            sweep.by_row + c * (size_t)image.height + sweep.args.halo_above;
        for (const struct loss_terms *end = row + sweep.rows; row < end; row++) {
            sum.absolute += row->absolute;
            sum.squared += row->squared;
            sum.ssim += row->ssim;
        }
    }
    if (sweep.args.gradient.planes && sweep.args.ssim_weight != 0 && !sweep.args.narrow_window)
        w->done.wide_pixels += (uint64_t)sweep.rows * (uint64_t)image.width;
    double values = 3.0 * sweep.rows * image.width;
    *sweep.args.terms =
        (struct loss_terms){sum.absolute / values, sum.squared / values, sum.ssim / values};
    return true;
}
