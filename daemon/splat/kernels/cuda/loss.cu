/* L1, L2 and SSIM with their gradient, a square of one channel a block. One kernel blurs the
 * moments and leaves SSIM's three derivative maps; the next blurs those into the gradient. Both
 * sample the 8-bit photograph themselves. */
#include "splat/kernels/cuda/sums.cuh"

#include "splat/kernels/ssim.h"

constexpr int MOMENT_MAPS = 4;   /* x, y, x^2 + y^2 and x y, with x the image and y the target */
constexpr int GRADIENT_MAPS = 3; /* As in ssim_terms. */

enum { ABSOLUTE, SQUARED, SSIM, TERMS };

namespace
{

struct comparing {
    loss_args args;
    image maps[GRADIENT_MAPS];
    partial_sums<TERMS> sums;
    const uint32_t *overflowed;
};

} // namespace

DEVICE int own_channel() { return (int)blockIdx.z; }

DEVICE bool is_inside(const image &picture, int x, int y)
{
    return x >= 0 && x < picture.width && y >= 0 && y < picture.height;
}

DEVICE bool is_masked(const target &t, int x, int y)
{
    size_t row = (size_t)t.channels * t.height + t.top + y * t.stride;
    return t.masked && t.planes[row * t.width + t.left + x * t.stride] < 128;
}

DEVICE float target_at(const target &t, int x, int y)
{
    if (is_masked(t, x, y))
        return 0;
    int channel = own_channel();
    size_t plane = (size_t)t.width * t.height;
    const uint8_t *first =
        t.planes + (size_t)(t.top + y * t.stride) * t.width + t.left + x * t.stride;
    float behind = 255.0f * t.background[channel], sum = 0;
#pragma unroll 1
    for (int row = 0; row < t.box; row++, first += t.width) {
#pragma unroll 1
        for (int i = 0; i < t.box; i++) {
            float value = first[channel * plane + i];
            if (t.channels == 4)
                value = behind + (value - behind) * (first[3 * plane + i] * (1 / 255.0f));
            sum += value;
        }
    }
    return sum * (1.0f / (255.0f * (float)(t.box * t.box)));
}

DEVICE float image_at(const loss_args &a, int x, int y)
{
    if (is_masked(a.target, x, y))
        return 0;
    float value = image_row(a.image, own_channel(), y)[x];
    return a.gradient.planes ? value : rounded_to_byte(value);
}

template <int RADIUS> DEVICE float tap_weight(int tap)
{
    return ssim_weight_at(RADIUS, tap < RADIUS ? RADIUS - tap : tap - RADIUS);
}

/* A square and the window's reach. */
template <int RADIUS> constexpr int WIDE_SIDE = SQUARE_SIDE + 2 * RADIUS;
template <int RADIUS, int INPUTS>
using wide_square = float[INPUTS][WIDE_SIDE<RADIUS>][WIDE_SIDE<RADIUS>];

/* read(x, y, values) gives the inputs at a pixel of the image; beyond it they are zero. */
template <int RADIUS, int INPUTS, typename Read>
DEVICE void wide_square_fill(wide_square<RADIUS, INPUTS> &inputs, const image &picture, Read read)
{
    for (int i = (int)threadIdx.x; i < WIDE_SIDE<RADIUS> * WIDE_SIDE<RADIUS>; i += SQUARE_THREADS) {
        int row = i / WIDE_SIDE<RADIUS>, column = i % WIDE_SIDE<RADIUS>;
        int x = square_left() + column - RADIUS, y = square_top() + row - RADIUS;
        float values[INPUTS] = {};
        if (is_inside(picture, x, y))
            read(x, y, values);
        for (int input = 0; input < INPUTS; input++)
            inputs[input][row][column] = values[input];
    }
    __syncthreads();
}

/* Blurs maps across and then down, for this thread's pixels. derive(row, column, values) gives
 * their values at a place in the wide square. */
