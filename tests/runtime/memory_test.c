#include <stdlib.h>
#include <string.h>

#include "runtime/memory.h"
#include "tests/runtime/lagging_device.h"
#include "tests/support/harness.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

enum { SLOTS = 48, ROUNDS = 4000, CHURN_THREADS = 4 };

static const enum allocator_strategy strategies[] = {ALLOCATOR_GROW, ALLOCATOR_RESERVE,
                                                     ALLOCATOR_DIRECT};

struct rig {
    struct test *t;
    struct lag lag;
    struct device_list list;
    struct device *device;
    struct stream *compute, *copy;
    struct account *account;
    struct error err;
};

static void rig_open(struct rig *rig, struct test *t, size_t limit_bytes,
                     enum allocator_strategy strategy)
{
    *rig = (struct rig){.t = t};
    if (!lagging_device_add(&rig->list, &rig->lag, limit_bytes, strategy, &rig->err) ||
        !account_open(rig->list.devices[0], &rig->account, &rig->err))
        abort();
    rig->device = rig->list.devices[0];
    rig->compute = device_stream(rig->device, STREAM_COMPUTE);
    rig->copy = device_stream(rig->device, STREAM_COPY);
}

static void rig_close(struct rig *rig)
{
    account_close(rig->account);
    CHECK(rig->t, device_memory(rig->device).used_bytes == 0);
    device_list_close(&rig->list);
    CHECK(rig->t, rig->lag.raw_bytes == 0);
}

/* NULL if it was refused. */
static struct block *take(struct rig *rig, struct stream *stream, size_t bytes)
{
    struct block *block;
    return block_alloc(rig->account, stream, bytes, &block, &rig->err) ? block : NULL;
}

static void do_nothing(void *argument) { (void)argument; }

/* A block's life, as its stream sees it: stamped after the allocation, verified before the free. */
struct lease {
    struct test *t;
    unsigned char *data, stamp;
    size_t bytes;
};

/* Blocks are aligned, so two that overlap share one of these bytes. */
static void stamp(void *argument)
{
    const struct lease *lease = argument;
    for (size_t i = 0; i < lease->bytes; i += BLOCK_ALIGNMENT)
        lease->data[i] = lease->stamp;
    if (lease->bytes)
        lease->data[lease->bytes - 1] = lease->stamp;
}

static void verify(void *argument)
{
    const struct lease *lease = argument;
    for (size_t i = 0; i < lease->bytes; i += BLOCK_ALIGNMENT)
        REQUIRE_THAT(lease->t, lease->data[i] == lease->stamp, "blocks overlap");
}

struct churn {
    struct test *t;
    struct random random;
    struct device *device;
    int rounds;
    bool lags;
    size_t refusals;
};

static void *churn_main(void *argument)
{
    struct churn *churn = argument;
    struct test *t = churn->t;
    struct random *random = &churn->random;
    struct lease *leases = calloc(churn->rounds, sizeof *leases), *lease_of[SLOTS] = {0};
    struct block *blocks[SLOTS] = {0};
    struct account *account;
    struct error err;
    if (!leases || !account_open(churn->device, &account, &err))
        abort();

    size_t asked_bytes = 0;
    for (int round = 0; round < churn->rounds; round++) {
        uint32_t slot = random_below(random, SLOTS);
        struct stream *stream = device_stream(churn->device, slot % STREAM_ROLES);
        size_t bytes = random_below(random, 1u << random_below(random, 23));
        if (blocks[slot]) {
            lagging_launch(stream, verify, lease_of[slot]);
            asked_bytes -= block_bytes(blocks[slot]);
            block_free(blocks[slot], stream);
            blocks[slot] = NULL;
        } else if (block_alloc(account, stream, bytes, &blocks[slot], &err)) {
            lease_of[slot] = &leases[round];
            leases[round] = (struct lease){t, block_data(blocks[slot]), random_next(random), bytes};
            CHECK(t, (uintptr_t)leases[round].data % BLOCK_ALIGNMENT == 0);
            lagging_launch(stream, stamp, lease_of[slot]);
            asked_bytes += bytes;
        } else {
            CHECK(t, err.code == ERR_MEMORY && !blocks[slot]);
            churn->refusals++;
        }
        if (churn->lags && random_below(random, 16) == 0)
            lagging_drain(stream);
        if (random_below(random, 200) == 0)
            device_trim(churn->device);
        struct device_memory memory = device_memory(churn->device);
        CHECK(t, memory.used_bytes + memory.cached_bytes <= memory.limit_bytes);
        CHECK(t, asked_bytes <= account_used_bytes(account));
        CHECK(t,
              account_used_bytes(account) <= MIN(memory.used_bytes, account_peak_bytes(account)));
    }
    for (int role = 0; churn->lags && role < STREAM_ROLES; role++)
        lagging_drain(device_stream(churn->device, role));
    account_close(account);
    free(leases);
    return NULL;
}

