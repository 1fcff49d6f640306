/* The ops of a sharded step that work on a device's own Gaussians, and move their records. */
#include "splat/parallel/shard_step.h"

_Static_assert(sizeof(struct record) == sizeof(struct record_gradient), "they share buffers");

static size_t record_bytes(size_t count)
{
    return ROUND_UP(count, BLOCK_GAUSSIANS) * sizeof(struct record);
}

static size_t visible_bytes(size_t count)
{
    return DIV_UP(count, BLOCK_GAUSSIANS) * sizeof(struct block_visibility);
}

static struct project_args view_of(const struct shard_step *step)
{
    const struct shot *shot = &step->task.shot;
    return (struct project_args){.model = step->model,
                                 .camera = shot->camera,
                                 .sh_degree = shot->sh_degree,
                                 .min_alpha = shot->min_alpha,
                                 .screen = step->shard->own.screen};
}

bool shard_project(struct stream *stream, const void *args, struct error *err)
{
    const struct shard_step *step = args;
    struct shard *s = step->shard;
    struct pipeline *p = s->pipeline;
    size_t count = step->model.count;
    if (!shard_reserve(s, stream, &p->records, record_bytes(count), err) ||
        !shard_reserve(s, stream, &p->visible, visible_bytes(count), err))
        return false;
    s->own = (struct survey_args){
        .workspace = p->workspace,
        .screen = {buffer_data(&p->records), NULL, buffer_data(&p->visible), count}};
    struct project_args view = view_of(step);
    return shard_kernels(s)->project(stream, &view, err);
}

/* Each pair of ranks must agree on a count before the records go, so the host waits for these. */
static bool divide(struct shard *s, struct stream *stream, const struct camera *camera,
                   struct error *err)
{
    division_begin(&s->division, camera->height);
    s->own.bands = s->division.bands;
    s->own.band_shift = s->division.band_shift;
    size_t row = s->own.bands + 1, row_bytes = row * sizeof(struct band_tally);
    if (!shard_reserve(s, stream, &s->tallies, s->ranks * row_bytes, err))
        return false;
    struct band_tally *table = buffer_data(&s->tallies);
    s->own.tallies = table + s->number * row;
    if (!shard_kernels(s)->survey(stream, &s->own, err) ||
        !rank_share(s->rank, stream, table, row_bytes, err) ||
        !stream_download(stream, s->host_tallies, table, s->ranks * row_bytes, err) ||
        !stream_finish(stream, err))
        return false;
    division_settle(&s->division, s->host_tallies, s->ranks, s->number, camera->width,
                    camera->height);
    return true;
}

static bool reserve_boxes(struct shard *s, struct stream *stream, bool scoring, struct error *err)
{
    size_t sent = 0, received = 0;
    for (unsigned peer = 0; peer < s->ranks; peer++) {
        sent += peer == s->number ? 0 : s->division.sent[peer];
        received += s->division.received[peer];
    }
    struct buffer *gradients = &s->pipeline->record_gradients;
    if (!shard_reserve(s, stream, &s->outbox, record_bytes(sent), err) ||
        !shard_reserve(s, stream, &s->inbox, record_bytes(MAX(received, s->own.screen.count)),
                       err) ||
        !shard_reserve(s, stream, &s->inbox_visible, visible_bytes(received), err) ||
        (!scoring && !shard_reserve(s, stream, gradients, record_bytes(received), err)))
        return false;
    s->own.screen.gradients = buffer_data(&s->inbox);
    s->span.screen = (struct screen){buffer_data(&s->inbox), buffer_data(gradients),
                                     buffer_data(&s->inbox_visible), received};
    return true;
}

/* Where the items for each rank lie, and those from each. A rank's own need no message. */
struct routes {
    struct message outbound[MAX_RANKS], inbound[MAX_RANKS];
    struct deal_args deal;
};

static void routes_find(struct routes *r, const struct shard *s, void *inbox)
{
    const struct division *d = &s->division;
    struct record *out = buffer_data(&s->outbox), *in = inbox;
    r->deal = (struct deal_args){.surveyed = s->own, .inbox = s->span.screen};
    for (unsigned peer = 0; peer < s->ranks; in += d->received[peer++]) {
        bool own = peer == s->number;
        r->inbound[peer] = (struct message){peer, in, d->received[peer] * sizeof *in};
        r->outbound[peer] = (struct message){peer, own ? in : out, d->sent[peer] * sizeof *out};
        if (rows_count(d->spans[peer]))
            r->deal.spans[r->deal.span_count++] = (struct row_span){
                d->spans[peer].top, d->spans[peer].end, d->sent[peer], .records = own ? in : out};
        out += own ? 0 : d->sent[peer];
    }
}

bool shard_send_records(struct stream *stream, const void *args, struct error *err)
{
    const struct shard_step *step = args;
    struct shard *s = step->shard;
    s->span = pipeline_blend_args(s->pipeline, &step->task.shot, &step->task.lesson);
    if (!divide(s, stream, &step->task.shot.camera, err) ||
        !reserve_boxes(s, stream, step->scoring, err))
        return false;
    struct routes r;
    routes_find(&r, s, s->span.screen.records);
    return shard_kernels(s)->deal(stream, &r.deal, err) &&
           rank_exchange(s->rank, stream,
                         (struct messages){r.outbound, r.inbound, s->ranks, s->ranks}, err);
}

bool shard_return_gradients(struct stream *stream, const void *args, struct error *err)
{
    const struct shard *s = ((const struct shard_step *)args)->shard;
    struct routes r;
    routes_find(&r, s, s->span.screen.gradients);
    return rank_exchange(s->rank, stream,
                         (struct messages){r.inbound, r.outbound, s->ranks, s->ranks}, err) &&
           shard_kernels(s)->collect(stream, &r.deal, err);
}

bool shard_update(struct stream *stream, const void *args, struct error *err)
{
    const struct shard_step *step = args;
    const struct lesson *lesson = &step->task.lesson;
    struct update_args update = pipeline_update_args(step->shard->pipeline, lesson);
    update.view = view_of(step);
    if (lesson->stored.variable)
        update.view.model.arrays[ARRAY_STATISTICS] = lesson->stored.statistics;
    return pipeline_run_update(step->shard->pipeline, stream, &update, &lesson->occasion, err);
}