template <int RADIUS, int MAPS, typename Derive>
DEVICE void blur_square(float (&blurred)[THREAD_ROWS][MAPS], Derive derive)
{
    __shared__ float across[MAPS][WIDE_SIDE<RADIUS>][SQUARE_SIDE];
    int column = thread_column();
    for (int row = (int)threadIdx.x / SQUARE_SIDE; row < WIDE_SIDE<RADIUS>;
         row += SQUARE_THREADS / SQUARE_SIDE) {
        float sums[MAPS] = {}, values[MAPS];
#pragma unroll
        for (int tap = 0; tap <= 2 * RADIUS; tap++) {
            derive(row, column + tap, values);
            for (int map = 0; map < MAPS; map++)
                sums[map] += tap_weight<RADIUS>(tap) * values[map];
        }
        for (int map = 0; map < MAPS; map++)
            across[map][row][column] = sums[map];
    }
    __syncthreads();
#pragma unroll
    for (int map = 0; map < MAPS; map++) {
#pragma unroll
        for (int i = 0; i < THREAD_ROWS; i++) {
            blurred[i][map] = 0;
#pragma unroll
            for (int tap = 0; tap <= 2 * RADIUS; tap++) /* Neighbouring rows share their loads. */
                blurred[i][map] +=
                    tap_weight<RADIUS>(tap) * across[map][thread_first_row() + i + tap][column];
        }
    }
}

DEVICE void add_errors(float error, float ssim, float (&sums)[TERMS])
{
    sums[ABSOLUTE] += fabsf(error);
    sums[SQUARED] += error * error;
    sums[SSIM] += ssim;
}

DEVICE void store_gradient(const loss_args &a, int x, int y, float error, float by_ssim)
{
    float mean = is_masked(a.target, x, y)
                     ? 0
                     : 1.0f / (3.0f * (float)a.image.width * (float)a.image.height);
    float sign = (float)((error > 0) - (error < 0));
    image_row(a.gradient, own_channel(), y)[x] =
        (sign * a.absolute_weight + 2 * (error * a.squared_weight - by_ssim * a.ssim_weight)) *
        mean;
}

template <int RADIUS>
static __global__ void __launch_bounds__(SQUARE_THREADS) compare_structure(comparing c)
{
    __shared__ wide_square<RADIUS, 2> pixels;
    const loss_args &a = c.args;
    wide_square_fill<RADIUS, 2>(pixels, a.image, [&](int x, int y, float(&values)[2]) {
        values[0] = image_at(a, x, y);
        values[1] = target_at(a.target, x, y);
    });
    float moments[THREAD_ROWS][MOMENT_MAPS], sums[TERMS] = {};
    blur_square<RADIUS>(moments, [&](int row, int column, float(&values)[MOMENT_MAPS]) {
        float ours = pixels[0][row][column], theirs = pixels[1][row][column];
        values[0] = ours;
        values[1] = theirs;
        values[2] = ours * ours + theirs * theirs;
        values[3] = ours * theirs;
    });
#pragma unroll
    for (int i = 0; i < THREAD_ROWS; i++) {
        int x = square_left() + thread_column(), y = square_top() + thread_first_row() + i;
        if (!is_inside(a.image, x, y))
            continue;
        int row = thread_first_row() + i + RADIUS, column = thread_column() + RADIUS;
        ssim_terms t =
            ssim_terms_of(true, moments[i][0], moments[i][1], moments[i][2], moments[i][3]);
        add_errors(pixels[0][row][column] - pixels[1][row][column], t.ssim, sums);
        if (a.gradient.planes) {
            image_row(c.maps[0], own_channel(), y)[x] = t.by_x;
            image_row(c.maps[1], own_channel(), y)[x] = t.by_square;
            image_row(c.maps[2], own_channel(), y)[x] = t.by_product;
        }
    }
    partial_sums_store(c.sums, sums);
}

