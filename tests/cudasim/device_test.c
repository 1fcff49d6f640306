/* The real CUDA backend, under the engine and the allocator, on simulated GPUs. */
#include <stdlib.h>
#include <string.h>

#include "cudasim.h"
#include "runtime/engine.h"
#include "runtime/memory.h"
#include "runtime/transfer.h"
#include "tests/cudasim/planted.h"
#include "tests/support/harness.h"

enum { N = PLANTED_THREADS, BYTES = N * sizeof(unsigned), GPUS = 2 };

/* One job on two GPUs. Whatever fails, its wait says so. */
struct job {
    struct device_list list;
    struct engine *engine;
    struct scope *scope;
    struct variable *variable;
    struct account *accounts[GPUS];
    struct error err;
};

struct launch {
    const char *name;
    struct planted_args args;
    unsigned blocks;
};

static bool run_host_copy(struct stream *stream, const void *arguments, struct error *err)
{
    (void)stream, (void)err;
    const struct transfer *t = arguments;
    return memcpy(t->to, t->from, t->bytes);
}

static bool run_launch(struct stream *stream, const void *arguments, struct error *err)
{
    const struct launch *launch = arguments;
    planted_launch(PLANTED_COPY, launch->args, (uint3){launch->blocks, 1, 1}, (uint3){N, 1, 1},
                   stream_cuda(stream));
    return cuda_launched(stream, launch->name, err);
}

static void job_begin(struct job *job)
{
    if (!scope_open(job->engine, &job->scope, &job->err) ||
        !scope_add_variable(job->scope, &job->variable, &job->err))
        abort();
    for (int i = 0; i < GPUS; i++)
        if (!account_open(job->list.devices[i], &job->accounts[i], &job->err))
            abort();
}

static void job_end(struct job *job)
{
    scope_close(job->scope);
    for (int i = 0; i < GPUS; i++)
        account_close(job->accounts[i]);
}

static void job_open(struct job *job, enum allocator_strategy allocator)
{
    unsetenv("CUDA_VISIBLE_DEVICES");
    cudasim_restart((struct cudasim_machine){GPUS, CUDART_VERSION, 90, 1 << 30});
    if (!device_list_open(&job->list, &(struct device_settings){.allocator = allocator},
                          &job->err) ||
        !engine_open(&job->list, &job->engine, &job->err))
        abort();
    job_begin(job);
}

static void job_close(struct test *t, struct job *job)
{
    job_end(job);
    engine_close(job->engine);
    device_list_close(&job->list);
    CHECK(t, cudasim_counts().live_objects == 0);
}

static struct block *take_block(struct job *job, int gpu, enum stream_role role, size_t bytes)
{
    struct block *block = NULL;
    struct stream *stream = device_stream(job->list.devices[gpu], role);
    return block_alloc(job->accounts[gpu], stream, bytes, &block, &job->err) ? block : NULL;
}

static void *take(struct job *job, int gpu, size_t bytes)
{
    return block_data(take_block(job, gpu, STREAM_COMPUTE, bytes));
}

static void push(struct job *job, struct op op)
{
    op.name = "op";
    op.writes[0] = job->variable;
    bool pushed = scope_push(job->scope, &op, &job->err);
    (void)pushed;
}

/* A `gpu` of -1 is the host. */
static void move(struct job *job, int gpu, enum stream_role role, op_function *run,
                 struct transfer transfer)
{
    push(job, (struct op){.device = gpu < 0 ? NULL : job->list.devices[gpu],
                          .stream = role,
                          .run = run,
                          .arguments = &transfer,
                          .argument_bytes = sizeof transfer});
}

static void launch(struct job *job, int gpu, struct launch launch)
{
    push(job, (struct op){.device = job->list.devices[gpu],
                          .run = run_launch,
                          .arguments = &launch,
                          .argument_bytes = sizeof launch});
}

static bool says(const struct job *job, const char *text) { return strstr(job->err.text, text); }

/* Through an upload, a kernel and a download, on alternating streams. */
static bool round_trip_works(struct job *job, int gpu)
{
    unsigned sent[N] = {[N - 1] = 7}, got[N] = {1};
    unsigned *in = take(job, gpu, BYTES), *out = take(job, gpu, BYTES);
    move(job, gpu, STREAM_COPY, transfer_upload, (struct transfer){in, sent, BYTES});
    launch(job, gpu, (struct launch){"copy", {out, in, false}, 1});
    move(job, gpu, STREAM_COPY, transfer_download, (struct transfer){got, out, BYTES});
    return scope_wait_variable(job->scope, job->variable, &job->err) &&
           memcmp(sent, got, BYTES) == 0;
}

