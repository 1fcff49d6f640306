/* The simulator's own tests: it must catch each planted fault, and pass the same code without it.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cudasim.h"
#include "tests/cudasim/planted.h"
#include "tests/support/harness.h"

enum { N = PLANTED_THREADS, BYTES = N * sizeof(unsigned) };
static const uint3 ONE = {1, 1, 1}, ROW = {N, 1, 1};

/* `in` holds 0, 1, 2... and the other two are fresh. Close it, and then look at the fault. */
struct bench {
    cudaStream_t first, second;
    cudaEvent_t event;
    unsigned *in, *middle, *out;
    unsigned got[N];
};

static void bench_open(struct bench *b)
{
    unsetenv("CUDA_VISIBLE_DEVICES");
    cudasim_restart((struct cudasim_machine){2, CUDART_VERSION, 90, 1 << 30});
    cudaStreamCreateWithFlags(&b->first, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&b->second, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&b->event, cudaEventDisableTiming);
    cudaMalloc((void **)&b->in, BYTES);
    cudaMalloc((void **)&b->middle, BYTES);
    cudaMalloc((void **)&b->out, BYTES);
    for (unsigned i = 0; i < N; i++)
        b->got[i] = i;
    cudaMemcpyAsync(b->in, b->got, BYTES, cudaMemcpyHostToDevice, b->first);
    cudaStreamSynchronize(b->first);
}

/* Fetches `out` through the second stream, and returns how the device fared. */
static cudaError_t bench_close(struct bench *b)
{
    cudaMemcpyAsync(b->got, b->out, BYTES, cudaMemcpyDeviceToHost, b->second);
    cudaFree(b->in);
    cudaFree(b->middle);
    cudaFree(b->out);
    cudaEventDestroy(b->event);
    cudaStreamDestroy(b->first);
    return cudaStreamDestroy(b->second);
}

static void copy(unsigned *to, const unsigned *from, cudaStream_t stream)
{
    planted_launch(PLANTED_COPY, (struct planted_args){to, from, false}, ONE, ROW, stream);
}

static void follow(struct bench *b)
{
    cudaEventRecord(b->event, b->first);
    cudaStreamWaitEvent(b->second, b->event, 0);
}

/* `fault` is NULL if there must be none. */
static void expect(struct test *t, struct bench *b, const char *fault)
{
    cudaError_t status = bench_close(b);
    CHECK_THAT(
        t, fault ? status != cudaSuccess && strstr(cudasim_fault(), fault) : status == cudaSuccess,
        "wanted '%s', got %s: '%s'", fault ? fault : "", cudaGetErrorName(status), cudasim_fault());
}

static unsigned right_result(enum planted_kernel kernel, unsigned i)
{
    unsigned lane = i % 32, first = i - lane;
    switch (kernel) {
    case PLANTED_REVERSE:
        return N - 1 - i;
    case PLANTED_SWAP_PAIRS:
        return i ^ 1;
    case PLANTED_HALF_SUMS:
        return lane < 16 ? 16 * first + 120 : 0;
    case PLANTED_WARP_SUMS:
        return 32 * first + 496;
    case PLANTED_FIRST_LANE:
        return MIN(i, first + 16);
    case PLANTED_COUNT_ODD:
        return N / 2;
    case PLANTED_WARP_MIX:
        return lane >= 16 ? 0
                          : (i % 8 ? i - 1 : i) | (i % 8 < 6 ? i + 2 : i) << 8 | 7 << 16 | 32 << 24;
    default:
        return i;
    }
}

static void try_kernel(struct test *t, enum planted_kernel kernel, const char *fault)
{
    for (int faulty = 0; faulty <= (fault != NULL); faulty++) {
        struct bench b;
        bench_open(&b);
        planted_launch(kernel, (struct planted_args){b.out, b.in, faulty}, ONE, ROW, b.second);
        expect(t, &b, faulty ? fault : NULL);
        for (unsigned i = 0; i < N && !faulty; i++)
            REQUIRE_THAT(t, b.got[i] == right_result(kernel, i), "item %u is %#x", i, b.got[i]);
    }
}

TEST(a_missing_syncthreads_is_caught)
{
    try_kernel(t, PLANTED_REVERSE, "barrier missing");
    try_kernel(t, PLANTED_TWO_ROUNDS, "barrier is missing");
}

TEST(a_missing_syncwarp_is_caught) { try_kernel(t, PLANTED_SWAP_PAIRS, "barrier is missing"); }
TEST(a_divergent_barrier_is_caught) { try_kernel(t, PLANTED_COUNT_ODD, "different barriers"); }