TEST(random_use_on_lagging_streams_never_overlaps_leaks_or_passes_the_limit)
{
    for (size_t s = 0; s < COUNT_OF(strategies); s++) {
        struct rig rig;
        rig_open(&rig, t, 8 * MIB, strategies[s]);
        rig.lag.polls_advance = true;
        struct churn churn = {t, random_at(random_next(&t->random), 0, 0), rig.device, ROUNDS, true,
                              0};
        churn_main(&churn);
        CHECK(t, churn.refusals > 0 && churn.refusals < ROUNDS / 10);
        CHECK(t, rig.lag.raw_bytes == device_memory(rig.device).cached_bytes);
        CHECK_THAT(t, take(&rig, rig.compute, 8 * MIB), "not all merged again: %s", rig.err.text);
        rig_close(&rig);
    }
}

TEST(jobs_on_many_threads_share_a_cpu_device)
{
    for (size_t s = 0; s < COUNT_OF(strategies); s++) {
        struct device_settings settings = {"cpu:0", 24 * MIB, strategies[s], 1};
        struct device_list list;
        struct error err;
        REQUIRE(t, device_list_open(&list, &settings, &err));
        struct churn churns[CHURN_THREADS];
        pthread_t threads[CHURN_THREADS];
        for (int i = 0; i < CHURN_THREADS; i++) {
            churns[i] = (struct churn){.t = t,
                                       .random = random_at(random_next(&t->random), 0, 0),
                                       .device = list.devices[0],
                                       .rounds = ROUNDS / CHURN_THREADS};
            REQUIRE(t, pthread_create(&threads[i], NULL, churn_main, &churns[i]) == 0);
        }
        for (int i = 0; i < CHURN_THREADS; i++)
            pthread_join(threads[i], NULL);
        device_trim(list.devices[0]);
        struct device_memory memory = device_memory(list.devices[0]);
        CHECK(t, memory.used_bytes == 0 && memory.peak_bytes > 0 && memory.peak_bytes <= 24 * MIB);
        CHECK(t, memory.cached_bytes == (strategies[s] == ALLOCATOR_RESERVE ? 24 * MIB : 0));
        device_list_close(&list);
    }
}

TEST(a_freed_block_serves_its_stream_at_once_and_others_after_its_work)
{
    struct rig rig;
    rig_open(&rig, t, 64 * MIB, ALLOCATOR_GROW);
    struct block *block = take(&rig, rig.compute, 4 * MIB);
    void *data = block_data(block);
    lagging_launch(rig.compute, do_nothing, NULL);
    block_free(block, rig.compute);

    block = take(&rig, rig.compute, 4 * MIB);
    CHECK(t, block_data(block) == data);
    block_free(block, rig.compute);
    CHECK(t, block_data(take(&rig, rig.copy, 4 * MIB)) != data);
    lagging_drain(rig.compute);
    CHECK(t, block_data(take(&rig, rig.copy, 4 * MIB)) == data);
    rig_close(&rig);
}

TEST(a_stream_that_never_ends_gives_an_error_and_not_a_hang)
{
    struct rig rig;
    rig_open(&rig, t, 4 * MIB, ALLOCATOR_GROW);
    lagging_launch(rig.compute, do_nothing, NULL);
    block_free(take(&rig, rig.compute, 4 * MIB), rig.compute);
    CHECK(t, !take(&rig, rig.copy, MIB) && strstr(rig.err.text, "4.00 MiB cached"));
    CHECK(t, rig.lag.synchronize_calls == 0);
    rig.lag.polls_advance = true;
    CHECK(t, take(&rig, rig.copy, MIB));
    rig_close(&rig);
}

