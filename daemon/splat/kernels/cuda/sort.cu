#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "splat/kernels/cuda/sort.cuh"

/* CUB is called twice: with no memory, it only says how much it needs. */
template <typename Call>
static bool with_scratch(workspace *w, struct stream *stream, const char *name, Call call,
                         struct error *err)
{
    size_t bytes = 0;
    return cuda_check(stream, call(nullptr, bytes), name, err) &&
           buffer_reserve(&w->scratch, w->account, stream, bytes, err) &&
           cuda_check(stream, call(buffer_data(&w->scratch), bytes), name, err) &&
           cuda_launched(stream, name, err);
}

bool sort_by_key(workspace *w, struct stream *stream, const char *name, sortable *items, int bits,
                 struct error *err)
{
    cub::DoubleBuffer<uint32_t> keys(items->keys, items->spare_keys);
    cub::DoubleBuffer<uint32_t> values(items->values, items->spare_values);
    auto call = [&](void *scratch, size_t &bytes) {
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, values, items->count, 0, bits,
                                               stream_cuda(stream));
    };
    if (!with_scratch(w, stream, name, call, err))
        return false;
    *items = {keys.Current(), keys.Alternate(), values.Current(), values.Alternate(), items->count};
    return true;
}

bool sum_in_place(workspace *w, struct stream *stream, const char *name, uint64_t *values,
                  uint32_t count, struct error *err)
{
    auto call = [&](void *scratch, size_t &bytes) {
        return cub::DeviceScan::InclusiveSum(scratch, bytes, values, values, count,
                                             stream_cuda(stream));
    };
    return with_scratch(w, stream, name, call, err);
}