TEST(a_wrong_shuffle_mask_is_caught)
{
    try_kernel(t, PLANTED_HALF_SUMS, "never join");
    try_kernel(t, PLANTED_WARP_SUMS, "outside");
    try_kernel(t, PLANTED_FIRST_LANE, "reads lane 0");
}

TEST(an_out_of_bounds_write_is_caught)
{
    try_kernel(t, PLANTED_COPY, "write of 4 bytes is out of bounds");
}
TEST(a_misaligned_vector_is_caught) { try_kernel(t, PLANTED_VECTORS, "misaligned"); }
TEST(votes_shuffles_and_atomics_work_after_threads_have_left)
{
    try_kernel(t, PLANTED_WARP_MIX, NULL);
}

TEST(a_read_of_fresh_memory_is_caught)
{
    struct bench b;
    bench_open(&b);
    cudaMemsetAsync(b.middle, 0, BYTES - 4, b.second);
    copy(b.out, b.middle, b.second);
    expect(t, &b, "fresh memory");
}

TEST(a_kernel_that_touches_memory_that_is_not_its_own_is_caught)
{
    struct bench b;
    unsigned *foreign;
    bench_open(&b);
    copy(b.out, b.got, b.second);
    expect(t, &b, "host memory");

    bench_open(&b);
    cudaSetDevice(1);
    cudaMalloc((void **)&foreign, BYTES);
    cudaSetDevice(0);
    copy(foreign, b.in, b.second);
    expect(t, &b, "another device");
    cudaFree(foreign);

    bench_open(&b);
    copy(foreign, b.in, b.second);
    expect(t, &b, "freed memory");
}

TEST(a_host_read_of_device_memory_ends_the_process)
{
    struct bench b;
    int ends[2], status;
    char said[128] = "";
    bench_open(&b);
    REQUIRE(t, pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        dup2(ends[1], STDERR_FILENO);
        _exit((int)*(volatile unsigned *)b.in);
    }
    close(ends[1]);
    CHECK(t,
          read(ends[0], said, sizeof said - 1) > 0 && strstr(said, "host touches device memory"));
    CHECK(t, waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
                 WTERMSIG(status) == SIGSEGV);
    close(ends[0]);
    expect(t, &b, NULL);
}

TEST(a_missing_wait_between_streams_is_caught_whichever_runs_first)
{
    for (int way = 0; way < 3; way++) {
        struct bench b;
        bench_open(&b);
        cudaMemsetAsync(b.middle, 0, BYTES, b.first);
        cudaStreamSynchronize(b.first);
        copy(b.middle, b.in, b.first);
        if (way == 0)
            follow(&b);
        copy(b.out, b.middle, b.second);
        if (way == 1)
            cudaStreamSynchronize(b.first);
        expect(t, &b, way ? "on another stream" : NULL);
        CHECK(t, way || b.got[N - 1] == N - 1);
    }
}

TEST(a_block_reused_too_early_is_caught)
{
    for (int faulty = 0; faulty < 2; faulty++) {
        struct bench b;
        bench_open(&b);
        copy(b.middle, b.in, b.first);
        if (!faulty)
            follow(&b);
        cudaMemsetAsync(b.in, 0, BYTES, b.second); /* Its next owner. */
        expect(t, &b, faulty ? "on another stream" : NULL);
    }
}

TEST(a_write_must_follow_the_first_of_three_reading_streams)
{
    for (int faulty = 0; faulty < 2; faulty++) {
        struct bench b;
        cudaStream_t third;
        unsigned *spare;
        bench_open(&b);
        cudaMalloc((void **)&spare, BYTES);
        cudaStreamCreateWithFlags(&third, cudaStreamNonBlocking);
        copy(b.middle, b.in, b.first);
        copy(spare, b.in, third);
        copy(b.out, b.in, b.second);
        cudaEventRecord(b.event, third);
        cudaStreamWaitEvent(b.second, b.event, 0);
        if (!faulty)
            follow(&b);
        cudaMemsetAsync(b.in, 0, BYTES, b.second);
        cudaStreamSynchronize(b.first); /* So the reads run in the streams' order. */
        cudaStreamSynchronize(third);
        cudaStreamDestroy(third);
        cudaFree(spare);
        expect(t, &b, faulty ? "races with a read" : NULL);
    }
}

