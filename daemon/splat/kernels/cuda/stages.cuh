/* What the CUDA stages share: the workspace, launching, and access to the screen's arrays. */
#pragma once

#include "runtime/cuda.h"
#include "splat/kernels/cuda/real.cuh"

extern "C" {
#include "splat/kernels/buffer.h"
#include "splat/kernels/kernels.h"
}

#include "splat/kernels/cuda/forecast.cuh"

#define DEVICE static __device__ __forceinline__
#define ALL_LANES 0xffffffffu

constexpr int WARP_LANES = 32;

kernel cuda_project, cuda_bin, cuda_blend, cuda_blend_backward, cuda_loss, cuda_update;
kernel cuda_expose, cuda_expose_backward, cuda_gather, cuda_edit, cuda_clamp;
kernel cuda_survey, cuda_deal, cuda_collect, cuda_accumulate;

/* Tile t holds gaussians[starts[t]] up to gaussians[starts[t + 1]], nearest first. */
struct tile_lists {
    const uint32_t *starts;     /* [tiles + 1] */
    const uint32_t *gaussians;  /* [pair] */
    const uint32_t *overflowed; /* One flag. If it is set, every list is empty. */
    unsigned across, down;
};

struct workspace {
    struct account *account;
    struct buffer by_depth;  /* Sorting and counting the Gaussians. */
    struct buffer pairs;     /* Sorting the pairs; the lists stay here. */
    struct buffer starts;    /* The lists' starts, and their flag. */
    struct buffer scratch;   /* For any one stage. */
    struct buffer origins;   /* From deal to collect. */
    struct tile_lists lists; /* Of the last bin; zeros before the first. */
    struct forecast forecast;
};

/* An empty grid launches nothing. */
template <typename Args>
MUST_CHECK static bool launch(struct stream *stream, const char *name, void (*function)(Args),
                              dim3 grid, unsigned threads, Args args, struct error *err)
{
    if (grid.x == 0 || grid.y == 0)
        return true;
    void *parameters[] = {&args};
    cudaError_t status = cudaLaunchKernel(CUDA_KERNEL(function), grid, dim3(threads), parameters, 0,
                                          stream_cuda(stream));
    return cuda_check(stream, status, name, err) && cuda_launched(stream, name, err);
}

static inline dim3 grid_over(size_t items, unsigned threads)
{
    return dim3((unsigned)DIV_UP(items, threads));
}

MUST_CHECK static inline bool fill_bytes(struct stream *stream, const char *name, void *to,
                                         int byte, size_t bytes, struct error *err)
{
    return bytes == 0 ||
           (cuda_check(stream, cudaMemsetAsync(to, byte, bytes, stream_cuda(stream)), name, err) &&
            cuda_launched(stream, name, err));
}

DEVICE size_t thread_index() { return (size_t)blockIdx.x * blockDim.x + threadIdx.x; }
DEVICE unsigned lane_index() { return threadIdx.x % WARP_LANES; }

DEVICE bool step_is_skipped(const uint32_t *overflowed) { return overflowed && *overflowed; }

/* A Gaussian's fields in one of the model's arrays. A warp's accesses to a field coalesce. */
struct column {
    float *first;

    __device__ float &operator[](int field) const { return first[field * BUNDLE_GAUSSIANS]; }
};

DEVICE column column_of(float *array, size_t fields, size_t gaussian)
{
    return {array + field_index(fields, 0, gaussian)};
}

DEVICE column model_column(const model_arrays &model, int array, size_t gaussian)
{
    return column_of(model.arrays[array], array_fields(&model, array), gaussian);
}

/* One word of visibility bits for each warp of Gaussians. */
DEVICE uint32_t &visible_word(const screen &s, size_t gaussian)
{
    return reinterpret_cast<uint32_t *>(s.visible)[gaussian / WARP_LANES];
}

DEVICE bool is_visible(const screen &s, size_t gaussian)
{
    return visible_word(s, gaussian) >> gaussian % WARP_LANES & 1;
}

static_assert(sizeof(record) == 3 * sizeof(float4) && sizeof(record_gradient) == sizeof(record),
              "records and their gradients move as three vectors");

/* The compiler drops the vectors that the caller does not use. */
DEVICE record record_load(const record *from)
{
    const float4 *parts = reinterpret_cast<const float4 *>(from);
    float4 a = __ldg(parts), b = __ldg(parts + 1), c = __ldg(parts + 2);
    uint32_t first = __float_as_uint(b.z), last = __float_as_uint(b.w);
    return {a.x,
            a.y,
            a.z,
            a.w,
            b.x,
            b.y,
            (uint16_t)first,
            (uint16_t)(first >> 16),
            (uint16_t)last,
            (uint16_t)(last >> 16),
            {c.x, c.y, c.z},
            c.w};
}

DEVICE void record_store(record *to, const record &r)
{
    float4 *parts = reinterpret_cast<float4 *>(to);
    parts[0] = make_float4(r.x, r.y, r.ux, r.uy);
    parts[1] = make_float4(r.vy, r.peak, __uint_as_float(r.left | (uint32_t)r.top << 16),
                           __uint_as_float(r.right | (uint32_t)r.bottom << 16));
    parts[2] = make_float4(r.rgb[0], r.rgb[1], r.rgb[2], r.depth);
}

DEVICE record_gradient record_gradient_load(const record_gradient *from)
{
    const float4 *parts = reinterpret_cast<const float4 *>(from);
    float4 a = __ldg(parts), b = __ldg(parts + 1), c = __ldg(parts + 2);
    return {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w, {c.x, c.y, c.z}, __float_as_uint(c.w)};
}
