/* Free blocks in lists by size class, and the splitting and merging of neighbours.
 * A segment is one raw allocation: a chain of blocks in address order, free or not.
 * Threads: under the allocator's lock. */
#pragma once

#include "runtime/list.h"
#include "runtime/memory.h"

enum { CLASSES_PER_DOUBLING = 8, SIZE_CLASSES = 64 * CLASSES_PER_DOUBLING };

struct block {
    char *data;
    size_t bytes, asked_bytes, segment_bytes;
    struct pool *pool;
    struct block *before, *after; /* Neighbours in the segment. */
    struct account *account;      /* NULL while the block is free. */
    struct link link;             /* In its account, its size class, or the spare list. */

    /* Of a free block: work on `busy_stream` may use it until `busy_mark`. NULL when idle. */
    struct stream *busy_stream;
    uint64_t busy_mark;
    struct link busy_link;
};

struct pool {
    size_t min_split_bytes; /* A smaller rest stays with the block. */
    struct link classes[SIZE_CLASSES];
    struct link busy;
    struct link spare; /* Descriptions that merging left over, for the next split. */
};

/* The least size class that holds `bytes`: at most an eighth more. */
size_t size_class_round_up(size_t bytes);

void pool_init(struct pool *pool, size_t min_split_bytes);
void pool_close(struct pool *pool); /* After its segments. */

/* Describes a new segment as one block, not yet free. NULL if host memory ran out. */
struct block *pool_adopt_segment(struct pool *pool, void *data, size_t bytes);

/* Takes out the smallest free block of at least `bytes` that `stream` may use now and whose
 * segment is small enough, or NULL. */
struct block *pool_take(struct pool *pool, size_t bytes, size_t max_segment_bytes,
                        const struct stream *stream);

/* Gives back what a taken block has beyond `bytes`, if that is worth keeping apart. */
void pool_split(struct block *block, size_t bytes);

/* Makes the block free, and merges it with its free neighbours. */
void pool_put(struct block *block, struct stream *busy_stream, uint64_t busy_mark);

/* Makes idle the busy blocks whose work has ended or, if `all`, every one. */
void pool_settle(struct pool *pool, bool all);

/* Takes out a segment that is wholly free, idle and smaller than `below_bytes`; false if none is.
 */
bool pool_remove_segment(struct pool *pool, size_t below_bytes, void **data, size_t *bytes);
