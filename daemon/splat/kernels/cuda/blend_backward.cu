/* The image's gradient to the records'. It replays the blend front to back. A lane sums its four
 * pixels in registers, the warp adds its lanes, and one atomic instruction adds the patch's sums to
 * the record's. Their order varies, and so do the last bits. */
#include "splat/kernels/cuda/patch.cuh"

constexpr int CLEAR_THREADS = 256;

/* A record_gradient, as an array. */
enum { H, HU, HV, HUU, HUV, HVV, ABS_H, WEIGHT, RGB, TOUCHED = RGB + 3, SUMS };

static_assert(offsetof(record_gradient, abs_h) == ABS_H * sizeof(float) &&
                  offsetof(record_gradient, touched) == TOUCHED * sizeof(float),
              "the sums are in the struct's order");

static __global__ void __launch_bounds__(CLEAR_THREADS) clear_gradients(screen s)
{
    size_t gaussian = thread_index();
    if (gaussian >= s.count || !is_visible(s, gaussian))
        return;
    float4 *parts = reinterpret_cast<float4 *>(s.gradients + gaussian);
    parts[0] = parts[1] = parts[2] = make_float4(0, 0, 0, 0);
}

/* Two lanes trade halves: one goes on with the first HALF sums of both, one with the next. */
template <int HALF> DEVICE void fold_sums(float (&sums)[SUMS], int distance)
{
    bool upper = lane_index() & distance;
#pragma unroll
    for (int i = 0; i < HALF; i++) {
        float kept = upper ? sums[HALF + i] : sums[i], given = upper ? sums[i] : sums[HALF + i];
        sums[i] = kept + __shfl_xor_sync(ALL_LANES, given, distance);
    }
}

/* Adds twelve sums over the warp in 13 shuffles rather than 60. Each lane gets one total. */
DEVICE float warp_totals(float (&sums)[SUMS])
{
    fold_sums<6>(sums, 16);
    fold_sums<3>(sums, 8);
    fold_sums<2>(sums, 4); /* The fourth is left over from before, and no lane uses it. */
    fold_sums<1>(sums, 2);
    return sums[0] + __shfl_xor_sync(ALL_LANES, sums[0], 1);
}

/* The total that this lane adds to memory, or -1. */
DEVICE int own_total(bool statistics)
{
    int lane = (int)lane_index(), in_three = lane / 2 % 4, sum = lane / 8 * 3 + in_three;
    bool wanted = statistics || (sum != ABS_H && sum != WEIGHT);
    return lane % 2 == 0 && in_three < 3 && wanted ? sum : -1;
}

struct pixel {
    float gradient[3];
    float behind; /* The gradient times the colour still to come, background included. */
};

DEVICE void add_fragment(const stroke &s, const fragment &f, pixel *p, float (&sums)[SUMS])
{
    float own = 0;
    for (int c = 0; c < 3; c++) {
        own += p->gradient[c] * s.rgb[c];
        sums[RGB + c] += f.weight * p->gradient[c];
    }
    own *= f.weight;
    p->behind -= own;
    float h = own - __fdividef(f.alpha, 1.0f - f.alpha) * p->behind, hu = h * f.u, hv = h * f.v;
    sums[H] += h;
    sums[HU] += hu;
    sums[HV] += hv;
    sums[HUU] += hu * f.u;
    sums[HUV] += hu * f.v;
    sums[HVV] += hv * f.v;
    sums[ABS_H] += fabsf(h);
    sums[WEIGHT] += f.weight;
}

static __global__ void __launch_bounds__(TILE_THREADS) blend_backward(blending b)
{
    pixel pixels[PATCH_CELLS] = {};
#pragma unroll
    for (int cell = 0; cell < PATCH_CELLS; cell++) {
        if (!cell_inside(b.args.image, cell))
            continue;
        for (int c = 0; c < 3; c++) {
            pixels[cell].gradient[c] = cell_pixel(b.args.gradient, c, cell);
            pixels[cell].behind += pixels[cell].gradient[c] * cell_pixel(b.args.image, c, cell);
        }
    }
    int own = own_total(b.args.statistics);
    float transmittance[PATCH_CELLS];
    float least = fmaxf(b.args.min_transmittance, b.args.min_backward_transmittance);
    patch_walk(b, least, transmittance, [&](stroke s) {
        float sums[SUMS] = {};
#pragma unroll
        for (int cell = 0; cell < PATCH_CELLS; cell++)
            if (s.cells >> cell & 1)
                add_fragment(s, fragment_blend(s, cell, &transmittance[cell]), &pixels[cell], sums);
        if (!__any_sync(ALL_LANES, sums[WEIGHT] > 0))
            return;
        sums[TOUCHED] = 1; /* Added as a float like the rest: its bits are not zero either. */
        float total = warp_totals(sums);
        if (own >= 0)
            atomicAdd(reinterpret_cast<float *>(b.args.screen.gradients + s.gaussian) + own, total);
    });
}

bool cuda_blend_backward(struct stream *stream, const void *args, struct error *err)
{
    blending b = blending_of(args);
    return launch(stream, "clear_gradients", clear_gradients,
                  grid_over(b.args.screen.count, CLEAR_THREADS), CLEAR_THREADS, b.args.screen,
                  err) &&
           launch(stream, "blend_backward", blend_backward, grid_of_tiles(b.lists), TILE_THREADS, b,
                  err);
}