TEST(kernels_and_copies_work_on_every_gpu_with_and_without_the_cache)
{
    for (int cached = 0; cached < 2; cached++) {
        struct job job;
        job_open(&job, cached ? ALLOCATOR_GROW : ALLOCATOR_DIRECT);
        for (int gpu = 0; gpu < GPUS; gpu++)
            CHECK_THAT(t, round_trip_works(&job, gpu), "%s", job.err.text);
        job_close(t, &job);
    }
}

TEST(copies_larger_than_the_staging_arrive_whole)
{
    const size_t bytes = (35 << 20) + 3;
    struct job job;
    job_open(&job, ALLOCATOR_DIRECT);
    unsigned char *sent = malloc(bytes), *got = calloc(bytes, 1), *device = take(&job, 0, bytes);
    for (size_t i = 0; i < bytes; i++)
        sent[i] = i % 251;
    move(&job, 0, STREAM_COPY, transfer_upload, (struct transfer){device, sent, bytes});
    move(&job, 0, STREAM_COMPUTE, transfer_download, (struct transfer){got, device, bytes});
    CHECK(t, scope_wait(job.scope, &job.err) && memcmp(sent, got, bytes) == 0);
    job_close(t, &job);
    free(sent);
    free(got);
}

/* Each op writes the one variable, so the result must be that of doing them in order. */
TEST(random_copies_through_the_host_keep_their_order_across_streams_and_gpus)
{
    enum { SPAN = 64, HOST = GPUS };
    struct job job;
    job_open(&job, ALLOCATOR_GROW);
    unsigned char host[SPAN], want[GPUS + 1][SPAN] = {{0}}, *device[GPUS];
    for (int i = 0; i < SPAN; i++)
        host[i] = want[HOST][i] = i + 1;
    for (int gpu = 0; gpu < GPUS; gpu++) {
        device[gpu] = take(&job, gpu, SPAN);
        move(&job, gpu, STREAM_COPY, transfer_zero, (struct transfer){device[gpu], NULL, SPAN});
    }
    for (int i = 1; i <= 4000 && !t->failures; i++) {
        int gpu = random_below(&t->random, GPUS), role = random_below(&t->random, STREAM_COPY + 1);
        size_t bytes = 1 + random_below(&t->random, 8), kind = random_below(&t->random, 41);
        size_t to = random_below(&t->random, SPAN - 8), from = random_below(&t->random, SPAN - 8);
        if (kind == 40) {
            move(&job, -1, 0, run_host_copy,
                 (struct transfer){host + to % 16, host + 32 + from % 16, bytes});
            memcpy(want[HOST] + to % 16, want[HOST] + 32 + from % 16, bytes);
        } else if (kind % 2) {
            move(&job, gpu, role, transfer_upload,
                 (struct transfer){device[gpu] + to, host + from, bytes});
            memcpy(want[gpu] + to, want[HOST] + from, bytes);
        } else {
            move(&job, gpu, role, transfer_download,
                 (struct transfer){host + to, device[gpu] + from, bytes});
            memcpy(want[HOST] + to, want[gpu] + from, bytes);
        }
        if (i % 100)
            continue;
        CHECK(t, scope_wait_variable(job.scope, job.variable, &job.err));
        CHECK(t, memcmp(host, want[HOST], SPAN) == 0);
        for (int byte = 0; byte < SPAN; byte++)
            host[byte] = want[HOST][byte] = random_below(&t->random, 256);
    }
    job_close(t, &job);
}

TEST(a_freed_block_goes_to_another_stream_only_once_its_work_has_ended)
{
    struct job job;
    job_open(&job, ALLOCATOR_GROW);
    struct stream *compute = device_stream(job.list.devices[0], STREAM_COMPUTE);
    struct stream *copy = device_stream(job.list.devices[0], STREAM_COPY);
    struct block *block = take_block(&job, 0, STREAM_COMPUTE, BYTES);
    void *first = block_data(block);
    for (int i = 0; i < 20; i++)
        CHECK(t, stream_zero(compute, first, BYTES, &job.err));
    block_free(block, compute);
    void *other = block_data(take_block(&job, 0, STREAM_COPY, BYTES));
    CHECK(t, other != first && stream_zero(copy, other, BYTES, &job.err));
    CHECK(t, take(&job, 0, BYTES) == first);
    job_close(t, &job);
    CHECK(t, !cudasim_fault()[0]);
}

