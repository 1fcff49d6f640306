/* Device memory that grows on demand, by a margin, so that a steady step never allocates.
 * Ownership: its holder frees it. A zeroed buffer is empty. */
#pragma once

#include "runtime/memory.h"

struct buffer {
    struct block *block;
};

static inline void buffer_free(struct buffer *buffer, struct stream *stream)
{
    block_free(buffer->block, stream);
    buffer->block = NULL;
}

static inline void *buffer_data(const struct buffer *buffer) { return block_data(buffer->block); }
static inline size_t buffer_bytes(const struct buffer *buffer)
{
    return block_bytes(buffer->block);
}

/* Growing loses the contents. */
MUST_CHECK static inline bool buffer_reserve(struct buffer *buffer, struct account *account,
                                             struct stream *stream, size_t bytes, struct error *err)
{
    if (buffer->block && buffer_bytes(buffer) >= bytes)
        return true;
    buffer_free(buffer, stream);
    return block_alloc(account, stream, bytes + bytes / 4 + 1, &buffer->block, err);
}
