/* The ops of a sharded step that work on a device's span of rows. Its loss takes a window, the span
 * and the rows around it, for a whole image: the gradient is then exact within the span. The span
 * is blended where it lies in the window. */
#include "splat/parallel/shard_step.h"

static struct rows own_span(const struct shard *s) { return s->division.spans[s->number]; }

/* An exposure is learned from all the pixels. Every rank does that, and so keeps the same maps.
 * A plugin's loss may reach any distance, so it gets them all too. */
static bool needs_all_rows(const struct lesson *lesson)
{
    return lesson->exposure || occasion_has_image_loss(&lesson->occasion);
}

static struct rows window_of(const struct shard_step *step, unsigned rank)
{
    struct rows span = step->shard->division.spans[rank],
                whole = {0, step->task.shot.camera.height};
    if (step->scoring)
        return rank == 0 ? whole : span;
    if (needs_all_rows(&step->task.lesson))
        return whole;
    if (!rows_count(span))
        return span;
    /* SSIM's gradient goes through its window twice. */
    int halo = 2 * (step->task.lesson.narrow_window ? SSIM_NARROW_RADIUS : SSIM_WIDE_RADIUS);
    return (struct rows){MAX(span.top - halo, 0), MIN(span.end + halo, whole.end)};
}

static size_t rows_bytes(struct image image, struct rows rows)
{
    return (size_t)rows_count(rows) * image_padded(image.width) * sizeof(float);
}

static struct image window_in(const struct shard_step *step, const struct buffer *buffer)
{
    return (struct image){.planes = buffer_data(buffer),
                          .width = step->task.shot.camera.width,
                          .height = rows_count(step->shard->window)};
}

/* A span's padding may reach past its window's, by as many rows as lie above the span. Those of the
 * next plane are traded only after blending, and the last plane has as many to spare. */
static bool reserve_window(const struct shard_step *step, struct stream *stream,
                           struct buffer *buffer, struct image *out, struct error *err)
{
    const struct shard *s = step->shard;
    *out = window_in(step, buffer);
    struct rows above = {s->window.top, own_span(s).top};
    size_t bytes = image_bytes(out->width, out->height) + rows_bytes(*out, above);
    if (!shard_reserve(s, stream, buffer, bytes, err))
        return false;
    out->planes = buffer_data(buffer);
    return true;
}

static struct image span_within(const struct shard *s, struct image window)
{
    struct rows span = own_span(s);
    int height = rows_count(span);
    if (!height)
        return (struct image){0};
    return (struct image){image_row(window, 0, span.top - s->window.top), window.width, height,
                          (int)(image_padded(window.height) - image_padded(height))};
}

bool shard_bin(struct stream *stream, const void *args, struct error *err)
{
    const struct shard_step *step = args;
    struct shard *s = step->shard;
    s->window = window_of(step, s->number);
    struct image window;
    if (!reserve_window(step, stream, &s->pipeline->image, &window, err))
        return false;
    s->span.image = span_within(s, window);
    return !s->span.image.height || shard_kernels(s)->bin(stream, &s->span, err);
}

bool shard_blend(struct stream *stream, const void *args, struct error *err)
{
    const struct shard *s = ((const struct shard_step *)args)->shard;
    return !s->span.image.height || shard_kernels(s)->blend(stream, &s->span, err);
}

/* Adds the rows that two ranges share, of an image that holds the first, a message a channel. */
static size_t list_overlap(struct message *messages, unsigned peer, struct image image,
                           struct rows held, struct rows other)
{
    struct rows both = {MAX(held.top, other.top), MIN(held.end, other.end)};
    if (!rows_count(both))
        return 0;
    for (int c = 0; c < 3; c++)
        messages[c] = (struct message){peer, image_row(image, c, both.top - held.top),
                                       rows_bytes(image, both)};
    return 3;
}

bool shard_trade_rows(struct stream *stream, const void *args, struct error *err)
{
    const struct shard_step *step = args;
    const struct shard *s = step->shard;
    struct message sends[3 * MAX_RANKS], receives[3 * MAX_RANKS];
    struct messages m = {.sends = sends, .receives = receives};
    for (unsigned peer = 0; peer < s->ranks; peer++) {
        if (peer == s->number)
            continue;
        m.send_count += list_overlap(sends + m.send_count, peer, s->span.image, own_span(s),
                                     window_of(step, peer));
        m.receive_count +=
            list_overlap(receives + m.receive_count, peer, window_in(step, &s->pipeline->image),
                         s->window, s->division.spans[peer]);
    }
    return rank_exchange(s->rank, stream, m, err);
}

static bool compare(const struct shard_step *step, struct stream *stream,
                    const struct loss_args *loss, struct error *err)
{
    const struct occasion *occasion = &step->task.lesson.occasion;
    return shard_kernels(step->shard)->loss(stream, loss, err) &&
           (!occasion_has_image_loss(occasion) ||
            operators_add_image_loss(stream, step->shard->pipeline->site, occasion, loss, err));
}

static bool run_loss(const struct shard_step *step, struct stream *stream, struct loss_args loss,
                     struct error *err)
{
    const struct lesson *lesson = &step->task.lesson;
    struct shard *s = step->shard;
    const struct kernels *k = shard_kernels(s);
    if (!lesson->exposure)
        return compare(step, stream, &loss, err);
    struct exposure_args exposure = {.workspace = loss.workspace,
                                     .exposure = lesson->exposure,
                                     .image = loss.image,
                                     .gradient = loss.gradient,
                                     .rate = lesson->exposure_rate};
    if (!reserve_window(step, stream, &s->pipeline->exposed, &exposure.exposed, err))
        return false;
    loss.image = exposure.exposed;
    return k->expose(stream, &exposure, err) && compare(step, stream, &loss, err) &&
           k->expose_backward(stream, &exposure, err);
}

bool shard_loss(struct stream *stream, const void *args, struct error *err)
{
    const struct shard_step *step = args;
    const struct shot *shot = &step->task.shot;
    struct shard *s = step->shard;
    struct pipeline *p = s->pipeline;
    if (!rows_count(s->window) || (step->scoring && s->number != 0))
        return true;
    struct loss_args loss = pipeline_loss_args(p, shot, &step->task.lesson);
    loss.image = window_in(step, &s->pipeline->image);
    loss.target.top += s->window.top * loss.target.stride;
    if (step->scoring)
        return run_loss(step, stream, loss, err);

    float share = (float)loss.image.height / (float)shot->camera.height; /* The loss is a mean. */
    loss.absolute_weight *= share;
    loss.squared_weight *= share;
    loss.ssim_weight *= share;
    struct rows span = own_span(s);
    if (!needs_all_rows(&step->task.lesson)) {
        loss.halo_above = span.top - s->window.top;
        loss.halo_below = s->window.end - span.end;
    }
    if (!reserve_window(step, stream, &p->image_gradient, &loss.gradient, err))
        return false;
    s->span.gradient = span_within(s, loss.gradient);
    return run_loss(step, stream, loss, err);
}

bool shard_blend_backward(struct stream *stream, const void *args, struct error *err)
{
    const struct shard *s = ((const struct shard_step *)args)->shard;
    return !s->span.image.height || shard_kernels(s)->blend_backward(stream, &s->span, err);
}
