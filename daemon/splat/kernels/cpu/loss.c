/* L1, L2 and SSIM with their gradient, in one sweep down a strip of one channel. Only the last few
 * rows of each intermediate map are kept, so nothing but the gradient leaves the cache. */
#include "splat/kernels/cpu/cpu.h"

#include "splat/kernels/ssim.h"

enum {
    RADIUS = SSIM_RADIUS,
    TAPS = 2 * RADIUS + 1,
    MARGIN = 16,       /* Zeros on both sides of a row, in floats. */
    MOMENT_MAPS = 4,   /* x, y, x^2 + y^2 and x y, with x the image and y the target */
    GRADIENT_MAPS = 3, /* SSIM's derivative by the blurred x, x^2 and x y */
    /* The rows of a thread's scratch: */
    FIRST_MOMENT_ROW = 0,
    FIRST_GRADIENT_ROW = FIRST_MOMENT_ROW + MOMENT_MAPS * TAPS,
    FIRST_TARGET_ROW = FIRST_GRADIENT_ROW + GRADIENT_MAPS * TAPS,
    FIRST_WORK_ROW = FIRST_TARGET_ROW + TAPS,
    SCRATCH_ROWS = FIRST_WORK_ROW + MOMENT_MAPS,
    MIN_STRIP_ROWS = 24, /* A strip redoes up to 20 rows of its neighbours. */
};

struct sweep {
    struct loss_args args;
    int strips;
    size_t row_floats, thread_floats;
    float *scratch;            /* [thread][thread_floats] */
    struct loss_terms *by_row; /* [3][height] sums, added in order afterwards */
};

/* One task's view of the sweep. */
struct strip {
    struct loss_args args;
    int channel, width;
    size_t row_floats;
    float *rows;
    float *photo_row; /* [target.width], summed down the box */
    struct loss_terms *by_row;
};

FORMULA float *strip_row(const struct strip *s, int index)
{
    return s->rows + (size_t)index * s->row_floats + MARGIN;
}

/* Row y of a map that keeps TAPS rows. */
FORMULA float *ring_row(const struct strip *s, int first_row, int map, int y)
{
    return strip_row(s, first_row + map * TAPS + (y + 2 * TAPS) % TAPS);
}

FORMULA mask lanes_inside(const struct strip *s, int x) { return lane_indices() < s->width - x; }

/* A target's row holds this where the photograph is masked. */
#define MASKED (-1.0f)

FORMULA mask lanes_counted(const struct strip *s, const float *target, int x)
{
    return lanes_inside(s, x) & (real_load(target + x) > MASKED);
}

FORMULA real blur(const float *const taps[TAPS], size_t at)
{
    real sum = ssim_weight_at(0) * real_load(taps[RADIUS] + at);
    for (int i = 0; i < RADIUS; i++)
        sum += ssim_weight_at(RADIUS - i) *
               (real_load(taps[i] + at) + real_load(taps[TAPS - 1 - i] + at));
    return sum;
}

#if defined(__AVX512F__) && !defined(__clang__)
/* Each unaligned load would straddle two cache lines, so the taps are shuffled out of aligned ones.
 */
static void blur_across(const float *from, float *to, int width)
{
    real before = real_load(from - LANES), here = real_load(from);
    for (int x = 0; x < width; x += LANES) {
        real after = real_load(from + x + LANES), sum = ssim_weight_at(0) * here;
        for (int i = RADIUS; i > 0; i--)
            sum +=
                ssim_weight_at(i) * (__builtin_shuffle(before, here, lane_indices() + LANES - i) +
                                     __builtin_shuffle(here, after, lane_indices() + i));
        real_store(to + x, sum);
        before = here;
        here = after;
    }
}
#else
static void blur_across(const float *from, float *to, int width)
{
    const float *taps[TAPS];
    for (int i = 0; i < TAPS; i++)
        taps[i] = from + i - RADIUS;
    for (int x = 0; x < width; x += LANES)
        real_store(to + x, blur(taps, (size_t)x));
}
#endif

FORMULA void ring_taps(const struct strip *s, int first_row, int y, const float *taps[TAPS])
{
    for (int i = 0; i < TAPS; i++)
        taps[i] = ring_row(s, first_row, 0, y + i - RADIUS);
}

/* From 0 to 255. */
FORMULA real photo_values(const struct target *t, int channel, size_t at)
{
    size_t plane = (size_t)t->width * (size_t)t->height;
    real value = real_from_bytes(t->planes + (size_t)channel * plane + at);
    if (t->channels == 3)
        return value;
    real behind = real_all(255.0f * t->background[channel]);
    return behind + (value - behind) * (real_from_bytes(t->planes + 3 * plane + at) * (1 / 255.0f));
}

FORMULA void reduce_across(const float *restrict from, float *restrict to, int width, int stride,
                           int box)
{
    for (int x = 0; x < width; x++) {
        float sum = from[(size_t)x * stride];
        for (int i = 1; i < box; i++)
            sum += from[(size_t)x * stride + i];
        to[x] = sum;
    }
}

