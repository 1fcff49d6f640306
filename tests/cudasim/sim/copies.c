/* Work on a stream that is not a kernel of the program's: copies, fills and the sort. */
#include <stdlib.h>
#include <string.h>

#include "sim.h"

struct copy {
    void *to;
    const void *from; /* NULL to fill with `value`. */
    size_t bytes;
    int value;
    char taken[]; /* Pageable memory is read during the call. */
};

struct ranked {
    uint64_t rank;
    size_t index;
};

static void run_copy(void *payload)
{
    const struct copy *copy = payload;
    if ((memory_is_device(copy->from) && !memory_access(copy->from, copy->bytes, ACCESS_MOVE)) ||
        (memory_is_device(copy->to) && !memory_access(copy->to, copy->bytes, ACCESS_WRITE)))
        return;
    if (copy->from)
        memcpy(copy->to, copy->from, copy->bytes);
    else
        memset(copy->to, copy->value, copy->bytes);
}

static cudaError_t check_copy(cudaStream_t stream, bool valid)
{
    cudaError_t status = sim_check_stream(stream);
    if (status != cudaSuccess)
        return status;
    return valid ? sim_injected(CUDASIM_COPY) : cudaErrorInvalidValue;
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream)
{
    sim_lock();
    cudaError_t status = check_copy(stream, !bytes || memory_is_device(to));
    if (status == cudaSuccess && bytes)
        *(struct copy *)sim_enqueue(stream, run_copy, sizeof(struct copy)) =
            (struct copy){.to = to, .bytes = bytes, .value = value};
    return sim_unlock(status);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    sim_lock();
    bool to_device = memory_is_device(to), from_device = memory_is_device(from);
    bool fits = kind == cudaMemcpyDefault || (to_device == (kind != cudaMemcpyDeviceToHost) &&
                                              from_device == (kind != cudaMemcpyHostToDevice));
    cudaError_t status = check_copy(stream, !bytes || (fits && to && from));
    if (status != cudaSuccess || !bytes)
        return sim_unlock(status);
    size_t taken_bytes = from_device || memory_is_pinned(from, bytes) ? 0 : bytes;
    struct copy *copy = sim_enqueue(stream, run_copy, sizeof *copy + taken_bytes);
    *copy = (struct copy){.to = to, .from = from, .bytes = bytes};
    if (taken_bytes)
        copy->from = memcpy(copy->taken, from, bytes);
    if (!to_device && !memory_is_pinned(to, bytes))
        sim_finish_stream(stream); /* A copy to pageable memory blocks. */
    return sim_unlock(sim_status());
}

static bool spoil(void *address, size_t bytes)
{
    if (!memory_access(address, bytes, ACCESS_WRITE))
        return false;
    memory_poison(address, bytes);
    return true;
}

void cudasim_spoil(void *address, size_t bytes) { spoil(address, bytes); }

static uint64_t rank_of(const struct cudasim_sort *sort, const char *key)
{
    uint64_t bits = 0, sign = (uint64_t)1 << (8 * sort->key_bytes - 1);
    memcpy(&bits, key, sort->key_bytes);
    if (sort->key == CUDASIM_FLOAT && bits > sign)
        bits = ~bits;
    else if (sort->key == CUDASIM_FLOAT)
        bits |= sign; /* Both zeros are equal. */
    else if (sort->key == CUDASIM_SIGNED)
        bits ^= sign;
    int width = sort->end_bit - sort->begin_bit;
    return width ? bits >> sort->begin_bit & UINT64_MAX >> (64 - width) : 0;
}

static int compare_ranked(const void *first, const void *second)
{
    const struct ranked *a = first, *b = second;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

static bool permute(void *to, const void *from, void *spoiled, const struct ranked *order,
                    size_t count, size_t item_bytes)
{
    size_t bytes = count * item_bytes;
    if (!memory_access(from, bytes, ACCESS_MOVE) || !memory_access(to, bytes, ACCESS_WRITE))
        return false;
    char *items = memcpy(sim_calloc(bytes), from, bytes);
    for (size_t i = 0; i < count; i++)
        memcpy((char *)to + i * item_bytes, items + order[i].index * item_bytes, item_bytes);
    free(items);
    return !spoiled || spoil(spoiled, bytes);
}

static void run_sort(void *payload)
{
    const struct cudasim_sort *sort = payload;
    cudaError_t *poison = &sim.poison[sim.running->device];
    *poison = sim_injected(CUDASIM_KERNEL);
    if (*poison != cudaSuccess)
        return;
    struct ranked *order = sim_calloc(sort->count * sizeof *order);
    bool ok = spoil(sort->scratch, sort->scratch_bytes);
    for (size_t i = 0; ok && i < sort->count; i++) {
        const char *key = (const char *)sort->keys_in + i * sort->key_bytes;
        ok = memory_access(key, sort->key_bytes, ACCESS_READ);
        order[i] = (struct ranked){ok ? rank_of(sort, key) : 0, i};
    }
    if (ok)
        qsort(order, sort->count, sizeof *order, compare_ranked);
    if (ok && permute(sort->keys_out, sort->keys_in, sort->spoiled_keys, order, sort->count,
                      sort->key_bytes))
        permute(sort->values_out, sort->values_in, sort->spoiled_values, order, sort->count,
                sort->value_bytes);
    free(order);
}

static bool overlap(const void *a, const void *b, size_t bytes)
{
    return (uintptr_t)a < (uintptr_t)b + bytes && (uintptr_t)b < (uintptr_t)a + bytes;
}

cudaError_t cudasim_sort(const struct cudasim_sort *sort, cudaStream_t stream)
{
    sim_lock();
    cudaError_t status = sim_check_stream(stream);
    if (status == cudaSuccess && sort->count)
        status = sim_injected(CUDASIM_LAUNCH);
    if (status != cudaSuccess || !sort->count)
        return sim_unlock(status);
    bool doubled = sort->spoiled_keys;
    if (overlap(doubled ? sort->spoiled_keys : sort->keys_in, sort->keys_out,
                sort->count * sort->key_bytes) ||
        overlap(doubled ? sort->spoiled_values : sort->values_in, sort->values_out,
                sort->count * sort->value_bytes))
        sim_fault(cudaErrorLaunchFailure, "a sort's input and output overlap");
    else if (sort->begin_bit < 0 || sort->end_bit < sort->begin_bit ||
             sort->end_bit > 8 * (int)sort->key_bytes)
        sim_fault(cudaErrorLaunchFailure, "a sort's bits lie outside its keys");
    else
        *(struct cudasim_sort *)sim_enqueue(stream, run_sort, sizeof *sort) = *sort;
    sim.counts.launches++;
    return sim_unlock(sim_status());
}
