/* L1, L2 and SSIM with their gradient, a strip of one channel a task. */
#include <limits.h>

#include "splat/kernels/cpu/strip.h"

struct sweep {
    struct loss_args args;
    int rows, strips; /* Within the halos. */
    size_t row_floats, thread_floats;
    float *scratch;            /* [thread][thread_floats] */
    struct loss_terms *by_row; /* [3][height] sums, added in order afterwards */
};

static void sweep_without_ssim(struct strip strip)
{
    const struct strip *s = &strip;
    float *target = strip_row(s, 0);
    for (int y = s->top; y < s->end; y++) {
        const float *image = image_row(s->args.image, s->channel, y);
        read_target_row(s, y, target);
        struct finishing f = finishing_begin(s, y, 1);
        struct later_row later = later_row_after(s, y);
        for (int x = 0; x < s->width; x += LANES) {
            later_row_prefetch(later, x);
            finishing_add(&f, x, lanes_counted(s, target, x), image_values(s, image, x),
                          real_load(target + x), NULL);
        }
        finishing_end(&f, s, y);
        s->by_row[y].ssim = s->width;
    }
}

static void loss_task(void *context, size_t task, unsigned thread)
{
    const struct sweep *sweep = context;
    int height = sweep->args.image.height, index = (int)task / 3;
    struct strip s = {.args = sweep->args,
                      .channel = (int)task % 3,
                      .width = sweep->args.image.width,
                      .top = sweep->args.halo_above + sweep->rows * index / sweep->strips,
                      .end = sweep->args.halo_above + sweep->rows * (index + 1) / sweep->strips,
                      .row_floats = sweep->row_floats,
                      .rows = sweep->scratch + thread * sweep->thread_floats};
    s.photo_row = s.rows + MOST_SCRATCH_ROWS * s.row_floats;
    s.by_row = sweep->by_row + (size_t)s.channel * (size_t)height;
    if (s.args.ssim_weight == 0)
        sweep_without_ssim(s);
    else if (s.args.narrow_window)
        sweep_narrow(s);
    else
        sweep_wide(s);
}

/* The count with which the threads end soonest. A strip redoes rows of its neighbours: the first
 * blur on 4 radii of them, and the second on 2. */
static int quickest_strips(const struct sweep *sweep, int threads)
{
    int redone = 3 * (sweep->args.narrow_window ? SSIM_NARROW_RADIUS : SSIM_WIDE_RADIUS);
    int best = 1, least = INT_MAX;
    for (int strips = 1; strips <= MIN(threads, sweep->rows); strips++) {
        int rows = DIV_UP(3 * strips, threads) * (DIV_UP(sweep->rows, strips) + redone);
        best = rows < least ? strips : best;
        least = MIN(least, rows);
    }
    return best;
}

bool cpu_loss(struct stream *stream, const void *args, struct error *err)
{
    struct sweep sweep = {.args = *(const struct loss_args *)args};
    struct workspace *w = sweep.args.workspace;
    struct team *team = stream_team(stream);
    struct image image = sweep.args.image;
    sweep.rows = image.height - sweep.args.halo_above - sweep.args.halo_below;
    sweep.strips = quickest_strips(&sweep, (int)team_size(team));
    /* An odd number of cache lines spreads the rows over the cache's sets. */
    sweep.row_floats = image_padded(image.width) + (size_t)3 * MARGIN;
    sweep.thread_floats =
        MOST_SCRATCH_ROWS * sweep.row_floats + image_padded(sweep.args.target.width);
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
