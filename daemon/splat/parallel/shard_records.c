/* The ops of a sharded step that work on a device's own Gaussians, and move their records. One
 * buffer holds its own records, those that arrive for its span, and those that it sends. */
#include "splat/parallel/shard_step.h"

#include "splat/kernels/share.h"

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
                                 .screen = step->shard->own.screen,
                                 .binning = step->shard->pipeline->workspace};
}

static bool project_own(const struct shard_step *step, struct stream *stream, struct error *err)
{
    struct shard *s = step->shard;
    s->own.screen = (struct screen){buffer_data(&s->pipeline->records), NULL,
                                    buffer_data(&s->pipeline->visible), step->model.count};
    struct project_args view = view_of(step);
    return shard_kernels(s)->project(stream, &view, err);
}

bool shard_project(struct stream *stream, const void *args, struct error *err)
{
    const struct shard_step *step = args;
    struct shard *s = step->shard;
    struct pipeline *p = s->pipeline;
    s->own.workspace = p->workspace;
    return shard_reserve(s, stream, &p->records, record_bytes(step->model.count), err) &&
           shard_reserve(s, stream, &p->visible, visible_bytes(step->model.count), err) &&
           project_own(step, stream, err);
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

static bool reserve_boxes(const struct shard_step *step, struct stream *stream, struct error *err)
{
    struct shard *s = step->shard;
    struct pipeline *p = s->pipeline;
    size_t sent = 0, blended = first_arrival(s->own.screen.count);
    for (unsigned peer = 0; peer < s->ranks; peer++) {
        sent += peer == s->number ? 0 : s->division.sent[peer];
        blended += peer == s->number ? 0 : s->division.received[peer];
    }
    size_t bytes = record_bytes(blended) + record_bytes(sent);
    /* Growing loses the records. Finding them again is rare, and needs no second buffer. */
    if (buffer_bytes(&p->records) < bytes &&
        !(shard_reserve(s, stream, &p->records, bytes, err) && project_own(step, stream, err)))
        return false;
    struct buffer *gradients = pipeline_gradients(p);
    if (!shard_reserve(s, stream, &s->span_visible, visible_bytes(blended), err) ||
        (!step->scoring && !shard_reserve(s, stream, gradients, record_bytes(blended), err)))
        return false;
    s->own.screen.gradients = buffer_data(gradients);
    s->span.screen = (struct screen){s->own.screen.records, s->own.screen.gradients,
                                     buffer_data(&s->span_visible), blended};
    s->outbox = s->own.screen.records + ROUND_UP(blended, BLOCK_GAUSSIANS);
    return true;
}

/* Where the items for each other rank lie, and those from each. */
struct routes {
    struct message outbound[MAX_RANKS], inbound[MAX_RANKS];
};

/* `blended` is the span's records, or their gradients. */
static void routes_find(struct routes *r, const struct shard *s, void *blended)
{
    const struct division *d = &s->division;
    struct record *out = s->outbox;
    struct record *in = (struct record *)blended + first_arrival(s->own.screen.count);
    for (unsigned peer = 0, i = 0; peer < s->ranks; peer++) {
        if (peer == s->number)
            continue;
        r->inbound[i] = (struct message){peer, in, d->received[peer] * sizeof *in};
        r->outbound[i++] = (struct message){peer, out, d->sent[peer] * sizeof *out};
        in += d->received[peer];
        out += d->sent[peer];
    }
}

static struct deal_args deal_to(const struct shard *s, const struct message *outbound)
{
    const struct division *d = &s->division;
    struct deal_args deal = {.surveyed = s->own,
                             .blended = s->span.screen,
                             .own_top = d->spans[s->number].top,
                             .own_end = d->spans[s->number].end};
    for (const struct message *m = outbound; m < outbound + s->ranks - 1; m++)
        if (rows_count(d->spans[m->peer]))
            deal.spans[deal.span_count++] = (struct row_span){
                d->spans[m->peer].top, d->spans[m->peer].end, d->sent[m->peer], .records = m->data};
    return deal;
}

static bool deal_records(struct stream *stream, const struct message *outbound, void *shard,
                         struct error *err)
{
    struct deal_args deal = deal_to(shard, outbound);
    return shard_kernels(shard)->deal(stream, &deal, err);
}

static bool collect_gradients(struct stream *stream, const struct message *outbound, void *shard,
                              struct error *err)
{
    struct deal_args deal = deal_to(shard, outbound);
    return shard_kernels(shard)->collect(stream, &deal, err);
}

bool shard_send_records(struct stream *stream, const void *args, struct error *err)
{
    const struct shard_step *step = args;
    struct shard *s = step->shard;
    s->span = pipeline_blend_args(s->pipeline, &step->task.shot, &step->task.lesson);
    if (!divide(s, stream, &step->task.shot.camera, err) || !reserve_boxes(step, stream, err))
        return false;
    struct routes r;
    routes_find(&r, s, s->span.screen.records);
    struct messages m = {r.outbound, r.inbound, s->ranks - 1, s->ranks - 1};
    struct chore deal = {.writes = true, .run = deal_records, .context = s};
    return rank_exchange_with(s->rank, stream, m, deal, err);
}

bool shard_return_gradients(struct stream *stream, const void *args, struct error *err)
{
    struct shard *s = ((const struct shard_step *)args)->shard;
    struct routes r;
    routes_find(&r, s, s->span.screen.gradients);
    struct messages m = {r.inbound, r.outbound, s->ranks - 1, s->ranks - 1};
    struct chore collect = {.run = collect_gradients, .context = s};
    return rank_exchange_with(s->rank, stream, m, collect, err);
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
