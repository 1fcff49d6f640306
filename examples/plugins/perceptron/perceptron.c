/* A kind of job that trains a classifier. Each device has the whole network and a share of each
 * batch. A CPU device's memory is the host's, so between ops the runner reads and writes it. */
#include <cblas.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "network.h"
#include "safetensors.h"

enum { METRIC_LOSS, METRIC_ACCURACY, METRIC_LAYERS };
enum { USUAL_STEPS = 4000, TEST_EVERY = 500, MAX_BATCH = 4096 };

#define USUAL_GREY 0.3f /* Inputs near zero let Adam take larger steps, and stale ones. */

struct options {
    int64_t width, layers, add_layer_at, batch, seed;
    double rate;
};

/* With the weights and moments, all that a checkpoint needs. */
struct facts {
    struct shape shape;
    uint32_t checksum;
    float loss;
    int64_t updates;
};

struct replica {
    struct gtrain_buffer *state, *work;
    struct gtrain_variable *variable; /* Stands for both. */
};

struct perceptron {
    struct dataset train, test;
    struct facts facts; /* Only device 0's ops touch `loss`, and the runner the rest. */
    struct replica replicas[GTRAIN_MAX_DEVICES];
};

/* Every op's arguments. */
struct work {
    struct shape shape;
    int64_t number; /* Of the step, or of the update. */
    float rate;
    float *gradient; /* The network's, and then the loss, so that it is summed too. */
    const float *sum;
};

typedef bool op_function(const struct gtrain_stream *, const void *, struct gtrain_failure *);

static struct replica *replica_of(const struct gtrain_stream *stream)
{
    return &((struct perceptron *)stream->job->state)->replicas[stream->device];
}

static void put_picture(struct batch batch, size_t row, const struct dataset *d, size_t picture)
{
    for (size_t i = 0; i < PIXELS; i++)
        batch.work[row * PIXELS + i] =
            (float)d->pixels[picture * PIXELS + i] * (1 / 255.0f) - USUAL_GREY;
}

/* The pictures follow from the seed and the step alone, on any number of devices. */
static bool run_backward(const struct gtrain_stream *stream, const void *arguments,
                         struct gtrain_failure *err)
{
    (void)err;
    const struct gtrain_job *job = stream->job;
    const struct perceptron *p = job->state;
    const struct options *o = job->options;
    const struct work *w = arguments;
    uint8_t labels[MAX_BATCH];
    struct batch batch = {0, labels, replica_of(stream)->work->data};
    for (int64_t i = job->first_rank + stream->device; i < o->batch; i += job->rank_count) {
        size_t picture = random_at(~(uint64_t)o->seed, w->number * o->batch + i) % p->train.count;
        put_picture(batch, batch.count, &p->train, picture);
        labels[batch.count++] = p->train.labels[picture];
    }
    w->gradient[network_floats(w->shape)] = network_backward(
        w->shape, replica_of(stream)->state->data, batch, 1 / (float)o->batch, w->gradient);
    return true;
}

static bool run_adam(const struct gtrain_stream *stream, const void *arguments,
                     struct gtrain_failure *err)
{
    struct facts *facts = &((struct perceptron *)stream->job->state)->facts;
    const struct work *w = arguments;
    float loss = w->sum[network_floats(w->shape)];
    if (!isfinite(loss))
        return gtrain_fail(err, GTRAIN_FAIL_OTHER, "the loss is not finite; try a lower --rate");
    network_adam(network_floats(w->shape), replica_of(stream)->state->data, w->sum, w->rate,
                 w->number);
    if (stream->device == 0) {
        facts->loss += (loss - facts->loss) / fminf((float)w->number, 50);
        stream->job->api->set_metric(stream->job, METRIC_LOSS, facts->loss);
    }
    return true;
}

static bool run_test(const struct gtrain_stream *stream, const void *arguments,
                     struct gtrain_failure *err)
{
    (void)err;
    const struct dataset *d = &((const struct perceptron *)stream->job->state)->test;
    const struct work *w = arguments;
    size_t most = (size_t)((const struct options *)stream->job->options)->batch, right = 0;
    for (size_t first = 0; first < d->count; first += most) {
        struct batch batch = {0, d->labels + first, replica_of(stream)->work->data};
        for (; (size_t)batch.count < most && first + batch.count < d->count; batch.count++)
            put_picture(batch, batch.count, d, first + batch.count);
        right += network_test(w->shape, replica_of(stream)->state->data, batch);
    }
    stream->job->api->set_metric(stream->job, METRIC_ACCURACY, (double)right / (double)d->count);
    return true;
}

