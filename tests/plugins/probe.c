/* A plugin for tests and benchmarks: an operator with every hook, and a kind that uses the whole
 * interface. Its Gaussian and pixel code is for the CPU; the kind runs on any device. */
#include <gtrain/plugin.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/runtime/latch.h"

typedef bool op_function(const struct gtrain_stream *, const void *, struct gtrain_failure *);

#define ROW(options, field, flag, kind)                                                            \
    GTRAIN_OPTION(struct options, field), .name = (flag), .type = GTRAIN_OPTION_##kind

static bool push(struct gtrain_job *job, int device, op_function *run, const void *arguments,
                 size_t bytes, struct gtrain_variable *writes, struct gtrain_failure *err)
{
    const struct gtrain_op op = {.size = sizeof op,
                                 .name = "probing",
                                 .device = device,
                                 .run = run,
                                 .arguments = arguments,
                                 .arguments_size = bytes,
                                 .writes = {writes}};
    return job->api->push(job, &op, err);
}

/* The operator */

enum hook { HOOK_NONE, HOOK_PREPARE, HOOK_OPEN, HOOK_LOSS, HOOK_STEP, HOOK_HOST };
enum meeting { MEET_NOWHERE, MEET_ON_DEVICES, MEET_ON_HOST };

struct probe_options {
    double invert, block_ms;
    bool fade, count;
    int fail, meet;
};

struct probe {
    int64_t calls;
    struct latch meeting;
};

static bool probe_is_wanted(const void *options)
{
    const struct probe_options *o = options;
    return o->invert || o->block_ms || o->fade || o->count || o->fail || o->meet;
}

static bool pass(const struct gtrain_job *job, enum hook hook, struct gtrain_failure *err)
{
    return ((const struct probe_options *)job->options)->fail != (int)hook ||
           gtrain_fail(err, GTRAIN_FAIL_OTHER, "told to fail");
}

static bool probe_prepare(struct gtrain_job *job, struct gtrain_failure *err)
{
    return (job->state = calloc(1, sizeof(struct probe))) && pass(job, HOOK_PREPARE, err);
}

static bool probe_open(struct gtrain_job *job, const struct gtrain_checkpoint *checkpoint,
                       struct gtrain_failure *err)
{
    struct probe *p = job->state;
    const int64_t none = 0, *calls = &none;
    if (checkpoint &&
        !(calls = job->api->checkpoint_find(checkpoint, "calls", &(size_t){sizeof *calls}, err)))
        return false;
    p->calls = *calls;
    p->meeting.remaining = job->device_count;
    return pass(job, HOOK_OPEN, err);
}

static bool probe_save(struct gtrain_job *job, struct gtrain_checkpoint *checkpoint,
                       struct gtrain_failure *err)
{
    int64_t *calls = job->api->checkpoint_add(checkpoint, "calls", sizeof *calls, err);
    if (calls)
        *calls = ((const struct probe *)job->state)->calls;
    return calls;
}

static void probe_close(struct gtrain_job *job) { free(job->state); }

/* The mean squared distance to the photograph's negative. */
static bool probe_image_loss(const struct gtrain_stream *stream, const struct gtrain_image_loss *l,
                             struct gtrain_failure *err)
{
    double weight = ((const struct probe_options *)stream->job->options)->invert;
    double mean = 1 / (3.0 * l->width * l->height), loss = 0;
    for (int i = 0; weight && i < 3 * l->width * l->height; i++) {
        int x = i % l->width, y = i / l->width % l->height, c = i / l->width / l->height;
        size_t at = gtrain_pixel_index(l, c, x, y);
        double error =
            gtrain_is_masked(l, x, y) ? 0 : l->image[at] - 1 + gtrain_target_at(l, c, x, y);
        l->gradient[at] += (float)(2 * weight * mean * error);
        loss += mean * error * error;
    }
    if (weight && stream->device == 0)
        stream->job->api->set_metric(stream->job, 1, loss);
    return l->view_name[0] && pass(stream->job, HOOK_LOSS, err);
}

