/* Stands in for CUB's stable sort. A null scratch pointer only asks for the scratch's size. */
#pragma once

#include <cuda_runtime.h>

namespace cub
{

template <typename T> struct DoubleBuffer {
    T *d_buffers[2] = {};
    int selector = 0;

    DoubleBuffer() = default;
    DoubleBuffer(T *current, T *alternate) : d_buffers{current, alternate} {}
    T *Current() { return d_buffers[selector]; }
    T *Alternate() { return d_buffers[selector ^ 1]; }
};

class DeviceRadixSort
{
    template <typename Key, typename Value>
    static struct cudasim_sort describe(const Key *keys, const Value *values, size_t count,
                                        int begin_bit, int end_bit)
    {
        struct cudasim_sort sort = {};
        sort.keys_in = keys;
        sort.values_in = values;
        sort.count = count;
        sort.key_bytes = sizeof(Key);
        sort.value_bytes = sizeof(Value);
        sort.key = std::is_floating_point_v<Key> ? CUDASIM_FLOAT
                   : std::is_signed_v<Key>       ? CUDASIM_SIGNED
                                                 : CUDASIM_UNSIGNED;
        sort.begin_bit = begin_bit;
        sort.end_bit = end_bit;
        /* As in CUB, the need grows with the count and with the number of passes. */
        sort.scratch_bytes = 256 + count / 4 + 1024 * size_t((end_bit - begin_bit + 7) / 8);
        return sort;
    }

    static cudaError_t start(struct cudasim_sort &sort, void *scratch, size_t &scratch_bytes,
                             cudaStream_t stream)
    {
        if (!scratch) {
            scratch_bytes = sort.scratch_bytes;
            return cudaSuccess;
        }
        sort.scratch = scratch;
        return scratch_bytes < sort.scratch_bytes ? cudaErrorInvalidValue
                                                  : cudasim_sort(&sort, stream);
    }

  public:
    template <typename Key, typename Value, typename Count>
    static cudaError_t SortPairs(void *scratch, size_t &scratch_bytes, const Key *keys_in,
                                 Key *keys_out, const Value *values_in, Value *values_out,
                                 Count count, int begin_bit = 0, int end_bit = 8 * sizeof(Key),
                                 cudaStream_t stream = nullptr)
    {
        struct cudasim_sort sort = describe(keys_in, values_in, count, begin_bit, end_bit);
        sort.keys_out = keys_out;
        sort.values_out = values_out;
        sort.scratch_bytes += sort.count * (sizeof(Key) + sizeof(Value));
        return start(sort, scratch, scratch_bytes, stream);
    }

    /* The result is in whichever buffer Current() then names, and the other is spoiled. */
    template <typename Key, typename Value, typename Count>
    static cudaError_t SortPairs(void *scratch, size_t &scratch_bytes, DoubleBuffer<Key> &keys,
                                 DoubleBuffer<Value> &values, Count count, int begin_bit = 0,
                                 int end_bit = 8 * sizeof(Key), cudaStream_t stream = nullptr)
    {
        struct cudasim_sort sort =
            describe(keys.Current(), values.Current(), count, begin_bit, end_bit);
        int flip = scratch && count ? (end_bit - begin_bit + 7) / 8 % 2 : 0;
        keys.selector ^= flip;
        values.selector ^= flip;
        sort.keys_out = keys.Current();
        sort.values_out = values.Current();
        sort.spoiled_keys = keys.Alternate();
        sort.spoiled_values = values.Alternate();
        return start(sort, scratch, scratch_bytes, stream);
    }
};

} // namespace cub