static bool push(struct gtrain_job *job, const char *name, op_function *run, int device,
                 struct work work, struct gtrain_variable *gradients, struct gtrain_failure *err)
{
    const struct perceptron *p = job->state;
    work.shape = p->facts.shape;
    const struct gtrain_op op = {.size = sizeof op,
                                 .name = name,
                                 .device = device,
                                 .run = run,
                                 .arguments = &work,
                                 .arguments_size = sizeof work,
                                 .writes = {p->replicas[device].variable, gradients}};
    return job->api->push(job, &op, err);
}

static bool on_prepare(struct gtrain_job *job, struct gtrain_failure *err)
{
    struct perceptron *p = job->state = calloc(1, sizeof *p);
    if (!p)
        return gtrain_fail(err, GTRAIN_FAIL_MEMORY, "no memory for a perceptron");
    if (!job->steps)
        job->steps = USUAL_STEPS;
    return dataset_open(&p->train, job, "train", err) && dataset_open(&p->test, job, "t10k", err);
}

/* Gives a replica memory for the present shape, and the weights and moments of one no larger. */
static bool fit_replica(struct gtrain_job *job, int device, const float *from, size_t from_floats,
                        struct gtrain_failure *err)
{
    struct perceptron *p = job->state;
    struct replica *r = &p->replicas[device], old = *r;
    size_t floats = network_floats(p->facts.shape);
    size_t work =
        network_work_floats(p->facts.shape, (int)((const struct options *)job->options)->batch);
    if (!(r->state = job->api->allocate(job, device, 3 * floats * sizeof(float), err)) ||
        !(r->work = job->api->allocate(job, device, work * sizeof(float), err)))
        return false;
    float *state = memset(r->state->data, 0, r->state->bytes);
    for (size_t i = 0; from && i < 3; i++)
        memcpy(state + i * floats, from + i * from_floats, from_floats * sizeof(float));
    job->api->release(job, old.state);
    job->api->release(job, old.work);
    job->api->set_metric(job, METRIC_LAYERS, p->facts.shape.hidden_layers);
    return true;
}

static const float *read_checkpoint(const struct gtrain_api *api,
                                    const struct gtrain_checkpoint *checkpoint, struct facts *facts,
                                    struct gtrain_failure *err)
{
    const struct facts *saved =
        api->checkpoint_find(checkpoint, "facts", &(size_t){sizeof *saved}, err);
    if (!saved)
        return NULL;
    *facts = *saved;
    size_t bytes = 3 * network_floats(facts->shape) * sizeof(float);
    return api->checkpoint_find(checkpoint, "state", &bytes, err);
}

static bool on_open(struct gtrain_job *job, const struct gtrain_checkpoint *checkpoint,
                    struct gtrain_failure *err)
{
    struct perceptron *p = job->state;
    const struct options *o = job->options;
    const float *saved = NULL;
    p->facts = (struct facts){{(int)o->width, (int)o->layers}, p->train.checksum, 0, 0};
    if (o->batch < job->rank_count)
        return gtrain_fail(err, GTRAIN_FAIL_USAGE, "--batch must give each device a picture");
    if (checkpoint && !(saved = read_checkpoint(job->api, checkpoint, &p->facts, err)))
        return false;
    if (p->facts.checksum != p->train.checksum)
        return gtrain_fail(err, GTRAIN_FAIL_INPUT,
                           "the pictures have changed since the checkpoint");
    for (int d = 0; d < job->device_count; d++) {
        if (!(p->replicas[d].variable = job->api->add_variable(job, err)) ||
            !fit_replica(job, d, saved, network_floats(p->facts.shape), err))
            return false;
        if (!saved)
            network_randomise(p->facts.shape, p->replicas[d].state->data, (uint64_t)o->seed);
    }
    return true;
}

static bool add_layer(struct gtrain_job *job, struct gtrain_failure *err)
{
    struct perceptron *p = job->state;
    size_t floats_before = network_floats(p->facts.shape);
    if (!job->api->gradients_flush(job, err) || !job->api->wait(job, NULL, err))
        return false;
    p->facts.shape.hidden_layers++;
    for (int d = 0; d < job->device_count; d++) {
        if (!fit_replica(job, d, p->replicas[d].state->data, floats_before, err))
            return false;
        network_make_identity(p->facts.shape, p->replicas[d].state->data);
    }
    job->api->log(job, GTRAIN_LOG_INFO, "added hidden layer %d", p->facts.shape.hidden_layers);
    return true;
}

static bool on_step(struct gtrain_job *job, struct gtrain_failure *err)
{
    const struct gtrain_api *api = job->api;
    const struct shape *shape = &((const struct perceptron *)job->state)->facts.shape;
    int64_t grows_at = ((const struct options *)job->options)->add_layer_at;
    if ((grows_at && job->step == grows_at && !add_layer(job, err)) ||
        !api->gradients_begin(job, shape->hidden_layers, network_floats(*shape) + 1, err))
        return false;
    for (int d = 0; d < job->device_count; d++) {
        struct gtrain_variable *variable;
        struct work work = {.number = job->step,
                            .gradient = api->gradients(job, d, &variable, err)};
        if (!work.gradient || !push(job, "backward", run_backward, d, work, variable, err))
            return false;
    }
    bool is_last = job->step + 1 == job->steps,
         tests = is_last || (job->step + 1) % TEST_EVERY == 0;
    return api->gradients_submit(job, err) && (!is_last || api->gradients_flush(job, err)) &&
           (!tests || push(job, "test", run_test, 0, (struct work){0}, NULL, err));
}

