#include "splat/parallel/stepper.h"

#include <stdlib.h>

struct fetching {
    struct loss_share *to;
    const struct loss_terms *terms;
    const struct shard *shard; /* Optional. */
};

static bool on_settle(void *context, struct error *err)
{
    struct stepper *s = context;
    for (size_t i = 0; i < s->model->crew->count; i++)
        if (!(s->shards ? shard_release(&s->shards[i], err)
                        : pipeline_release(&s->pipelines[i], err)))
            return false;
    return !s->model->crew->replicated || replicas_settle(&s->replicas, err);
}

bool stepper_open(struct stepper *s, struct model *model, bool double_buffer,
                  const struct snapshot *checkpoint, struct error *err)
{
    const struct crew *crew = model->crew;
    *s = (struct stepper){.model = model};
    model->settle = on_settle;
    model->settle_context = s;
    if (crew->sharded && !(s->shards = calloc(crew->count, sizeof *s->shards)))
        return error_set(err, ERR_MEMORY, "no host memory for the shards");
    for (size_t i = 0; i < crew->count; i++)
        if (!pipeline_open(&s->pipelines[i], &crew->sites[i], err) ||
            (s->shards && !shard_open(&s->shards[i], &s->pipelines[i], crew, err)))
            return false;
    return !crew->replicated ||
           replicas_open(&s->replicas, model, s->pipelines, double_buffer, checkpoint, err);
}

void stepper_close(struct stepper *s)
{
    replicas_close(&s->replicas);
    for (size_t i = 0; s->model && i < s->model->crew->count; i++) {
        if (s->shards)
            shard_close(&s->shards[i]);
        pipeline_close(&s->pipelines[i]);
    }
    free(s->shards);
    *s = (struct stepper){0};
}

bool stepper_save(const struct stepper *s, struct snapshot *snapshot, struct error *err)
{
    return !s->model->crew->replicated || replicas_save(&s->replicas, snapshot, err);
}

bool stepper_train(struct stepper *s, const struct task *tasks, unsigned views, struct error *err)
{
    const struct crew *crew = s->model->crew;
    if (crew->replicated)
        return replicas_train(&s->replicas, tasks, views, err);
    if (crew->sharded)
        return shards_train(s->shards, s->model, tasks + crew->first_rank, err);
    return pipeline_train(s->pipelines, s->model, &tasks->shot, &tasks->lesson, err);
}

static bool run_fetch(struct stream *stream, const void *args, struct error *err)
{
    const struct fetching *f = args;
    f->to->weight = f->shard ? rows_count(f->shard->division.spans[f->shard->number]) : 1;
    return f->to->weight == 0 ||
           stream_download(stream, &f->to->terms, f->terms, sizeof *f->terms, err);
}

/* Of replicas, the first always has a view. Each op only reads `arrival`, so that none of them
 * waits for another device's. */
bool stepper_fetch_loss(struct stepper *s, struct loss_reading *reading, struct error *err)
{
    for (size_t i = 0; i < (s->shards ? s->model->crew->count : 1); i++) {
        struct pipeline *p = &s->pipelines[i];
        struct fetching args = {&reading->shares[i], buffer_data(&p->terms),
                                s->shards ? &s->shards[i] : NULL};
        struct access access = {.reads = {p->image_variable, reading->arrival}};
        if (!site_push(p->site, "copy", run_fetch, &args, sizeof args, access, err))
            return false;
    }
    return true;
}

double loss_reading_mean(const struct loss_reading *reading)
{
    double sum = 0, weights = 0;
    for (const struct loss_share *s = reading->shares; s < reading->shares + MAX_DEVICES; s++) {
        sum += s->weight ? s->weight * s->terms.absolute : 0;
        weights += s->weight;
    }
    return weights ? sum / weights : 0;
}

bool stepper_score(struct stepper *s, const struct shot *shot, struct loss_terms *terms,
                   struct error *err)
{
    struct pipeline *p = s->pipelines;
    bool leads = s->model->crew->first_rank == 0;
    if (!s->shards)
        return !leads || pipeline_score(p, s->model, shot, terms, err);
    return shards_score(s->shards, s->model, shot, err) &&
           (!leads || site_download(p->site, terms, buffer_data(&p->terms), sizeof *terms,
                                    p->image_variable, err));
}
