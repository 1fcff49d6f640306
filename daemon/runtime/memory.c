/* The allocator: when to take segments from the device and give them back, and who is charged.
 * Small and large blocks have segments of their own, so that a small one never pins a large one. */
#include "runtime/memory.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "runtime/device_internal.h"
#include "runtime/pool.h"

enum { SMALL_BLOCK_BYTES = 512 << 10, SMALL_SEGMENT_BYTES = 2 << 20 };
enum { POOL_SMALL, POOL_LARGE, POOLS };

/* How long a request that finds no memory waits for streams to finish with freed blocks. */
static const double SETTLE_SECONDS = 0.25;

struct allocator {
    const struct device_spec *device;
    pthread_mutex_t lock;
    struct pool pools[POOLS];

    /* Written under the lock. Readers skip it, as it is held across calls to the driver. */
    atomic_size_t used_bytes, segment_bytes, peak_bytes;
};

struct account {
    struct allocator *allocator;
    struct link blocks;
    atomic_size_t used_bytes, peak_bytes;
};

static double mebibytes(size_t bytes) { return ceil((double)bytes * (100.0 / (1 << 20))) / 100; }

static void release_segments(struct allocator *a, struct pool *pool, size_t below_bytes)
{
    void *data;
    size_t bytes;
    while (pool_remove_segment(pool, below_bytes, &data, &bytes)) {
        a->device->backend->raw_free(a->device->context, data, bytes);
        a->segment_bytes -= bytes;
    }
}

static void release_cache(struct allocator *a)
{
    for (int i = 0; i < POOLS; i++) {
        pool_settle(&a->pools[i], false);
        if (a->device->allocator != ALLOCATOR_RESERVE)
            release_segments(a, &a->pools[i], SIZE_MAX);
    }
}

static struct block *add_segment(struct allocator *a, struct pool *pool, size_t bytes)
{
    if (bytes > a->device->limit_bytes - a->segment_bytes)
        return NULL;
    void *data = a->device->backend->raw_alloc(a->device->context, bytes);
    if (!data)
        return NULL;
    struct block *block = pool_adopt_segment(pool, data, bytes);
    if (block)
        a->segment_bytes += bytes;
    else
        a->device->backend->raw_free(a->device->context, data, bytes);
    return block;
}

static struct pool *pool_for(struct allocator *a, size_t bytes)
{
    bool large = a->device->allocator == ALLOCATOR_GROW && bytes > SMALL_BLOCK_BYTES;
    return &a->pools[large ? POOL_LARGE : POOL_SMALL];
}

static struct block *find_block(struct allocator *a, size_t bytes, const struct stream *stream)
{
    struct pool *pool = pool_for(a, bytes);
    if (a->device->allocator == ALLOCATOR_DIRECT) {
        release_cache(a);
        return add_segment(a, pool, bytes);
    }
    /* A block that is cut from a much larger segment would keep all of that from going back. */
    size_t max_segment_bytes = pool == &a->pools[POOL_LARGE] ? 4 * bytes : SIZE_MAX;
    struct block *block = pool_take(pool, bytes, max_segment_bytes, stream);
    if (block)
        return block;
    pool_settle(pool, false);
    block = pool_take(pool, bytes, max_segment_bytes, stream);
    if (block || a->device->allocator == ALLOCATOR_RESERVE)
        return block;

    /* Segments that a growing buffer has left behind would pile up. Trading them for a larger one
     * cannot go on for ever, so a repeating pattern soon stops calling the driver. */
    release_segments(a, pool, bytes);
    size_t roomy = bytes > SMALL_BLOCK_BYTES ? size_class_round_up(bytes) : SMALL_SEGMENT_BYTES;
    return add_segment(a, pool, roomy);
}

/* Other threads may use the allocator meanwhile. */
static void await_busy_blocks(struct allocator *a)
{
    double deadline = clock_seconds() + SETTLE_SECONDS;
    for (;;) {
        bool busy = false;
        for (int i = 0; i < POOLS; i++) {
            pool_settle(&a->pools[i], false);
            busy |= !list_is_empty(&a->pools[i].busy);
        }
        if (!busy || clock_seconds() > deadline)
            return;
        pthread_mutex_unlock(&a->lock);
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
        pthread_mutex_lock(&a->lock);
    }
}

/* The one retry: frees the cache, asks for no more than is needed, and then takes any gap. */
static struct block *find_block_when_full(struct allocator *a, size_t bytes,
                                          const struct stream *stream)
{
    await_busy_blocks(a);
    release_cache(a);
    struct block *block = NULL;
    if (a->device->allocator != ALLOCATOR_RESERVE)
        block = add_segment(a, pool_for(a, bytes), bytes);
    for (int i = 0; i < POOLS && !block && a->device->allocator != ALLOCATOR_DIRECT; i++)
        block = pool_take(&a->pools[i], bytes, SIZE_MAX, stream);
    return block;
}

static struct device_memory allocator_memory(struct allocator *a)
{
    size_t used = a->used_bytes, segments = a->segment_bytes, peak = a->peak_bytes;
    return (struct device_memory){
        .used_bytes = used,
        .cached_bytes = MAX(segments, used) - used,
        .peak_bytes = MAX(peak, used),
        .limit_bytes = a->device->limit_bytes,
    };
}