template <int RADIUS>
static __global__ void __launch_bounds__(SQUARE_THREADS) structure_gradient(comparing c)
{
    __shared__ wide_square<RADIUS, GRADIENT_MAPS> maps;
    const loss_args &a = c.args;
    wide_square_fill<RADIUS, GRADIENT_MAPS>(
        maps, a.image, [&](int x, int y, float(&values)[GRADIENT_MAPS]) {
            for (int map = 0; map < GRADIENT_MAPS; map++)
                values[map] = image_row(c.maps[map], own_channel(), y)[x];
        });
    float by[THREAD_ROWS][GRADIENT_MAPS];
    blur_square<RADIUS>(by, [&](int row, int column, float(&values)[GRADIENT_MAPS]) {
        for (int map = 0; map < GRADIENT_MAPS; map++)
            values[map] = maps[map][row][column];
    });
#pragma unroll
    for (int i = 0; i < THREAD_ROWS; i++) {
        int x = square_left() + thread_column(), y = square_top() + thread_first_row() + i;
        if (!is_inside(a.image, x, y))
            continue;
        float ours = image_at(a, x, y), theirs = target_at(a.target, x, y);
        store_gradient(a, x, y, ours - theirs, by[i][0] + ours * by[i][1] + theirs * by[i][2]);
    }
}

/* The whole loss, when SSIM has no weight. */
static __global__ void __launch_bounds__(SQUARE_THREADS) compare_pixels(comparing c)
{
    const loss_args &a = c.args;
    float sums[TERMS] = {};
    int x = square_left() + thread_column(), top = square_top() + thread_first_row();
    for (int y = top; y < top + THREAD_ROWS && is_inside(a.image, x, y); y++) {
        float error = image_at(a, x, y) - target_at(a.target, x, y);
        add_errors(error, 1, sums);
        if (a.gradient.planes)
            store_gradient(a, x, y, error, 0);
    }
    partial_sums_store(c.sums, sums);
}

static __global__ void __launch_bounds__(SQUARE_THREADS) average_terms(comparing c)
{
    if (step_is_skipped(c.overflowed))
        return;
    double mean = partial_sums_total(c.sums) / (3.0 * c.args.image.width * c.args.image.height);
    if (threadIdx.x == ABSOLUTE)
        c.args.terms->absolute = mean;
    if (threadIdx.x == SQUARED)
        c.args.terms->squared = mean;
    if (threadIdx.x == SSIM)
        c.args.terms->ssim = mean;
}

bool cuda_loss(struct stream *stream, const void *args, struct error *err)
{
    const loss_args &a = *static_cast<const loss_args *>(args);
    workspace *w = a.workspace;
    comparing c = {a, {}, {}, w->lists.overflowed};
    bool has_maps = a.ssim_weight != 0 && a.gradient.planes;
    size_t map_bytes = has_maps ? image_bytes(a.image.width, a.image.height) : 0;
    dim3 grid = grid_of_squares(a.image, 3);
    if (!partial_sums_reserve(&c.sums, w, stream, grid, GRADIENT_MAPS * map_bytes, err))
        return false;
    float *scratch = static_cast<float *>(buffer_data(&w->scratch));
    for (size_t map = 0; map < GRADIENT_MAPS; map++)
        c.maps[map] = {scratch + map * map_bytes / sizeof(float), a.image.width, a.image.height, 0};

    void (*compare)(comparing) = a.narrow_window ? compare_structure<SSIM_NARROW_RADIUS>
                                                 : compare_structure<SSIM_WIDE_RADIUS>;
    void (*differentiate)(comparing) = a.narrow_window ? structure_gradient<SSIM_NARROW_RADIUS>
                                                       : structure_gradient<SSIM_WIDE_RADIUS>;
    bool ok = a.ssim_weight == 0
                  ? launch(stream, "compare_pixels", compare_pixels, grid, SQUARE_THREADS, c, err)
                  : launch(stream, "compare_structure", compare, grid, SQUARE_THREADS, c, err);
    return ok &&
           (!has_maps ||
            launch(stream, "structure_gradient", differentiate, grid, SQUARE_THREADS, c, err)) &&
           launch(stream, "average_terms", average_terms, dim3(1), SQUARE_THREADS, c, err);
}