FORMULA void pick_bytes(uint8_t *restrict to, const uint8_t *restrict from, size_t count,
                        size_t stride)
{
    for (size_t x = 0; x < count; x++)
        to[x] = from[x * stride];
}

/* The common case, in which only the pixels that are used need converting. */
static void pick_target_row(const struct strip *s, size_t first, int span, float *to)
{
    const struct target t = s->args.target;
    const uint8_t *from =
        t.planes + (size_t)s->channel * (size_t)t.width * (size_t)t.height + first;
    uint8_t *picked = (uint8_t *)s->photo_row;
    /* A prefetch past the end is harmless. */
    bytes_prefetch(from + 3 * (size_t)t.stride * (size_t)t.width, (size_t)span + 63, false);
    size_t whole_vectors =
        ROUND_UP((size_t)s->width, 32); /* Within the photograph's spare bytes. */
    if (t.stride == 2)                  /* Constant strides vectorise. */
        pick_bytes(picked, from, whole_vectors, 2);
    else if (t.stride == 3)
        pick_bytes(picked, from, whole_vectors, 3);
    else if (t.stride == 4)
        pick_bytes(picked, from, whole_vectors, 4);
    else
        pick_bytes(picked, from, (size_t)s->width, (size_t)t.stride);
    for (int x = 0; x < s->width; x += LANES)
        real_store(to + x, real_from_bytes(picked + x) * (1 / 255.0f));
}

static void read_photo_row(const struct strip *s, int y, float *to)
{
    const struct target t = s->args.target;
    size_t first = (size_t)(t.top + y * t.stride) * (size_t)t.width + (size_t)t.left;
    int span = (s->width - 1) * t.stride + t.box, channel = s->channel;
    float unit = 1.0f / (255.0f * (float)(t.box * t.box));
    if (t.stride > 1 && t.box == 1 && t.channels == 3) {
        pick_target_row(s, first, span, to);
        return;
    }
    float *summed = t.stride == 1 ? to : s->photo_row;
    for (int x = 0; x < span; x += LANES) {
        real sum = photo_values(&t, channel, first + (size_t)x);
        for (int i = 1; i < t.box; i++)
            sum += photo_values(&t, channel, first + (size_t)i * (size_t)t.width + (size_t)x);
        real_store(summed + x, sum * unit);
    }
    if (t.stride > 1)
        reduce_across(summed, to, s->width, t.stride, t.box);
}

static void read_target_row(const struct strip *s, int y, float *to)
{
    const struct target t = s->args.target;
    read_photo_row(s, y, to);
    if (!t.masked)
        return;
    size_t row = (size_t)t.channels * (size_t)t.height + (size_t)(t.top + y * t.stride);
    const uint8_t *counts = t.planes + row * (size_t)t.width + t.left;
    for (size_t x = 0, width = (size_t)s->width; x < width; x++)
        to[x] = counts[x * (size_t)t.stride] < 128 ? MASKED : to[x];
}

FORMULA real image_values(const struct strip *s, const float *row, int x)
{
    real value = real_load(row + x);
    return s->args.gradient.planes ? value : rounded_to_byte(value);
}

static void clear_ring_rows(const struct strip *s, int first_row, int maps, int y)
{
    for (int map = 0; map < maps; map++)
        memset(ring_row(s, first_row, map, y), 0, image_padded(s->width) * sizeof(float));
}

static void add_moment_row(const struct strip *shared, int y)
{
    const struct strip copy = *shared, *s = &copy; /* No store can alias a copy. */
    if (y < 0 || y >= s->args.image.height) {
        clear_ring_rows(s, FIRST_MOMENT_ROW, MOMENT_MAPS, y);
        return;
    }
    const float *image = image_row(s->args.image, s->channel, y);
    float *target = ring_row(s, FIRST_TARGET_ROW, 0, y);
    read_target_row(s, y, target);
    for (int x = 0; x < s->width; x += LANES) {
        mask counted = lanes_counted(s, target, x);
        real a = real_keep(counted, image_values(s, image, x));
        real b = real_keep(counted, real_load(target + x));
        real_store(strip_row(s, FIRST_WORK_ROW) + x, a);
        real_store(strip_row(s, FIRST_WORK_ROW + 1) + x, b);
        real_store(strip_row(s, FIRST_WORK_ROW + 2) + x, a * a + b * b);
        real_store(strip_row(s, FIRST_WORK_ROW + 3) + x, a * b);
    }
    for (int map = 0; map < MOMENT_MAPS; map++)
        blur_across(strip_row(s, FIRST_WORK_ROW + map), ring_row(s, FIRST_MOMENT_ROW, map, y),
                    s->width);
}

