/* What a plugin calls. The runtime asserts on our own mistakes; a plugin's fail its job. */
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/plugin/part.h"
#include "runtime/stream.h"
#include "runtime/team.h"

struct plugin_buffer {
    struct gtrain_buffer shown; /* First, so that the plugin's handle leads here. */
    struct link link;
    struct block *block;
    struct stream *stream;
};

/* An op's arguments, for the engine. */
struct errand {
    struct plugin_job *job;
    bool (*run)(const struct gtrain_stream *, const void *, struct gtrain_failure *);
    void (*on_cancel)(struct gtrain_job *, const void *);
    int device;
    alignas(max_align_t) unsigned char arguments[GTRAIN_OP_ARGUMENTS_SIZE];
};

_Static_assert(sizeof(struct errand) <= OP_MAX_ARGUMENT_BYTES, "an op copies it");

static struct plugin_job *job_of(struct gtrain_job *shown) { return (struct plugin_job *)shown; }
static struct error *error_of(struct gtrain_failure *err) { return (struct error *)err; }

static struct stream *stream_of(const struct gtrain_stream *shown)
{
    return ((const struct plugin_stream *)shown)->stream;
}

static bool check_open(const struct plugin_job *job, struct error *err)
{
    return job->scope || error_set(err, ERR_USAGE, "the job has no devices before 'open'");
}

static bool check_device(const struct plugin_job *job, int device, struct error *err)
{
    return check_open(job, err) &&
           ((device >= 0 && device < job->shown.device_count) ||
            error_set(err, ERR_USAGE, "there is no device %d among the job's %d", device,
                      job->shown.device_count));
}

/* The job and its log */

PRINTF_LIKE(3) static void api_log(struct gtrain_job *job, int level, const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    job_log(job_of(job)->host, CLAMP(level, LOG_INFO, LOG_ERROR), "%s", line);
}

static void api_set_metric(struct gtrain_job *job, int index, double value)
{
    if (index >= 0 && index < job_of(job)->part->metric_count)
        job_of(job)->metrics[index] = value;
}

static bool api_is_stopping(struct gtrain_job *shown)
{
    const struct plugin_job *job = job_of(shown);
    return atomic_load(job->host->cancelled) || (job->scope && scope_has_failed(job->scope));
}

static int api_open_input(struct gtrain_job *job, const char *path, struct gtrain_failure *err)
{
    int fd;
    if (job_open_input(job_of(job)->host, path, &fd, error_of(err)))
        return fd;
    error_format_prefix(error_of(err), "%s", path);
    return -1;
}

/* Ops */

struct plugin_stream plugin_stream_of(struct plugin_job *job, struct stream *stream, int device)
{
    const struct team *team = stream ? stream_team(stream) : NULL;
    const struct backend *backend = stream ? stream->device->backend : NULL;
    struct gtrain_stream shown = {
        .size = sizeof shown,
        .job = &job->shown,
        .device = device,
        .threads = team ? (int)team_size(team) : 1,
        .cuda_stream = backend && backend->native_stream ? backend->native_stream(stream) : NULL};
    return (struct plugin_stream){shown, stream};
}

static struct gtrain_variable *api_add_variable(struct gtrain_job *job, struct gtrain_failure *err)
{
    struct variable *variable;
    bool ok = check_open(job_of(job), error_of(err)) &&
              scope_add_variable(job_of(job)->scope, &variable, error_of(err));
    return ok ? (struct gtrain_variable *)variable : NULL;
}

static bool run_errand(struct stream *stream, const void *arguments, struct error *err)
{
    const struct errand *errand = arguments;
    struct plugin_stream on = plugin_stream_of(errand->job, stream, errand->device);
    return plugin_result(errand->run(&on.shown, errand->arguments, plugin_failure(err)), err);
}

static void on_errand_skipped(const void *arguments)
{
    const struct errand *errand = arguments;
    errand->on_cancel(&errand->job->shown, errand->arguments);
}

static bool check_op(const struct plugin_job *job, const struct gtrain_op *op, struct error *err)
{
    if (!op->name || !op->run)
        return error_set(err, ERR_USAGE, "an op needs its 'size', 'name' and 'run'");
    if (op->arguments_size > GTRAIN_OP_ARGUMENTS_SIZE || (op->arguments_size && !op->arguments))
        return error_set(err, ERR_USAGE, "%s: an op takes up to %d bytes, at 'arguments'", op->name,
                         GTRAIN_OP_ARGUMENTS_SIZE);
    return (op->device == GTRAIN_HOST ? check_open(job, err)
                                      : check_device(job, op->device, err)) ||
           error_prefix(err, "%s", op->name);
}