static bool run_fade(const struct gtrain_stream *stream, const void *arguments,
                     struct gtrain_failure *err)
{
    (void)stream, (void)err;
    const struct gtrain_gaussians *g = arguments;
    for (size_t i = 0; i < g->count; i++) {
        g->geometry[gtrain_geometry_index(g, i, GTRAIN_OPACITY_LOGIT)] = -1;
        g->colour[gtrain_colour_index(g, i, 1)] = 0.25f;
    }
    return true;
}

static bool run_block(const struct gtrain_stream *stream, const void *arguments,
                      struct gtrain_failure *err)
{
    (void)arguments;
    usleep((useconds_t)(1000 * ((const struct probe_options *)stream->job->options)->block_ms));
    return pass(stream->job, HOOK_HOST, err);
}

static bool run_meet(const struct gtrain_stream *stream, const void *arguments,
                     struct gtrain_failure *err)
{
    (void)arguments;
    if (!latch_meet(&((struct probe *)stream->job->state)->meeting))
        return gtrain_fail(err, GTRAIN_FAIL_OTHER, "nobody came");
    stream->job->api->log(stream->job, GTRAIN_LOG_INFO, "met on %d", stream->device);
    return true;
}

static bool probe_after_step(struct gtrain_job *job, const struct gtrain_gaussians *const *parts,
                             struct gtrain_failure *err)
{
    const struct probe_options *o = job->options;
    struct probe *p = job->state;
    job->api->set_metric(job, 0, (double)++p->calls);
    bool ok = pass(job, HOOK_STEP, err);
    for (int d = 0; ok && d < job->device_count; d++) {
        struct gtrain_variable *model = parts[d]->variable;
        if (o->fade)
            ok = push(job, d, run_fade, parts[d], sizeof *parts[d], model, err);
        if (ok && (o->block_ms || o->fail == HOOK_HOST))
            ok = push(job, GTRAIN_HOST, run_block, NULL, 0, model, err);
        if (ok && o->meet && p->calls == 1)
            ok =
                push(job, o->meet == MEET_ON_HOST ? GTRAIN_HOST : d, run_meet, NULL, 0, model, err);
    }
    return ok;
}

static const struct gtrain_option probe_rows[] = {
    {ROW(probe_options, invert, "invert", NUMBER), .max = 1e6},
    {ROW(probe_options, block_ms, "block-ms", NUMBER), .max = 1e6},
    {ROW(probe_options, fade, "fade", FLAG), .help = "A \033[31mred\033[0m flag"},
    {ROW(probe_options, count, "count", FLAG)},
    {ROW(probe_options, fail, "fail-in", CHOICE), .choices = "none|prepare|open|loss|step|host"},
    {ROW(probe_options, meet, "meet", CHOICE), .choices = "nowhere|devices|host"},
    {0},
};

static const struct gtrain_operator probe = {
    .size = sizeof probe,
    .name = "probe",
    .device_types = GTRAIN_DEVICE_CPU,
    .options = probe_rows,
    .options_size = sizeof(struct probe_options),
    .metrics = {"calls", "inverted"},
    .is_wanted = probe_is_wanted,
    .prepare = probe_prepare,
    .open = probe_open,
    .save = probe_save,
    .close = probe_close,
    .image_loss = probe_image_loss,
    .after_step = probe_after_step,
};

/* The kind. Each step adds up rank + 1 over all ranks, from inside a host op. */

enum misuse {
    BY_NOTHING,
    BY_EARLY,
    BY_DEVICE,
    BY_ARGUMENTS,
    BY_WAIT,
    BY_SILENCE,
    BY_MEMORY,
    BY_GRADIENTS
};
enum { FLOODERS = 4, FLOOD_OPS = 500 };

struct tally_options {
    int misuse;
    bool flood;
    int64_t size;
    char label[GTRAIN_TEXT_SIZE], start[GTRAIN_PATH_SIZE];
};

struct tally {
    float total, shares[GTRAIN_MAX_DEVICES], sum;
    float *values[GTRAIN_MAX_DEVICES];
    struct gtrain_variable *variables[GTRAIN_MAX_DEVICES], *turn;
    pthread_t flooders[FLOODERS];
    int flooder_count;
    atomic_int pushed, ran, cancelled;
};

