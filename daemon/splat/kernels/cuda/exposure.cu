/* One photograph's affine colour map, between the blended image and the loss. */
#include "splat/kernels/cuda/sums.cuh"

#include "splat/kernels/exposure.h"

constexpr int MAP_ENTRIES = 3 * 4;

namespace
{

struct exposing {
    exposure_args args;
    partial_sums<MAP_ENTRIES> sums;
    const uint32_t *overflowed;
};

} // namespace

/* Calls visit(x, y, map, rgb) for each of this thread's pixels; rgb[3] is 1. */
template <typename Visit> DEVICE void each_pixel(const exposure_args &a, Visit visit)
{
    float map[3][4];
    for (int c = 0; c < 3; c++)
        for (int k = 0; k < 4; k++)
            map[c][k] = a.exposure->change[c][k] + (c == k ? 1.0f : 0.0f);
    int x = square_left() + thread_column(), top = square_top() + thread_first_row();
    for (int y = top; x < a.image.width && y < min(top + THREAD_ROWS, a.image.height); y++) {
        float rgb[4] = {0, 0, 0, 1};
        for (int c = 0; c < 3; c++)
            rgb[c] = image_row(a.image, c, y)[x];
        visit(x, y, map, rgb);
    }
}

static __global__ void __launch_bounds__(SQUARE_THREADS) expose(exposure_args a)
{
    each_pixel(a, [&](int x, int y, const float(&map)[3][4], const float(&rgb)[4]) {
        for (int c = 0; c < 3; c++)
            image_row(a.exposed, c, y)[x] =
                map[c][3] + map[c][0] * rgb[0] + map[c][1] * rgb[1] + map[c][2] * rgb[2];
    });
}

static __global__ void __launch_bounds__(SQUARE_THREADS) expose_backward(exposing e)
{
    float sums[MAP_ENTRIES] = {};
    each_pixel(e.args, [&](int x, int y, const float(&map)[3][4], const float(&rgb)[4]) {
        float gradient[3];
        for (int c = 0; c < 3; c++) {
            gradient[c] = image_row(e.args.gradient, c, y)[x];
            for (int k = 0; k < 4; k++)
                sums[4 * c + k] += gradient[c] * rgb[k];
        }
        for (int k = 0; k < 3; k++)
            image_row(e.args.gradient, k, y)[x] =
                map[0][k] * gradient[0] + map[1][k] * gradient[1] + map[2][k] * gradient[2];
    });
    partial_sums_store(e.sums, sums);
}

static __global__ void __launch_bounds__(SQUARE_THREADS) update_exposure(exposing e)
{
    if (step_is_skipped(e.overflowed))
        return;
    float updates =
        e.args.exposure->updates + 1; /* The sum's barrier puts this before the write. */
    float gradient = (float)partial_sums_total(e.sums);
    int entry = (int)threadIdx.x;
    if (entry < MAP_ENTRIES)
        exposure_adam(e.args.exposure, entry / 4, entry % 4, gradient, e.args.rate, updates);
    if (entry == 0)
        e.args.exposure->updates = updates;
}

bool cuda_expose(struct stream *stream, const void *args, struct error *err)
{
    const exposure_args &a = *static_cast<const exposure_args *>(args);
    return launch(stream, "expose", expose, grid_of_squares(a.image, 1), SQUARE_THREADS, a, err);
}

bool cuda_expose_backward(struct stream *stream, const void *args, struct error *err)
{
    const exposure_args &a = *static_cast<const exposure_args *>(args);
    exposing e = {a, {}, a.workspace->lists.overflowed};
    dim3 grid = grid_of_squares(a.image, 1);
    return partial_sums_reserve(&e.sums, a.workspace, stream, grid, 0, err) &&
           launch(stream, "expose_backward", expose_backward, grid, SQUARE_THREADS, e, err) &&
           launch(stream, "update_exposure", update_exposure, dim3(1), SQUARE_THREADS, e, err);
}
