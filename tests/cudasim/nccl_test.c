/* What is particular to NCCL: its failures, the ban on allocation, and the model's own rules. */
#include <pthread.h>

#include "runtime/cuda/nccl_library.h"
#include "tests/runtime/party.h"

static void expect_abort(struct test *t, enum cudasim_point point, double timeout_seconds,
                         const char *says)
{
    struct party *p = party_open(4, timeout_seconds);
    cudasim_inject(point, 2, cudaErrorUnknown);
    CHECK(t, !party_run(p, guest_sum));
    CHECK_THAT(t, strstr(p->err.text, says), "%s", p->err.text);
    CHECK_THAT(t, party_serves_again(p), "%s", p->err.text);
    CHECK(t, cudasim_counts().aborts == 4);
    party_close(t, p);
}

TEST(an_asynchronous_error_on_one_rank_aborts_all)
{
    expect_abort(t, CUDASIM_NCCL_ERROR, 1e4, "a remote process or the network failed");
}

/* All four ranks must have launched their kernels within the timeout. */
TEST(a_kernel_that_never_ends_is_aborted_at_the_timeout)
{
    expect_abort(t, CUDASIM_NCCL_STALL, 3, "stalled");
}

TEST(a_missing_library_fails_the_communicator_alone)
{
    struct party *p = party_open(2, 0);
    party_leave(p);
    setenv("GTRAIN_NCCL", "libnccl-missing.so", 1);
    CHECK(t, station_next_job(&p->station, &p->err) && !party_connect(p));
    CHECK_THAT(t, strstr(p->err.text, "needs NCCL") && strstr(p->err.text, "libnccl-missing.so"),
               "%s", p->err.text);
    setenv("GTRAIN_NCCL", "libm.so.6", 1);
    CHECK(t, !party_connect(p) && strstr(p->err.text, "2.14 or later"));
    unsetenv("GTRAIN_NCCL");
    CHECK(t, party_serves_again(p) && cudasim_counts().aborts == 0);
    party_close(t, p);
}

struct neighbour {
    struct party *party;
    atomic_bool stop;
    atomic_long rounds;
};

static void *allocate_all_along(void *argument)
{
    struct neighbour *n = argument;
    struct job_devices *devices = &n->party->station.devices;
    struct block *block;
    struct error err;
    for (; !n->stop && block_alloc(devices->accounts[1], NULL, 600 << 10, &block, &err);
         n->rounds++) {
        block_free(block, NULL);
        device_trim(devices->devices[1]);
    }
    return NULL;
}

/* The model makes a fault of any raw allocation while a collective pends. */
TEST(allocations_and_collectives_take_turns_and_neither_starves)
{
    struct neighbour neighbour = {.party = party_open(2, 0)};
    pthread_t thread;
    REQUIRE(t, pthread_create(&thread, NULL, allocate_all_along, &neighbour) == 0);
    bool ok = true;
    for (int round = 0; ok && (round < 30 || neighbour.rounds < 30); round++)
        ok = party_run(neighbour.party, guest_sum);
    neighbour.stop = true;
    pthread_join(thread, NULL);
    CHECK_THAT(t, ok, "%s", neighbour.party->err.text);
    party_close(t, neighbour.party);
}

/* Two ranks, driven by hand. */
struct pair {
    struct nccl_library nccl;
    struct ncclComm *comms[2];
    cudaStream_t streams[2];
    void *data[2];
};

static void settle(struct pair *p, int rank)
{
    for (int state = NCCL_IN_PROGRESS; state == NCCL_IN_PROGRESS;)
        p->nccl.get_async_error(p->comms[rank], &state);
}

static void sum_on(struct pair *p, int rank, size_t count)
{
    cudaSetDevice(rank);
    p->nccl.all_reduce(p->data[rank], p->data[rank], count, NCCL_FLOAT, NCCL_SUM, p->comms[rank],
                       p->streams[rank]);
}

static void poll_both(struct pair *p)
{
    settle(p, 0);
    settle(p, 1);
    for (int i = 0; i < 8; i++)
        cudaStreamQuery(p->streams[i % 2]);
}

enum mistake {
    USES_STREAM_TOO_SOON,
    WAITS_TOO_SOON,
    CALLS_AGAIN_TOO_SOON,
    ALLOCATES,
    WAITS_ALONE,
    OTHER_OPERATION, /* From here on, the second rank takes part. */
    OTHER_SIZE,
    NO_MISTAKE,
};

static void sum_with(struct pair *p, enum mistake mistake)
{
    void *more;
    sum_on(p, 0, 4);
    if (mistake == USES_STREAM_TOO_SOON)
        cudaMemsetAsync(p->data[0], 0, 4, p->streams[0]);
    if (mistake == WAITS_TOO_SOON)
        cudaStreamSynchronize(p->streams[0]);
    if (mistake == CALLS_AGAIN_TOO_SOON)
        sum_on(p, 0, 4);
    settle(p, 0);
    if (mistake == ALLOCATES)
        cudaMalloc(&more, 4);
    if (mistake == WAITS_ALONE)
        cudaStreamSynchronize(p->streams[0]);
    if (mistake < OTHER_OPERATION)
        return;
    if (mistake == OTHER_OPERATION)
        p->nccl.receive(p->data[1], 4, NCCL_FLOAT, 0, p->comms[1], p->streams[1]);
    else
        sum_on(p, 1, mistake == OTHER_SIZE ? 3 : 4);
    poll_both(p);
}

TEST(the_model_catches_each_broken_rule)
{
    const char *const faults[] = {
        [USES_STREAM_TOO_SOON] = "a stream is used while",
        [WAITS_TOO_SOON] = "a stream is used while",
        [CALLS_AGAIN_TOO_SOON] = "its last call is in progress",
        [ALLOCATES] = "cudaMalloc is called while",
        [WAITS_ALONE] = "the host waits for a collective",
        [OTHER_OPERATION] = "different orders",
        [OTHER_SIZE] = "differ in size",
        [NO_MISTAKE] = NULL,
    };
    for (enum mistake mistake = 0; mistake <= NO_MISTAKE; mistake++) {
        struct pair p;
        struct nccl_id id;
        struct error err;
        cudasim_restart((struct cudasim_machine){2, CUDART_VERSION, 90, 1 << 30});
        REQUIRE(t, nccl_library_load(&p.nccl, &err) && p.nccl.get_unique_id(&id) == NCCL_SUCCESS);
        for (int rank = 0; rank < 2; rank++) {
            struct nccl_config config = {sizeof config, NCCL_CONFIG_MAGIC, NCCL_OLDEST_VERSION, 0};
            cudaSetDevice(rank);
            cudaStreamCreateWithFlags(&p.streams[rank], cudaStreamNonBlocking);
            cudaMalloc(&p.data[rank], 16);
            cudaMemsetAsync(p.data[rank], 0, 16, p.streams[rank]);
            p.nccl.init_rank(&p.comms[rank], 2, id, rank, &config);
        }
        poll_both(&p);
        sum_with(&p, mistake);
        const char *wanted = faults[mistake], *got = cudasim_fault();
        CHECK_THAT(t, wanted ? strstr(got, wanted) != NULL : !got[0], "mistake %d: '%s'",
                   (int)mistake, got);
        for (int rank = 0; rank < 2; rank++)
            p.nccl.abort(p.comms[rank]);
        for (int rank = 0; rank < 2; rank++) {
            cudaFree(p.data[rank]);
            cudaStreamDestroy(p.streams[rank]);
        }
    }
}