static bool tally_prepare(struct gtrain_job *job, struct gtrain_failure *err)
{
    const struct tally_options *o = job->options;
    struct tally *t = job->state = calloc(1, sizeof *t);
    char digits[16] = "";
    int fd = o->start[0] ? job->api->open_input(job, o->start, err) : -1;
    if (fd >= 0 && t && read(fd, digits, sizeof digits - 1) > 0)
        t->total = strtof(digits, NULL);
    if (fd >= 0)
        close(fd);
    return t && (fd >= 0 || !o->start[0]) &&
           (o->misuse != BY_EARLY || job->api->add_variable(job, err));
}

static bool tally_open(struct gtrain_job *job, const struct gtrain_checkpoint *checkpoint,
                       struct gtrain_failure *err)
{
    struct tally *t = job->state;
    const float *total =
        checkpoint ? job->api->checkpoint_find(checkpoint, "total", &(size_t){0}, err) : &t->total;
    if (!total)
        return false;
    t->total = *total;
    for (int d = 0; d < job->device_count; d++) {
        struct gtrain_buffer *buffer = job->api->allocate(job, d, 2 * sizeof(float), err);
        if (!buffer || !(t->variables[d] = job->api->add_variable(job, err)))
            return false;
        t->values[d] = buffer->data;
        t->shares[d] = (float)(job->first_rank + d + 1);
    }
    return (t->turn = job->api->add_variable(job, err));
}

static bool run_fill(const struct gtrain_stream *stream, const void *arguments,
                     struct gtrain_failure *err)
{
    (void)arguments;
    const struct gtrain_api *api = stream->job->api;
    struct tally *t = stream->job->state;
    float *values = t->values[stream->device];
    return api->zero(stream, values, 2 * sizeof(float), err) &&
           api->upload(stream, values + 1, &t->shares[stream->device], sizeof(float), err);
}

static bool run_read(const struct gtrain_stream *stream, const void *arguments,
                     struct gtrain_failure *err)
{
    (void)arguments;
    struct tally *t = stream->job->state;
    return stream->job->api->download(stream, &t->sum, t->values[0] + 1, sizeof(float), err);
}

static bool run_round(const struct gtrain_stream *stream, const void *arguments,
                      struct gtrain_failure *err)
{
    (void)arguments;
    struct gtrain_job *job = stream->job;
    struct tally *t = job->state;
    for (int d = 0; d < job->device_count; d++)
        if (!push(job, d, run_fill, NULL, 0, t->variables[d], err))
            return false;
    if (!job->api->all_reduce(job, t->values, 2, t->variables, err) ||
        !push(job, 0, run_read, NULL, 0, t->variables[0], err) ||
        !job->api->wait(job, t->variables[0], err))
        return false;
    job->api->set_metric(job, 0, t->total += t->sum);
    return true;
}

static bool run_wait(const struct gtrain_stream *stream, const void *arguments,
                     struct gtrain_failure *err)
{
    (void)arguments;
    return stream->job->api->wait(stream->job, ((struct tally *)stream->job->state)->turn, err);
}

static void on_drop_cancelled(struct gtrain_job *job, const void *arguments)
{
    (void)arguments;
    ((struct tally *)job->state)->cancelled++;
}

/* One in a hundred holds its variable until the job stops, so that others are still queued. */
static bool run_drop(const struct gtrain_stream *stream, const void *arguments,
                     struct gtrain_failure *err)
{
    (void)err;
    ((struct tally *)stream->job->state)->ran++;
    while (*(const int *)arguments % 100 == 99 && !stream->job->api->is_stopping(stream->job))
        usleep(1000);
    return true;
}

static void *flood(void *argument)
{
    struct gtrain_job *job = argument;
    struct tally *t = job->state;
    struct gtrain_failure err;
    for (int i = 0; i < FLOOD_OPS; i++) {
        const struct gtrain_op op = {.size = sizeof op,
                                     .name = "drop",
                                     .device = i % 2 ? GTRAIN_HOST : i / 2 % job->device_count,
                                     .run = run_drop,
                                     .on_cancel = on_drop_cancelled,
                                     .arguments = &i,
                                     .arguments_size = sizeof i,
                                     .writes = {t->turn}};
        t->pushed += job->api->push(job, &op, &err);
    }
    job->api->log(job, GTRAIN_LOG_INFO, "flooded");
    return NULL;
}

