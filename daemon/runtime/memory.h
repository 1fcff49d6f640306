/* A job's view of one device's caching allocator.
 * Ownership: the device owns its allocator; an account owns the blocks charged to it.
 * Threads: any. No call waits for another job to free memory. */
#pragma once

#include "base/error.h"

enum { BLOCK_ALIGNMENT = 256 };

struct account;
struct block;
struct device;
struct stream;

MUST_CHECK bool account_open(struct device *device, struct account **out, struct error *err);

/* Frees any blocks that are left; no op may still use them. Accepts NULL. */
void account_close(struct account *account);
size_t account_used_bytes(struct account *account);
size_t account_peak_bytes(struct account *account);

/* The memory is not cleared. On ERR_MEMORY, err states the bytes asked, held, cached and allowed,
 * and *out is untouched. */
MUST_CHECK bool block_alloc(struct account *account, struct stream *stream, size_t bytes,
                            struct block **out, struct error *err);

/* Other streams get the block only once the work queued on `stream` ends. That is the work of ops
 * that have begun: free a block in the last op that uses it, or after a wait. Accepts NULL. */
void block_free(struct block *block, struct stream *stream);

void *block_data(const struct block *block);   /* In the device's address space; NULL for NULL. */
size_t block_bytes(const struct block *block); /* As asked; 0 for NULL. */
