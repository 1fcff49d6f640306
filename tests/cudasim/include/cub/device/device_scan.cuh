/* Stands in for CUB's sums. They add in the input's type, or in int if that is narrower, whatever
 * the output's, and may work in place. A null scratch pointer only asks for the scratch's size. */
#pragma once

#include <cuda_runtime.h>

namespace cub
{

class DeviceScan
{
    template <typename In, typename Out> struct Work {
        void *scratch;
        size_t scratch_bytes;
        In in;
        Out out;
        size_t count;
        bool inclusive;
    };

    template <typename In, typename Out> static void scan(Work<In, Out> work)
    {
        cudasim_spoil(work.scratch, work.scratch_bytes);
        decltype(work.in[0] + work.in[0]) sum = 0;
        for (size_t i = 0; i < work.count; i++) {
            auto before = sum;
            sum += work.in[i];
            work.out[i] = work.inclusive ? sum : before;
        }
    }

    template <typename In, typename Out>
    static cudaError_t start(void *scratch, size_t &scratch_bytes, In in, Out out, size_t count,
                             bool inclusive, cudaStream_t stream)
    {
        Work<In, Out> work = {scratch, 256 + count / 64 * 4, in, out, count, inclusive};
        void *arguments[] = {&work};
        if (!scratch)
            scratch_bytes = work.scratch_bytes;
        if (scratch_bytes < work.scratch_bytes)
            return cudaErrorInvalidValue;
        return scratch && count ? cudaLaunchKernel(scan<In, Out>, 1, 1, arguments, 0, stream)
                                : cudaSuccess;
    }

  public:
    template <typename In, typename Out, typename Count>
    static cudaError_t InclusiveSum(void *scratch, size_t &scratch_bytes, In in, Out out,
                                    Count count, cudaStream_t stream = nullptr)
    {
        return start(scratch, scratch_bytes, in, out, count, true, stream);
    }

    template <typename In, typename Out, typename Count>
    static cudaError_t ExclusiveSum(void *scratch, size_t &scratch_bytes, In in, Out out,
                                    Count count, cudaStream_t stream = nullptr)
    {
        return start(scratch, scratch_bytes, in, out, count, false, stream);
    }
};

} // namespace cub
