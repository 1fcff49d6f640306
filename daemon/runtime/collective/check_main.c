/* gtrain-link-check [DEVICES [MIB]]: checks and times a sum and an exchange among the devices, for
 * ./dev gpu-check. With one GPU, NCCL has one rank. It needs no library but NCCL. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "runtime/communicator.h"
#include "runtime/memory.h"

enum { ROUNDS = 5, EXIT_NO_NCCL = 3 };

struct trial {
    struct rank *rank;
    unsigned size;
    struct account *account;
    size_t share; /* Values for each rank. */
    double *sum_seconds, *exchange_seconds;
};

/* Whole numbers, so that a sum is exact in any order. */
static float value_of(unsigned rank, size_t i)
{
    return (float)((i * 7 + (size_t)rank * 13) % 1021);
}

static bool exchange(const struct trial *t, struct stream *stream, float *from, float *to,
                     struct error *err)
{
    struct message sends[MAX_RANKS], receives[MAX_RANKS];
    for (unsigned peer = 0; peer < t->size; peer++) {
        sends[peer] = (struct message){peer, from + peer * t->share, t->share * sizeof *from};
        receives[peer] = (struct message){peer, to + peer * t->share, t->share * sizeof *to};
    }
    return rank_exchange(t->rank, stream, (struct messages){sends, receives, t->size, t->size},
                         err);
}

/* `host` has the sum, and then what the exchange brought. */
static bool check_values(const struct trial *t, const float *host, struct error *err)
{
    size_t count = t->share * t->size, own = rank_number(t->rank) * t->share;
    for (size_t i = 0; i < count; i++) {
        float sum = 0;
        for (unsigned rank = 0; rank < t->size; rank++)
            sum += value_of(rank, i);
        if (host[i] != sum ||
            host[count + i] != value_of((unsigned)(i / t->share), own + i % t->share))
            return error_set(err, ERR_DEVICE, "rank %u has a wrong value after the %s",
                             rank_number(t->rank), host[i] != sum ? "sum" : "exchange");
    }
    return true;
}

static bool run_round(const struct trial *t, struct stream *stream, float *host, float *device,
                      struct error *err)
{
    size_t count = t->share * t->size, bytes = count * sizeof *host;
    for (size_t i = 0; i < count; i++)
        host[i] = value_of(rank_number(t->rank), i);
    if (!stream_upload(stream, device, host, bytes, err) ||
        !rank_sum(t->rank, stream, device + count, 0, err) || !stream_finish(stream, err))
        return false;
    double start = clock_seconds();
    if (!exchange(t, stream, device, device + count, err))
        return false;
    double between = clock_seconds();
    if (!rank_sum(t->rank, stream, device, count, err))
        return false;
    double end = clock_seconds();
    *t->exchange_seconds = MIN(*t->exchange_seconds, between - start);
    *t->sum_seconds = MIN(*t->sum_seconds, end - between);
    return stream_download(stream, host, device, 2 * bytes, err) && stream_finish(stream, err) &&
           check_values(t, host, err);
}

static bool run_trial(struct stream *stream, const void *args, struct error *err)
{
    const struct trial *t = args;
    size_t bytes = 2 * t->share * t->size * sizeof(float);
    struct block *block = NULL;
    float *host = malloc(bytes);
    bool ok = (host || error_set(err, ERR_MEMORY, "no host memory")) &&
              block_alloc(t->account, stream, bytes, &block, err);
    for (int round = 0; ok && round < ROUNDS; round++)
        ok = run_round(t, stream, host, block_data(block), err);
    free(host); /* The account frees the block, once no other rank can be reading it. */
    return ok;
}

static bool check_devices(struct device_list *list, struct scope *scope, struct account **accounts,
                          size_t bytes, struct error *err)
{
    struct communicator_settings settings = {
        .scope = scope, .devices = list->devices, .count = list->count};
    struct communicator *c;
    struct trial trials[MAX_DEVICES];
    struct op ops[MAX_DEVICES];
    double seconds[MAX_DEVICES][2] = {{0}};
    if (!communicator_open(&settings, &c, err))
        return false;
    for (size_t i = 0; i < list->count; i++) {
        seconds[i][0] = seconds[i][1] = 1e9;
        trials[i] = (struct trial){communicator_rank(c, i),
                                   communicator_size(c),
                                   accounts[i],
                                   bytes / sizeof(float) / list->count,
                                   &seconds[i][0],
                                   &seconds[i][1]};
        ops[i] = (struct op){.name = "check",
                             .run = run_trial,
                             .arguments = &trials[i],
                             .argument_bytes = sizeof *trials};
    }
    bool pushed = communicator_push(c, ops, err), ok = scope_wait(scope, err) && pushed;
    communicator_close(c);
    if (ok)
        printf("%zu rank%s with %zu MiB each: a sum takes %.3f ms, and an exchange %.3f ms\n",
               list->count, list->count == 1 ? "" : "s", bytes >> 20, 1e3 * seconds[0][0],
               1e3 * seconds[0][1]);
    return ok;
}

int main(int argc, char **argv)
{
    struct device_settings settings = {.names = argc > 1 ? argv[1] : NULL};
    long mebibytes = argc > 2 ? strtol(argv[2], NULL, 10) : 64;
    struct device_list list;
    struct engine *engine = NULL;
    struct scope *scope = NULL;
    struct account *accounts[MAX_DEVICES] = {0};
    struct error err;
    bool ok = device_list_open(&list, &settings, &err) && engine_open(&list, &engine, &err) &&
              scope_open(engine, &scope, &err);
    for (size_t i = 0; ok && i < list.count; i++)
        ok = account_open(list.devices[i], &accounts[i], &err);
    ok = ok && check_devices(&list, scope, accounts, (size_t)CLAMP(mebibytes, 1, 4096) << 20, &err);
    scope_close(scope);
    for (size_t i = 0; i < list.count; i++)
        account_close(accounts[i]);
    engine_close(engine);
    device_list_close(&list);
    if (!ok)
        fprintf(stderr, "%s\n", err.text);
    return ok ? EXIT_SUCCESS : err.code == ERR_NOT_FOUND ? EXIT_NO_NCCL : EXIT_FAILURE;
}
