#include "runtime/reducer.h"

struct summing {
    struct rank *rank;
    float *values;
    size_t count;
};

bool reducer_open(struct reducer *r, const struct reducer_settings *settings, struct error *err)
{
    *r = (struct reducer){.settings = *settings};
    for (unsigned slot = 0; slot < REDUCER_SLOTS; slot++)
        for (size_t i = 0; i < settings->count; i++)
            if (!scope_add_variable(settings->scope, &r->slots[slot].variables[i], err))
                return false;
    return true;
}

static struct stream *stream_of(const struct reducer *r, size_t device)
{
    return device_stream(r->settings.devices[device], STREAM_COMPUTE);
}

static void free_slot(struct reducer *r, struct reducer_slot *slot)
{
    for (size_t i = 0; i < r->settings.count; i++) {
        block_free(slot->blocks[i], stream_of(r, i));
        slot->blocks[i] = NULL;
    }
    slot->count = 0;
    slot->pending = false;
}

void reducer_close(struct reducer *r)
{
    for (unsigned slot = 0; slot < REDUCER_SLOTS; slot++)
        free_slot(r, &r->slots[slot]);
}

static bool release_slot(struct reducer *r, struct reducer_slot *slot, struct error *err)
{
    for (size_t i = 0; i < r->settings.count; i++)
        if (!scope_wait_variable(r->settings.scope, slot->variables[i], err))
            return false;
    free_slot(r, slot);
    return true;
}

bool reducer_release(struct reducer *r, struct error *err)
{
    return release_slot(r, &r->slots[0], err) && release_slot(r, &r->slots[1], err);
}

bool reducer_begin(struct reducer *r, uint64_t generation, size_t count, struct error *err)
{
    struct reducer_slot *slot = &r->slots[r->current];
    size_t bytes = MAX(count, 1) * sizeof(float);
    if (block_bytes(slot->blocks[0]) < bytes) {
        if (!release_slot(r, slot, err))
            return false;
        for (size_t i = 0; i < r->settings.count; i++) {
            if (!block_alloc(r->settings.accounts[i], stream_of(r, i), bytes, &slot->blocks[i],
                             err)) {
                free_slot(r, slot); /* The first block stands for all in the next try. */
                return error_prefix(err, "a buffer of gradients");
            }
        }
    }
    slot->count = count;
    slot->generation = generation;
    return true;
}

static struct flat_gradients gradients_in(const struct reducer *r, unsigned slot, size_t device)
{
    const struct reducer_slot *s = &r->slots[slot];
    return (struct flat_gradients){block_data(s->blocks[device]), s->count, s->variables[device],
                                   slot};
}

struct flat_gradients reducer_buffer(const struct reducer *r, size_t device)
{
    return gradients_in(r, r->current, device);
}

static bool run_sum(struct stream *stream, const void *arguments, struct error *err)
{
    const struct summing *s = arguments;
    return rank_sum(s->rank, stream, s->values, s->count, err);
}

bool reducer_push_sum(struct communicator *c, enum stream_role stream,
                      const struct flat_gradients *buffers, size_t devices, struct error *err)
{
    struct summing arguments[MAX_DEVICES];
    struct op ops[MAX_DEVICES];
    for (size_t i = 0; i < devices; i++) {
        arguments[i] =
            (struct summing){communicator_rank(c, i), buffers[i].values, buffers[i].count};
        ops[i] = (struct op){
            .name = "reduce",
            .stream = stream,
            .run = run_sum,
            .arguments = &arguments[i],
            .argument_bytes = sizeof *arguments,
            .writes = {buffers[i].variable}, /* After the ops that fill it, on whichever stream. */
        };
    }
    return communicator_push(c, ops, err);
}

static bool push_sum(struct reducer *r, struct error *err)
{
    const struct reducer_settings *s = &r->settings;
    struct flat_gradients buffers[MAX_DEVICES];
    for (size_t i = 0; i < s->count; i++)
        buffers[i] = reducer_buffer(r, i);
    return !s->communicator ||
           reducer_push_sum(s->communicator, s->double_buffer ? STREAM_COLLECTIVE : STREAM_COMPUTE,
                            buffers, s->count, err);
}

/* The slot of the step before the one that would begin now. */
static unsigned earlier_slot(const struct reducer *r)
{
    return r->settings.double_buffer ? !r->current : r->current;
}

bool reducer_pending(const struct reducer *r, uint64_t generation, size_t device,
                     struct flat_gradients *sum)
{
    const struct reducer_slot *slot = &r->slots[earlier_slot(r)];
    *sum = gradients_in(r, earlier_slot(r), device);
    return slot->pending && slot->generation == generation;
}

bool reducer_flush(struct reducer *r, uint64_t generation, struct error *err)
{
    struct flat_gradients sum;
    bool ok = true;
    for (size_t i = 0; ok && i < r->settings.count && reducer_pending(r, generation, i, &sum); i++)
        ok = r->settings.apply(r->settings.context, i, sum, err);
    r->slots[earlier_slot(r)].pending = false;
    return ok;
}

void reducer_adopt(struct reducer *r)
{
    r->slots[r->current].pending = true;
    if (r->settings.double_buffer)
        r->current = !r->current;
}

bool reducer_submit(struct reducer *r, struct error *err)
{
    uint64_t generation = r->slots[r->current].generation;
    if (!push_sum(r, err) || !reducer_flush(r, generation, err))
        return false;
    reducer_adopt(r);
    return r->settings.double_buffer || reducer_flush(r, generation, err);
}