/* Returns the row's sum of SSIM. */
static float add_gradient_row(const struct strip *shared, int y)
{
    const struct strip copy = *shared, *s = &copy;
    if (y < 0 || y >= s->args.image.height) {
        clear_ring_rows(s, FIRST_GRADIENT_ROW, GRADIENT_MAPS, y);
        return 0;
    }
    const float *taps[TAPS];
    ring_taps(s, FIRST_MOMENT_ROW, y, taps);
    size_t map_floats = TAPS * s->row_floats;
    real sum = real_all(0.0f);
    for (int x = 0; x < s->width; x += LANES) {
        struct ssim_terms terms =
            ssim_terms_of(lanes_inside(s, x), blur(taps, (size_t)x), blur(taps, x + map_floats),
                          blur(taps, x + 2 * map_floats), blur(taps, x + 3 * map_floats));
        sum += terms.ssim;
        real_store(strip_row(s, FIRST_WORK_ROW) + x, terms.by_x);
        real_store(strip_row(s, FIRST_WORK_ROW + 1) + x, terms.by_square);
        real_store(strip_row(s, FIRST_WORK_ROW + 2) + x, terms.by_product);
    }
    for (int map = 0; s->args.gradient.planes && map < GRADIENT_MAPS; map++)
        blur_across(strip_row(s, FIRST_WORK_ROW + map), ring_row(s, FIRST_GRADIENT_ROW, map, y),
                    s->width);
    return real_sum(sum);
}

static void finish_row(const struct strip *shared, int y)
{
    const struct strip copy = *shared, *s = &copy;
    const struct loss_args *a = &s->args;
    const float *image = image_row(a->image, s->channel, y), *taps[TAPS];
    const float *target = ring_row(s, FIRST_TARGET_ROW, 0, y);
    ring_taps(s, FIRST_GRADIENT_ROW, y, taps);
    size_t map_floats = TAPS * s->row_floats;
    float mean = 1.0f / (3.0f * (float)s->width * (float)a->image.height);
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
        if (a->ssim_weight != 0)
            gradient -= (blur(taps, (size_t)x) + ours * blur(taps, x + map_floats) +
                         theirs * blur(taps, x + 2 * map_floats)) *
                        (2.0f * a->ssim_weight * mean);
        real_store(image_row(a->gradient, s->channel, y) + x, real_keep(counted, gradient));
    }
    s->by_row[y].absolute = real_sum(absolute);
    s->by_row[y].squared = real_sum(squared);
}

static void loss_task(void *context, size_t task, unsigned thread)
{
    const struct sweep *sweep = context;
    int height = sweep->args.image.height, index = (int)task / 3;
    int top = height * index / sweep->strips, end = height * (index + 1) / sweep->strips;
    struct strip s = {.args = sweep->args,
                      .channel = (int)task % 3,
                      .width = sweep->args.image.width,
                      .row_floats = sweep->row_floats,
                      .rows = sweep->scratch + thread * sweep->thread_floats};
    s.photo_row = s.rows + SCRATCH_ROWS * s.row_floats;
    s.by_row = sweep->by_row + (size_t)s.channel * (size_t)height;

    if (s.args.ssim_weight == 0) {
        for (int y = top; y < end; y++) {
            read_target_row(&s, y, ring_row(&s, FIRST_TARGET_ROW, 0, y));
            finish_row(&s, y);
            s.by_row[y].ssim = s.width;
        }
        return;
    }
    memset(strip_row(&s, FIRST_WORK_ROW) - MARGIN, 0, MOMENT_MAPS * s.row_floats * sizeof(float));
    for (int y = top - 2 * RADIUS; y < end + 2 * RADIUS; y++) {
        add_moment_row(&s, y);
        int centre = y - RADIUS;
        float ssim = centre >= top - RADIUS ? add_gradient_row(&s, centre) : 0;
        if (centre >= top && centre < end)
            s.by_row[centre].ssim = ssim;
        if (centre - RADIUS >= top)
            finish_row(&s, centre - RADIUS);
    }
}

bool cpu_loss(struct stream *stream, const void *args, struct error *err)
{
    struct sweep sweep = {.args = *(const struct loss_args *)args};
    struct workspace *w = sweep.args.workspace;
    struct team *team = stream_team(stream);
    struct image image = sweep.args.image;
    sweep.strips = CLAMP(image.height / MIN_STRIP_ROWS, 1, (int)team_size(team));
    /* An odd number of cache lines spreads the rows over the cache's sets. */
    sweep.row_floats = image_padded(image.width) + (size_t)3 * MARGIN;
    sweep.thread_floats = SCRATCH_ROWS * sweep.row_floats + image_padded(sweep.args.target.width);
    size_t floats = sweep.thread_floats * team_size(team), rows = 3 * (size_t)image.height;
    if (!buffer_reserve(&w->scratch, w->account, stream,
                        floats * sizeof(float) + rows * sizeof(struct loss_terms), err))
        return false;
    sweep.scratch = buffer_data(&w->scratch);
    sweep.by_row = (void *)(sweep.scratch + floats);
    team_run(team, 3 * (size_t)sweep.strips, loss_task, &sweep);

    struct loss_terms sum = {0};
    for (size_t i = 0; i < rows; i++) {
        sum.absolute += sweep.by_row[i].absolute;
        sum.squared += sweep.by_row[i].squared;
        sum.ssim += sweep.by_row[i].ssim;
    }
    double values = (double)rows * image.width;
    *sweep.args.terms =
        (struct loss_terms){sum.absolute / values, sum.squared / values, sum.ssim / values};
    return true;
}