TEST(running_out_states_the_numbers_and_the_next_job_runs)
{
    struct rig rig;
    struct account *other;
    struct block *block;
    rig_open(&rig, t, 16 * MIB, ALLOCATOR_GROW);
    REQUIRE(t, account_open(rig.device, &other, &rig.err));
    CHECK(t, block_alloc(other, rig.compute, 8 * MIB, &block, &rig.err));
    CHECK(t, take(&rig, rig.compute, 512 * KIB) && !take(&rig, rig.compute, 12 * MIB));
    CHECK(t, rig.err.code == ERR_MEMORY);
    CHECK_THAT(t,
               strstr(rig.err.text, "lag:0: 12.00 MiB asked, 8.50 MiB held (0.50 MiB by this job), "
                                    "1.50 MiB cached, 16.00 MiB allowed; raise --memory-limit"),
               "%s", rig.err.text);
    CHECK(t, !take(&rig, rig.compute, SIZE_MAX));
    CHECK(t, account_peak_bytes(other) == 8 * MIB && account_peak_bytes(rig.account) == 512 * KIB);
    account_close(other);
    CHECK(t, take(&rig, rig.compute, 12 * MIB));
    rig_close(&rig);
}

TEST(when_the_driver_refuses_the_cache_is_freed_and_it_is_asked_once_more)
{
    struct rig rig;
    rig_open(&rig, t, 1024 * MIB, ALLOCATOR_GROW);
    rig.lag.raw_limit_bytes = 9 * MIB;
    block_free(take(&rig, rig.compute, KIB), rig.compute);
    CHECK(t, take(&rig, rig.compute, 8 * MIB));
    rig.lag.raw_calls = 0;
    CHECK(t, !take(&rig, rig.compute, 8 * MIB) && strstr(rig.err.text, "the system has no more"));
    CHECK(t, rig.lag.raw_calls == 2);
    rig_close(&rig);
}

TEST(a_repeating_step_stops_calling_the_driver)
{
    struct rig rig;
    rig_open(&rig, t, 1024 * MIB, ALLOCATOR_GROW);
    struct random pattern = t->random;
    for (int step = 0; step < 60; step++) {
        struct block *blocks[8] = {0};
        struct random random = pattern;
        for (int i = 0; i < 24; i++) {
            uint32_t slot = random_below(&random, COUNT_OF(blocks));
            block_free(blocks[slot], NULL);
            blocks[slot] = take(&rig, rig.compute, random_below(&random, 3 * MIB));
        }
        for (size_t i = 0; i < COUNT_OF(blocks); i++)
            block_free(blocks[i], NULL);
        if (step == 40)
            rig.lag.raw_calls = 0;
    }
    CHECK(t, rig.lag.raw_calls == 0);
    rig_close(&rig);
}

TEST(buffers_that_grow_a_little_each_round_leave_no_pile_of_slivers)
{
    struct rig rig;
    rig_open(&rig, t, 4096 * MIB, ALLOCATOR_GROW);
    const size_t row_bytes[] = {4, 12, 16, 180, 180, 180};
    struct block *buffers[COUNT_OF(row_bytes)] = {0};
    for (size_t rows = 1000; rows < 60000; rows += rows / 50) {
        for (size_t i = 0; i < COUNT_OF(row_bytes); i++) {
            struct block *grown = take(&rig, rig.compute, rows * row_bytes[i]);
            block_free(buffers[i], NULL);
            buffers[i] = grown;
        }
        size_t peak_bytes = account_peak_bytes(rig.account);
        CHECK_THAT(t, rig.lag.raw_bytes <= peak_bytes + peak_bytes / 4 + 6 * MIB,
                   "%zu bytes taken for a peak of %zu", (size_t)rig.lag.raw_bytes, peak_bytes);
    }
    rig_close(&rig);
}

TEST(reserve_calls_the_driver_once_and_direct_for_exactly_each_block)
{
    struct rig rig;
    rig_open(&rig, t, 8 * MIB, ALLOCATOR_RESERVE);
    CHECK(t, take(&rig, rig.compute, 100) && take(&rig, rig.compute, 7 * MIB));
    CHECK(t, !take(&rig, rig.compute, MIB));
    CHECK(t, rig.lag.raw_calls == 1 && rig.lag.raw_bytes == 8 * MIB);
    rig_close(&rig);

    rig_open(&rig, t, 8 * MIB, ALLOCATOR_DIRECT);
    struct block *block = take(&rig, rig.compute, 1001);
    CHECK(t, rig.lag.raw_bytes == 1001);
    block_free(block, rig.compute);
    CHECK(t, rig.lag.raw_bytes == 0);
    rig_close(&rig);
}
