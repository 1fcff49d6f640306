#include "splat/parallel/shard_step.h"

#include <stdlib.h>

enum touch { READS_MODEL = 1, READS_PHOTO = 2, WRITES_MODEL = 4 };

static const struct stage {
    const char *name;
    op_function *run;
    unsigned touches;
} stages[] = {
    {"project", shard_project, READS_MODEL},
    {"send_records", shard_send_records, READS_MODEL}, /* It may project again. */
    {"bin", shard_bin, 0},
    {"blend", shard_blend, 0},
    {"trade_rows", shard_trade_rows, 0},
    {"loss", shard_loss, READS_PHOTO},
    {"blend_backward", shard_blend_backward, 0},
    {"return_gradients", shard_return_gradients, 0},
    {"update", shard_update, WRITES_MODEL},
};

enum { SCORING_STAGES = 6 };

bool shard_open(struct shard *s, struct pipeline *pipeline, const struct crew *crew,
                struct error *err)
{
    struct rank *rank = communicator_rank(crew->communicator, pipeline->site->place);
    *s = (struct shard){
        .pipeline = pipeline, .rank = rank, .number = rank_number(rank), .ranks = crew->ranks};
    s->host_tallies = calloc((size_t)s->ranks * (MAX_BANDS + 1), sizeof *s->host_tallies);
    return s->host_tallies || error_set(err, ERR_MEMORY, "no host memory to divide the views");
}

static void free_records(struct shard *s)
{
    struct pipeline *p = s->pipeline;
    struct buffer *buffers[] = {&s->span_visible, &p->records, &p->record_gradients};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i], p->site->stream);
}

void shard_close(struct shard *s)
{
    if (!s->pipeline)
        return;
    free_records(s);
    buffer_free(&s->tallies, s->pipeline->site->stream);
    free(s->host_tallies);
    *s = (struct shard){0};
}

bool shard_release(struct shard *s, struct error *err)
{
    if (!scope_wait_variable(s->pipeline->site->scope, s->pipeline->image_variable, err))
        return false;
    free_records(s);
    return true;
}

static bool push_stages(const struct model *model, const struct shard_step *steps, size_t count,
                        struct error *err)
{
    _Static_assert(sizeof *steps <= OP_MAX_ARGUMENT_BYTES, "an op copies it");
    const struct crew *crew = model->crew;
    for (const struct stage *stage = stages; stage < stages + count; stage++) {
        struct access accesses[MAX_DEVICES];
        for (size_t i = 0; i < crew->count; i++) {
            const struct task *task = &steps[i].task;
            struct variable *part = model->parts[i].variable;
            bool updates = stage->touches & WRITES_MODEL;
            accesses[i] = (struct access){
                .reads = {stage->touches & READS_MODEL ? part : NULL,
                          stage->touches & READS_PHOTO ? task->shot.photo_variable : NULL},
                .writes = {steps[i].shard->pipeline->image_variable, updates ? part : NULL,
                           updates ? task->lesson.stored.variable : NULL}};
        }
        if (!crew_push(crew, stage->name, stage->run, steps, sizeof *steps, accesses, err))
            return false;
    }
    return true;
}

bool shards_train(struct shard *shards, const struct model *model, const struct task *tasks,
                  struct error *err)
{
    struct shard_step steps[MAX_DEVICES];
    for (size_t i = 0; i < model->crew->count; i++) {
        steps[i] = (struct shard_step){&shards[i], model_arrays(model, i), tasks[i], false};
        /* Noise goes by a Gaussian's index on its device. */
        steps[i].task.lesson.optimiser.noise_seed += 0x9e3779b9u * shards[i].number;
    }
    return push_stages(model, steps, COUNT_OF(stages), err);
}

bool shards_score(struct shard *shards, const struct model *model, const struct shot *shot,
                  struct error *err)
{
    struct shard_step steps[MAX_DEVICES];
    for (size_t i = 0; i < model->crew->count; i++) {
        steps[i] = (struct shard_step){&shards[i], model_arrays(model, i), {*shot, SCORING}, true};
        steps[i].task.shot.photo_variable = i == 0 ? shot->photo_variable : NULL;
    }
    return push_stages(model, steps, SCORING_STAGES, err);
}