static bool api_push(struct gtrain_job *shown, const struct gtrain_op *given,
                     struct gtrain_failure *err)
{
    struct plugin_job *job = job_of(shown);
    struct gtrain_op op = {0};
    memcpy(&op, given, MIN(given->size, sizeof op));
    if (!check_op(job, &op, error_of(err)))
        return false;
    struct errand errand;
    errand.job = job;
    errand.run = op.run;
    errand.on_cancel = op.on_cancel;
    errand.device = op.device;
    if (op.arguments_size)
        memcpy(errand.arguments, op.arguments, op.arguments_size);
    struct op ours = {.name = op.name,
                      .device = op.device == GTRAIN_HOST ? NULL : job->devices.devices[op.device],
                      .may_block = true,
                      .run = run_errand,
                      .on_skipped = op.on_cancel ? on_errand_skipped : NULL,
                      .arguments = &errand,
                      .argument_bytes = offsetof(struct errand, arguments) + op.arguments_size};
    for (size_t i = 0; i < GTRAIN_OP_VARIABLES; i++) {
        ours.reads[i] = (struct variable *)op.reads[i];
        ours.writes[i] = (struct variable *)op.writes[i];
    }
    return scope_push(job->scope, &ours, error_of(err));
}

static bool api_wait(struct gtrain_job *job, struct gtrain_variable *variable,
                     struct gtrain_failure *err)
{
    return check_open(job_of(job), error_of(err)) &&
           scope_wait_variable(job_of(job)->scope, (struct variable *)variable, error_of(err));
}

static bool api_all_reduce(struct gtrain_job *shown, float *const *values, size_t count,
                           struct gtrain_variable *const *variables, struct gtrain_failure *err)
{
    const struct plugin_job *job = job_of(shown);
    if (!check_open(job, error_of(err)))
        return false;
    struct flat_gradients buffers[MAX_DEVICES];
    for (int i = 0; i < shown->device_count; i++)
        buffers[i] = (struct flat_gradients){values[i], count, (struct variable *)variables[i], 0};
    return !job->communicator || reducer_push_sum(job->communicator, STREAM_COMPUTE, buffers,
                                                  job->devices.count, error_of(err));
}

/* Memory */

static struct gtrain_buffer *api_allocate(struct gtrain_job *shown, int device, size_t bytes,
                                          struct gtrain_failure *failure)
{
    struct plugin_job *job = job_of(shown);
    struct error *err = error_of(failure);
    if (!check_device(job, device, err))
        return NULL;
    struct plugin_buffer *buffer = malloc(sizeof *buffer);
    struct stream *stream = device_stream(job->devices.devices[device], STREAM_COMPUTE);
    if (!(buffer ? block_alloc(job->devices.accounts[device], stream, MAX(bytes, 1), &buffer->block,
                               err)
                 : error_set(err, ERR_MEMORY, "no host memory to keep track of a buffer"))) {
        free(buffer);
        return NULL;
    }
    buffer->shown = (struct gtrain_buffer){sizeof buffer->shown, block_data(buffer->block), bytes};
    buffer->stream = stream;
    pthread_mutex_lock(&job->lock);
    list_append(&job->buffers, &buffer->link);
    pthread_mutex_unlock(&job->lock);
    return &buffer->shown;
}

static void api_release(struct gtrain_job *job, struct gtrain_buffer *shown)
{
    struct plugin_buffer *buffer = (struct plugin_buffer *)shown;
    if (!buffer)
        return;
    pthread_mutex_lock(&job_of(job)->lock);
    list_remove(&buffer->link);
    pthread_mutex_unlock(&job_of(job)->lock);
    block_free(buffer->block, buffer->stream);
    free(buffer);
}

void plugin_job_release_buffers(struct plugin_job *job)
{
    LIST_EACH (at, &job->buffers)
        api_release(&job->shown, &LIST_ITEM(at, struct plugin_buffer, link)->shown);
}

/* Inside an op */

static bool check_on_device(const struct gtrain_stream *stream, struct gtrain_failure *err)
{
    return stream_of(stream) || gtrain_fail(err, GTRAIN_FAIL_USAGE, "a host op has no device");
}

static bool api_upload(const struct gtrain_stream *stream, void *to, const void *from, size_t bytes,
                       struct gtrain_failure *err)
{
    return check_on_device(stream, err) &&
           stream_upload(stream_of(stream), to, from, bytes, error_of(err));
}

static bool api_download(const struct gtrain_stream *stream, void *to, const void *from,
                         size_t bytes, struct gtrain_failure *err)
{
    return check_on_device(stream, err) &&
           stream_download(stream_of(stream), to, from, bytes, error_of(err));
}

static bool api_zero(const struct gtrain_stream *stream, void *to, size_t bytes,
                     struct gtrain_failure *err)
{
    return check_on_device(stream, err) && stream_zero(stream_of(stream), to, bytes, error_of(err));
}

static bool api_launched(const struct gtrain_stream *shown, int status, const char *name,
                         struct gtrain_failure *err)
{
    struct stream *stream = stream_of(shown);
    if (!stream || !stream->device->backend->check_native)
        return gtrain_fail(err, GTRAIN_FAIL_USAGE, "%s was launched off a GPU", name);
    return stream->device->backend->check_native(stream, status, name, error_of(err)) &&
           stream_issued(stream, name, error_of(err));
}

