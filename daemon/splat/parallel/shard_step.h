/* The ops of a sharded step. Each takes a struct shard_step. */
#pragma once

#include "splat/parallel/shard.h"

struct shard_step {
    struct shard *shard;
    struct model_arrays model;
    struct task task;
    bool scoring;
};

static inline bool shard_reserve(const struct shard *s, struct stream *stream,
                                 struct buffer *buffer, size_t bytes, struct error *err)
{
    return buffer_reserve(buffer, s->pipeline->site->account, stream, bytes, err);
}

static inline const struct kernels *shard_kernels(const struct shard *s)
{
    return s->pipeline->site->kernels;
}

/* shard_records.c */
op_function shard_project, shard_send_records, shard_return_gradients, shard_update;

/* shard_pixels.c */
op_function shard_bin, shard_blend, shard_trade_rows, shard_loss, shard_blend_backward;