/* The rate falls to zero along a cosine. */
static bool on_apply(struct gtrain_job *job, int device, const float *sum,
                     struct gtrain_variable *variable, struct gtrain_failure *err)
{
    struct facts *facts = &((struct perceptron *)job->state)->facts;
    facts->updates += device == 0;
    double fall = 0.5 + 0.5 * cos(M_PI * (double)(facts->updates - 1) / (double)job->steps);
    float rate = (float)(((const struct options *)job->options)->rate * fall);
    struct work work = {.number = facts->updates, .rate = rate, .sum = sum};
    return push(job, "adam", run_adam, device, work, variable, err);
}

static bool on_save(struct gtrain_job *job, struct gtrain_checkpoint *checkpoint,
                    struct gtrain_failure *err)
{
    const struct perceptron *p = job->state;
    const struct gtrain_buffer *state = p->replicas[0].state;
    struct facts *facts = job->api->checkpoint_add(checkpoint, "facts", sizeof *facts, err);
    void *copy = facts ? job->api->checkpoint_add(checkpoint, "state", state->bytes, err) : NULL;
    if (!copy)
        return false;
    *facts = p->facts;
    memcpy(copy, state->data, state->bytes);
    return true;
}

static bool on_write_results(const struct gtrain_api *api,
                             const struct gtrain_checkpoint *checkpoint, const char *folder,
                             struct gtrain_failure *err)
{
    struct facts facts;
    char path[GTRAIN_PATH_SIZE];
    const float *weights = read_checkpoint(api, checkpoint, &facts, err);
    snprintf(path, sizeof path, "%s/model.safetensors", folder);
    return weights && safetensors_write(path, facts.shape, weights, err);
}

static void on_close(struct gtrain_job *job)
{
    struct perceptron *p = job->state;
    if (!p)
        return;
    dataset_close(&p->train);
    dataset_close(&p->test);
    free(p);
}

/* The devices are the parallelism, and BLAS's own threads would compete with them. */
__attribute__((constructor)) static void on_load(void) { openblas_set_num_threads(1); }

/* clang-format off */
static const struct gtrain_option option_rows[] = {
    {GTRAIN_OPTION(struct options, width), .name = "width", .type = GTRAIN_OPTION_INT, .min = 1,
     .max = 8192, .preset = "256", .help = "Units in each hidden layer"},
    {GTRAIN_OPTION(struct options, layers), .name = "layers", .type = GTRAIN_OPTION_INT, .min = 1,
     .max = MAX_HIDDEN_LAYERS - 1, .preset = "1", .help = "Hidden layers at the start"},
    {GTRAIN_OPTION(struct options, add_layer_at), .name = "add-layer-at", .type = GTRAIN_OPTION_INT,
     .min = 1, .max = 1e12, .help = "Add a hidden layer after this step"},
    {GTRAIN_OPTION(struct options, batch), .name = "batch", .type = GTRAIN_OPTION_INT, .min = 1,
     .max = MAX_BATCH, .preset = "128", .help = "Pictures in a step, over all devices"},
    {GTRAIN_OPTION(struct options, rate), .name = "rate", .type = GTRAIN_OPTION_NUMBER, .max = 1,
     .preset = "0.002", .help = "Adam's learning rate at the start"},
    {GTRAIN_OPTION(struct options, seed), .name = "seed", .type = GTRAIN_OPTION_INT, .max = 1e15,
     .preset = "0", .help = "The same seed gives the same model"},
    {0},
};
/* clang-format on */

static const struct gtrain_kind perceptron = {
    .size = sizeof perceptron,
    .name = "perceptron",
    .help = "A classifier for a folder with Fashion-MNIST",
    .device_types = GTRAIN_DEVICE_CPU,
    .options = option_rows,
    .options_size = sizeof(struct options),
    .metrics = {[METRIC_LOSS] = "loss", [METRIC_ACCURACY] = "accuracy", [METRIC_LAYERS] = "layers"},
    .checkpoint_version = 1,
    .prepare = on_prepare,
    .open = on_open,
    .step = on_step,
    .apply = on_apply,
    .save = on_save,
    .write_results = on_write_results,
    .close = on_close,
};

const struct gtrain_plugin gtrain_plugin = {
    GTRAIN_PLUGIN,
    .name = "perceptron",
    .version = "1.0",
    .kinds = (const struct gtrain_kind *const[]){&perceptron, NULL},
};
