#include "runtime/pool.h"

#include <stdlib.h>

#include "runtime/stream.h"

static int floor_log2(size_t value) { return 63 - __builtin_clzll(value); }

static size_t size_class_step(size_t bytes)
{
    return MAX(((size_t)1 << floor_log2(bytes)) / CLASSES_PER_DOUBLING, 1);
}

static size_t size_class_of(size_t bytes)
{
    return (size_t)floor_log2(bytes) * CLASSES_PER_DOUBLING +
           bytes / size_class_step(bytes) % CLASSES_PER_DOUBLING;
}

size_t size_class_round_up(size_t bytes) { return ROUND_UP(bytes, size_class_step(bytes)); }

void pool_init(struct pool *pool, size_t min_split_bytes)
{
    pool->min_split_bytes = min_split_bytes;
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        list_init(&pool->classes[i]);
    list_init(&pool->busy);
    list_init(&pool->spare);
}

void pool_close(struct pool *pool)
{
    LIST_EACH (at, &pool->spare)
        free(LIST_ITEM(at, struct block, link));
}

struct block *pool_adopt_segment(struct pool *pool, void *data, size_t bytes)
{
    struct block *block = list_is_empty(&pool->spare)
                              ? malloc(sizeof *block)
                              : LIST_ITEM(list_pop(&pool->spare), struct block, link);
    if (!block)
        return NULL;
    *block = (struct block){.data = data, .bytes = bytes, .segment_bytes = bytes, .pool = pool};
    list_init(&block->link);
    list_init(&block->busy_link);
    return block;
}

static void enlist(struct block *block)
{
    list_append(&block->pool->classes[size_class_of(block->bytes)], &block->link);
    if (block->busy_stream)
        list_append(&block->pool->busy, &block->busy_link);
}

static void unlist(struct block *block)
{
    list_remove(&block->link);
    list_remove(&block->busy_link);
}

struct block *pool_take(struct pool *pool, size_t bytes, size_t max_segment_bytes,
                        const struct stream *stream)
{
    struct block *best = NULL;
    for (size_t i = size_class_of(bytes); i < SIZE_CLASSES && !best; i++) {
        LIST_EACH (at, &pool->classes[i]) {
            struct block *block = LIST_ITEM(at, struct block, link);
            bool usable = (!block->busy_stream || block->busy_stream == stream) &&
                          block->segment_bytes <= max_segment_bytes;
            if (usable && block->bytes >= bytes && (!best || block->bytes < best->bytes))
                best = block;
            if (best && best->bytes == bytes)
                break;
        }
    }
    if (best)
        unlist(best);
    return best;
}

void pool_split(struct block *block, size_t bytes)
{
    if (block->bytes - bytes < block->pool->min_split_bytes)
        return;
    struct block *rest = pool_adopt_segment(block->pool, block->data + bytes, block->bytes - bytes);
    if (!rest)
        return; /* The block serves as it is. */
    rest->segment_bytes = block->segment_bytes;
    rest->before = block;
    rest->after = block->after;
    if (rest->after)
        rest->after->before = rest;
    block->after = rest;
    block->bytes = bytes;
    rest->busy_stream = block->busy_stream;
    rest->busy_mark = block->busy_mark;
    enlist(rest);
}

/* Idle and busy blocks stay apart, or one small block would hold up a whole arena. */
static bool can_merge(const struct block *block, const struct block *neighbour)
{
    return neighbour && !neighbour->account && neighbour->busy_stream == block->busy_stream;
}

static struct block *merge(struct block *first, struct block *second)
{
    unlist(first);
    unlist(second);
    first->bytes += second->bytes;
    first->busy_mark = MAX(first->busy_mark, second->busy_mark);
    first->after = second->after;
    if (first->after)
        first->after->before = first;
    list_append(&first->pool->spare, &second->link);
    return first;
}

void pool_put(struct block *block, struct stream *busy_stream, uint64_t busy_mark)
{
    unlist(block);
    block->account = NULL;
    block->busy_stream = busy_stream;
    block->busy_mark = busy_mark;
    if (can_merge(block, block->before))
        block = merge(block->before, block);
    if (can_merge(block, block->after))
        block = merge(block, block->after);
    enlist(block);
}

void pool_settle(struct pool *pool, bool all)
{
    LIST_EACH (at, &pool->busy) {
        struct block *block = LIST_ITEM(at, struct block, busy_link);
        if (all || stream_has_reached(block->busy_stream, block->busy_mark))
            pool_put(block, NULL, 0);
    }
}

bool pool_remove_segment(struct pool *pool, size_t below_bytes, void **data, size_t *bytes)
{
    for (size_t i = 0; i <= size_class_of(below_bytes); i++) {
        LIST_EACH (at, &pool->classes[i]) {
            struct block *block = LIST_ITEM(at, struct block, link);
            if (block->bytes < block->segment_bytes || block->busy_stream ||
                block->bytes >= below_bytes)
                continue;
            *data = block->data;
            *bytes = block->bytes;
            unlist(block);
            list_append(&pool->spare, &block->link);
            return true;
        }
    }
    return false;
}