TEST(a_later_read_does_not_hide_the_read_that_a_write_races_with)
{
    for (int faulty = 0; faulty < 2; faulty++) {
        struct bench b;
        bench_open(&b);
        copy(b.middle, b.in, b.first);
        copy(b.out, b.in, b.second);
        copy(b.out, b.in, b.second);
        if (!faulty)
            follow(&b);
        cudaMemsetAsync(b.in, 0, BYTES, b.second);
        cudaStreamSynchronize(b.first); /* So its read runs before the others. */
        expect(t, &b, faulty ? "races with a read" : NULL);
    }
}

TEST(pinned_memory_is_read_as_late_as_can_be)
{
    struct bench b;
    unsigned *pinned;
    bench_open(&b);
    REQUIRE(t, cudaHostAlloc((void **)&pinned, BYTES, cudaHostAllocPortable) == cudaSuccess);
    pinned[0] = 1;
    cudaMemcpyAsync(b.out, pinned, BYTES, cudaMemcpyHostToDevice, b.second);
    pinned[0] = 2;
    expect(t, &b, NULL);
    CHECK(t, b.got[0] == 2);
    cudaFreeHost(pinned);
}

TEST(an_illegal_launch_shape_is_refused_and_leaves_the_device_usable)
{
    const uint3 shapes[][2] = {{{0, 1, 1}, ROW},   {{1, 65536, 1}, ROW}, {ONE, {1025, 1, 1}},
                               {ONE, {64, 32, 1}}, {ONE, {1, 1, 65}},    {ONE, {0, 1, 1}}};
    struct bench b;
    bench_open(&b);
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct planted_args args = {b.out, b.in, false};
        CHECK(t, planted_launch(PLANTED_COPY, args, shapes[i][0], shapes[i][1], b.second) ==
                     cudaErrorInvalidConfiguration);
        CHECK(t, cudaGetLastError() == cudaErrorInvalidConfiguration);
    }
    copy(b.out, b.in, b.second);
    CHECK(t, cudaGetLastError() == cudaSuccess);
    cudaSetDevice(1);
    copy(b.out, b.in, b.second);
    CHECK(t, cudaGetLastError() == cudaErrorInvalidResourceHandle);
    cudaSetDevice(0);
    expect(t, &b, NULL);
}

TEST(the_sort_is_stable_on_its_bits_and_wants_scratch_and_room)
{
    for (int in_place = 0; in_place < 2; in_place++) {
        struct bench b;
        size_t bytes = 0;
        bench_open(&b);
        struct planted_cub_args args = {
            NULL, &bytes, {b.in, in_place ? b.in : b.middle}, {b.in, b.out}, N, 1, 2};
        CHECK(t, planted_sort(args, b.second) == cudaSuccess && cudasim_counts().launches == 0);
        cudaMalloc(&args.scratch, bytes--);
        CHECK(t, planted_sort(args, b.second) == cudaErrorInvalidValue);
        bytes++;
        planted_sort(args, b.second);
        expect(t, &b, in_place ? "overlap" : NULL);
        cudaFree(args.scratch);
        for (unsigned i = 0; i < N && !in_place; i++)
            CHECK(t, b.got[i] == i % (N / 2) / 2 * 4 + i / (N / 2) * 2 + i % 2);
    }
}

TEST(the_sort_fails_where_a_kernel_would)
{
    for (enum cudasim_point point = CUDASIM_LAUNCH; point <= CUDASIM_KERNEL; point++) {
        const cudaError_t failure = cudaErrorLaunchFailure;
        struct bench b;
        size_t bytes = 0;
        bench_open(&b);
        struct planted_cub_args args = {NULL, &bytes, {b.in, b.middle}, {b.in, b.out}, N, 1, 2};
        planted_sort(args, b.second);
        cudaMalloc(&args.scratch, bytes);
        cudasim_inject(point, 0, failure);
        CHECK(t, planted_sort(args, b.second) == (point == CUDASIM_LAUNCH ? failure : cudaSuccess));
        CHECK(t, bench_close(&b) == (point == CUDASIM_KERNEL ? failure : cudaSuccess));
        cudaFree(args.scratch);
    }
}

TEST(the_scans_sum)
{
    for (int inclusive = 0; inclusive < 2; inclusive++) {
        struct bench b;
        size_t bytes = 0;
        bench_open(&b);
        struct planted_cub_args args = {.scratch_bytes = &bytes, .keys = {b.in, b.out}, .count = N};
        planted_scan(args, inclusive, b.second);
        cudaMalloc(&args.scratch, bytes);
        planted_scan(args, inclusive, b.second);
        expect(t, &b, NULL);
        cudaFree(args.scratch);
        for (unsigned i = 0; i < N; i++)
            CHECK(t, b.got[i] == i * (inclusive ? i + 1 : i - 1) / 2);
    }
}