struct loop {
    gtrain_task *task;
    void *context;
};

static void run_task(void *context, size_t task, unsigned thread)
{
    const struct loop *loop = context;
    loop->task(loop->context, task, (int)thread);
}

static void api_parallel_for(const struct gtrain_stream *stream, size_t count, gtrain_task *task,
                             void *context)
{
    struct team *team = stream_of(stream) ? stream_team(stream_of(stream)) : NULL;
    team_run(team, count, run_task, &(struct loop){task, context});
}

/* Checkpoints */

static bool name_array(const struct gtrain_checkpoint *checkpoint, const char *name,
                       char full[SNAPSHOT_NAME_BYTES], struct error *err)
{
    enum { LONGEST = SNAPSHOT_NAME_BYTES - PLUGIN_NAME_LENGTH - 2 };
    snprintf(full, SNAPSHOT_NAME_BYTES, "%s/%s", checkpoint->part->name, name);
    return strlen(name) <= LONGEST ||
           error_set(err, ERR_USAGE, "the array name '%s' is over %d bytes", name, LONGEST);
}

static void *api_checkpoint_add(struct gtrain_checkpoint *checkpoint, const char *name,
                                size_t bytes, struct gtrain_failure *err)
{
    char full[SNAPSHOT_NAME_BYTES];
    void *data;
    bool ok = name_array(checkpoint, name, full, error_of(err)) &&
              snapshot_add(checkpoint->snapshot, full, bytes, &data, error_of(err));
    return ok ? data : NULL;
}

static const void *api_checkpoint_find(const struct gtrain_checkpoint *checkpoint, const char *name,
                                       size_t *bytes, struct gtrain_failure *err)
{
    char full[SNAPSHOT_NAME_BYTES];
    const void *data;
    if (!name_array(checkpoint, name, full, error_of(err)))
        return NULL;
    const struct snapshot_array *array = snapshot_find(checkpoint->snapshot, full);
    if (array && *bytes == 0)
        *bytes = array->bytes;
    return snapshot_get(checkpoint->snapshot, full, *bytes, &data, error_of(err)) ? data : NULL;
}

/* Gradients */

static bool check_reducer(const struct plugin_job *job, bool has_begun, struct error *err)
{
    if (!job->reducer)
        return error_set(err, ERR_USAGE, "gradients are for the steps of a kind that has 'apply'");
    return job->has_begun_gradients == has_begun ||
           error_set(err, ERR_USAGE, "gradients_begin and gradients_submit must take turns");
}

static bool api_gradients_begin(struct gtrain_job *shown, uint64_t generation, size_t count,
                                struct gtrain_failure *failure)
{
    struct plugin_job *job = job_of(shown);
    struct error *err = error_of(failure);
    if (count > SIZE_MAX / sizeof(float))
        return error_set(err, ERR_MEMORY, "%zu gradients cannot fit", count);
    if (!check_reducer(job, false, err) || !reducer_begin(job->reducer, generation, count, err))
        return false;
    job->generation = generation;
    job->has_begun_gradients = true;
    return true;
}

static float *api_gradients(struct gtrain_job *shown, int device, struct gtrain_variable **variable,
                            struct gtrain_failure *err)
{
    const struct plugin_job *job = job_of(shown);
    if (!check_reducer(job, true, error_of(err)) || !check_device(job, device, error_of(err)))
        return NULL;
    struct flat_gradients buffer = reducer_buffer(job->reducer, (size_t)device);
    *variable = (struct gtrain_variable *)buffer.variable;
    return buffer.values;
}

static bool api_gradients_submit(struct gtrain_job *shown, struct gtrain_failure *err)
{
    struct plugin_job *job = job_of(shown);
    if (!check_reducer(job, true, error_of(err)))
        return false;
    job->has_begun_gradients = false;
    return reducer_submit(job->reducer, error_of(err));
}

static bool api_gradients_flush(struct gtrain_job *shown, struct gtrain_failure *err)
{
    const struct plugin_job *job = job_of(shown);
    return check_reducer(job, false, error_of(err)) &&
           reducer_flush(job->reducer, job->generation, error_of(err));
}

const struct gtrain_api plugin_api = {
    .size = sizeof plugin_api,
    .log = api_log,
    .set_metric = api_set_metric,
    .is_stopping = api_is_stopping,
    .open_input = api_open_input,
    .add_variable = api_add_variable,
    .push = api_push,
    .wait = api_wait,
    .allocate = api_allocate,
    .release = api_release,
    .all_reduce = api_all_reduce,
    .upload = api_upload,
    .download = api_download,
    .zero = api_zero,
    .launched = api_launched,
    .parallel_for = api_parallel_for,
    .checkpoint_add = api_checkpoint_add,
    .checkpoint_find = api_checkpoint_find,
    .gradients_begin = api_gradients_begin,
    .gradients = api_gradients,
    .gradients_submit = api_gradients_submit,
    .gradients_flush = api_gradients_flush,
};