static bool report_exhaustion(struct account *account, size_t bytes, struct error *err)
{
    struct allocator *a = account->allocator;
    struct device_memory memory = allocator_memory(a);
    bool refused =
        a->device->allocator != ALLOCATOR_RESERVE && bytes < memory.limit_bytes - a->segment_bytes;
    return error_set(err, ERR_MEMORY,
                     "out of memory on %s: %.2f MiB asked, %.2f MiB held (%.2f MiB by this job), "
                     "%.2f MiB cached, %.2f MiB allowed; %s",
                     a->device->name, mebibytes(bytes), mebibytes(memory.used_bytes),
                     mebibytes(account->used_bytes), mebibytes(memory.cached_bytes),
                     mebibytes(memory.limit_bytes),
                     refused ? "the system has no more to give, so free some or run a smaller job"
                             : "raise --memory-limit or run a smaller job");
}

static void charge(struct account *account, struct block *block)
{
    struct allocator *a = account->allocator;
    block->account = account;
    list_append(&account->blocks, &block->link);
    account->used_bytes += block->bytes;
    a->used_bytes += block->bytes;
    size_t by_account = account->used_bytes, by_all = a->used_bytes;
    if (by_account > account->peak_bytes)
        account->peak_bytes = by_account;
    if (by_all > a->peak_bytes)
        a->peak_bytes = by_all;
}

static void refund(struct block *block, struct stream *busy_stream, uint64_t busy_mark)
{
    struct allocator *a = block->account->allocator;
    block->account->used_bytes -= block->bytes;
    a->used_bytes -= block->bytes;
    pool_put(block, busy_stream, busy_mark);
    if (a->device->allocator == ALLOCATOR_DIRECT)
        release_cache(a);
}

bool block_alloc(struct account *account, struct stream *stream, size_t bytes, struct block **out,
                 struct error *err)
{
    struct allocator *a = account->allocator;
    struct block *block = NULL;
    pthread_mutex_lock(&a->lock);
    size_t padded = MAX(bytes, 1);
    if (bytes <= MIN(a->device->limit_bytes, SIZE_MAX / 8)) {
        if (a->device->allocator != ALLOCATOR_DIRECT)
            padded = ROUND_UP(padded, BLOCK_ALIGNMENT);
        block = find_block(a, padded, stream);
        if (!block)
            block = find_block_when_full(a, padded, stream);
    }
    if (block) {
        pool_split(block, padded);
        block->asked_bytes = bytes;
        charge(account, block);
        *out = block;
    } else {
        report_exhaustion(account, bytes, err);
    }
    pthread_mutex_unlock(&a->lock);
    return block != NULL;
}

void block_free(struct block *block, struct stream *stream)
{
    if (!block)
        return;
    uint64_t mark = 0;
    struct error ignored;
    if (stream && !stream_mark(stream, &mark, &ignored))
        return; /* The job's next op reports the failed device, and its account frees the block. */
    struct allocator *a = block->account->allocator;
    pthread_mutex_lock(&a->lock);
    refund(block, mark ? stream : NULL, mark);
    pthread_mutex_unlock(&a->lock);
}

void *block_data(const struct block *block) { return block ? block->data : NULL; }
size_t block_bytes(const struct block *block) { return block ? block->asked_bytes : 0; }

bool account_open(struct device *device, struct account **out, struct error *err)
{
    struct account *account = calloc(1, sizeof *account);
    if (!account)
        return error_set(err, ERR_MEMORY, "no memory for an account on %s", device_name(device));
    account->allocator = device->allocator;
    list_init(&account->blocks);
    *out = account;
    return true;
}

void account_close(struct account *account)
{
    if (!account)
        return;
    pthread_mutex_lock(&account->allocator->lock);
    LIST_EACH (at, &account->blocks)
        refund(LIST_ITEM(at, struct block, link), NULL, 0);
    pthread_mutex_unlock(&account->allocator->lock);
    free(account);
}

size_t account_used_bytes(struct account *account) { return account->used_bytes; }
size_t account_peak_bytes(struct account *account) { return account->peak_bytes; }

struct device_memory device_memory(struct device *device)
{
    return allocator_memory(device->allocator);
}

void device_trim(struct device *device)
{
    pthread_mutex_lock(&device->allocator->lock);
    release_cache(device->allocator);
    pthread_mutex_unlock(&device->allocator->lock);
}

static bool reserve_arena(struct allocator *a, struct error *err)
{
    size_t bytes = a->device->limit_bytes / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT;
    struct block *arena = bytes ? add_segment(a, pool_for(a, bytes), bytes) : NULL;
    if (!arena)
        return error_set(err, ERR_MEMORY,
                         "cannot reserve %.2f MiB; change --memory-limit or use --allocator grow",
                         mebibytes(bytes));
    pool_put(arena, NULL, 0);
    return true;
}

bool allocator_open(const struct device_spec *device, struct allocator **out, struct error *err)
{
    struct allocator *a = calloc(1, sizeof *a);
    if (!a)
        return error_set(err, ERR_MEMORY, "no memory for an allocator");
    a->device = device;
    pthread_mutex_init(&a->lock, NULL);
    pool_init(&a->pools[POOL_SMALL], BLOCK_ALIGNMENT);
    pool_init(&a->pools[POOL_LARGE], SMALL_BLOCK_BYTES);
    if (device->allocator == ALLOCATOR_RESERVE && !reserve_arena(a, err)) {
        allocator_close(a);
        return false;
    }
    *out = a;
    return true;
}

void allocator_close(struct allocator *a)
{
    if (!a)
        return;
    for (int i = 0; i < POOLS; i++) {
        pool_settle(&a->pools[i], true);
        release_segments(a, &a->pools[i], SIZE_MAX);
        pool_close(&a->pools[i]);
    }
    pthread_mutex_destroy(&a->lock);
    free(a);
}