static bool tally_step(struct gtrain_job *job, struct gtrain_failure *err)
{
    const struct tally_options *o = job->options;
    struct tally *t = job->state;
    while (o->flood && t->flooder_count < FLOODERS &&
           pthread_create(&t->flooders[t->flooder_count], NULL, flood, job) == 0)
        t->flooder_count++;
    switch (o->misuse) {
    case BY_DEVICE:
        return push(job, job->device_count, run_fill, NULL, 0, NULL, err);
    case BY_ARGUMENTS:
        return push(job, 0, run_fill, o, sizeof *o, NULL, err);
    case BY_WAIT:
        return push(job, 0, run_wait, NULL, 0, NULL, err);
    case BY_SILENCE:
        return false;
    case BY_MEMORY:
        return job->api->allocate(job, 0, (size_t)1 << 50, err);
    case BY_GRADIENTS:
        return job->api->gradients_submit(job, err);
    default:
        return push(job, GTRAIN_HOST, run_round, NULL, 0, t->turn, err);
    }
}

static bool tally_save(struct gtrain_job *job, struct gtrain_checkpoint *checkpoint,
                       struct gtrain_failure *err)
{
    float *total = job->api->checkpoint_add(checkpoint, "total", sizeof *total, err);
    if (total)
        *total = ((const struct tally *)job->state)->total;
    return total;
}

static bool tally_write_results(const struct gtrain_api *api,
                                const struct gtrain_checkpoint *checkpoint, const char *folder,
                                struct gtrain_failure *err)
{
    char path[GTRAIN_PATH_SIZE];
    snprintf(path, sizeof path, "%s/total.txt", folder);
    const float *total = api->checkpoint_find(checkpoint, "total", &(size_t){sizeof *total}, err);
    FILE *file = total ? fopen(path, "we") : NULL;
    if (!file)
        return false;
    fprintf(file, "%.0f", *total);
    return fclose(file) == 0;
}

static void tally_close(struct gtrain_job *job)
{
    struct tally *t = job->state;
    for (int i = 0; t && i < t->flooder_count; i++)
        pthread_join(t->flooders[i], NULL);
    if (t && t->flooder_count)
        job->api->log(job, GTRAIN_LOG_INFO, "pushed %d, ran %d, cancelled %d", t->pushed, t->ran,
                      t->cancelled);
    free(t);
}

static const struct gtrain_option tally_rows[] = {
    {ROW(tally_options, misuse, "misuse", CHOICE),
     .choices = "nothing|early|device|arguments|wait|silence|memory|gradients"},
    {ROW(tally_options, flood, "flood", FLAG)},
    {ROW(tally_options, size, "size", INT), .max = 9, .help = "Named like a flag of gtrainctl"},
    {ROW(tally_options, label, "exposure", TEXT), .help = "Named like a splat flag"},
    {ROW(tally_options, start, "start", PATH), .help = "A file with the first total"},
    {0},
};

#ifndef TALLY_VERSION
#define TALLY_VERSION 1
#endif

static const struct gtrain_kind tally = {
    .size = sizeof tally,
    .name = "tally",
    .help = "Adds up the ranks",
    .device_types = GTRAIN_DEVICE_CPU | GTRAIN_DEVICE_CUDA,
    .options = tally_rows,
    .options_size = sizeof(struct tally_options),
    .metrics = {"total"},
    .checkpoint_version = TALLY_VERSION,
    .prepare = tally_prepare,
    .open = tally_open,
    .step = tally_step,
    .save = tally_save,
    .write_results = tally_write_results,
    .close = tally_close,
};

const struct gtrain_plugin gtrain_plugin = {
    GTRAIN_PLUGIN,
    .name = "probe",
    .kinds = (const struct gtrain_kind *const[]){&tally, NULL},
    .operators = (const struct gtrain_operator *const[]){&probe, NULL},
};