/* Steps 1 to 3 launch two kernels each, and the second of step 2 writes out of bounds. */
static void run_faulty_steps(struct job *job)
{
    unsigned *in = take(job, 1, BYTES), *out = take(job, 1, BYTES);
    move(job, 1, STREAM_COMPUTE, transfer_zero, (struct transfer){in, NULL, BYTES});
    if (!scope_wait(job->scope, &job->err))
        return;
    for (int step = 1; step <= 3; step++) {
        scope_set_step(job->scope, step);
        launch(job, 1, (struct launch){"innocent", {out, in, false}, 1});
        launch(job, 1, (struct launch){"culprit", {out, in, step == 2}, 1});
    }
}

TEST(sync_mode_names_the_kernel_the_step_and_the_device)
{
    struct job job;
    job_open(&job, ALLOCATOR_DIRECT);
    scope_set_sync(job.scope);
    run_faulty_steps(&job);
    CHECK(t, !scope_wait(job.scope, &job.err) && job.err.code == ERR_DEVICE);
    CHECK_THAT(t, says(&job, "culprit failed at step 2 on cuda:1: illegal memory access"), "%s",
               job.err.text);
    job_close(t, &job);
}

TEST(an_asynchronous_fault_names_what_was_in_flight_and_ends_only_that_gpu)
{
    struct job job;
    job_open(&job, ALLOCATOR_DIRECT);
    run_faulty_steps(&job);
    CHECK(t, !scope_wait(job.scope, &job.err));
    CHECK_THAT(t,
               says(&job, "cuda:1 failed in steps 1 to 3") && says(&job, "--sync") &&
                   says(&job, ": innocent, culprit"),
               "%s", job.err.text);
    job_end(&job);
    job_begin(&job);
    CHECK(t,
          !device_check(job.list.devices[1], &job.err) && says(&job, "cuda:1 is out of service"));
    CHECK(t, device_check(job.list.devices[0], &job.err) && round_trip_works(&job, 0));
    job_close(t, &job);
}

TEST(a_failed_gpu_never_writes_to_the_host_after_its_job_has_heard)
{
    struct job job;
    unsigned got[N] = {1};
    job_open(&job, ALLOCATOR_DIRECT);
    unsigned *data = take(&job, 1, BYTES);
    move(&job, 1, STREAM_COMPUTE, transfer_zero, (struct transfer){data, NULL, BYTES});
    move(&job, 1, STREAM_COMPUTE, transfer_download, (struct transfer){got, data, BYTES});
    launch(&job, 1, (struct launch){"culprit", {data, data, true}, 1});
    CHECK(t, !scope_wait(job.scope, &job.err));
    got[0] = 2;
    job_end(&job);
    job_begin(&job);
    CHECK(t, round_trip_works(&job, 0) && got[0] == 2);
    job_close(t, &job);
}

TEST(a_recoverable_error_fails_its_job_and_the_next_one_runs)
{
    const struct {
        enum cudasim_point point;
        long spared;
        cudaError_t status;
        const char *says;
    } cases[] = {
        {CUDASIM_LAUNCH, 0, cudaErrorLaunchOutOfResources, "copy failed at step 5 on cuda:0"},
        {CUDASIM_LAUNCH, 0, cudaErrorNoKernelImageForDevice, "cudaErrorNoKernelImageForDevice"},
        {CUDASIM_COPY, 0, cudaErrorInvalidValue, "step 5: upload failed on cuda:0"},
        {CUDASIM_COPY, 1, cudaErrorInvalidValue, "step 5: download failed on cuda:0"},
    };
    struct job job;
    job_open(&job, ALLOCATOR_GROW);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cudasim_inject(cases[i].point, cases[i].spared, cases[i].status);
        scope_set_step(job.scope, 5);
        if (i > 0)
            scope_set_sync(job.scope);
        CHECK(t, !round_trip_works(&job, 0));
        CHECK_THAT(t, says(&job, cases[i].says) && !says(&job, "out of service"), "%s",
                   job.err.text);
        job_end(&job);
        job_begin(&job);
        CHECK(t, device_check(job.list.devices[0], &job.err) && round_trip_works(&job, 0));
    }
    job_close(t, &job);
}

TEST(memory_that_another_program_took_is_an_error_that_blames_no_later_launch)
{
    struct job job;
    job_open(&job, ALLOCATOR_GROW);
    cudasim_restart((struct cudasim_machine){GPUS, CUDART_VERSION, 90, (256 + 4) << 20});
    CHECK(t,
          !take(&job, 0, 8 << 20) && job.err.code == ERR_MEMORY && says(&job, "no more to give"));
    CHECK(t, cudaGetLastError() == cudaSuccess && round_trip_works(&job, 0));
    job_close(t, &job);
}
