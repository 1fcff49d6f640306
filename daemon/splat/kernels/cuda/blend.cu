/* Blends front to back, a tile a block. */
#include "splat/kernels/cuda/patch.cuh"

static __global__ void __launch_bounds__(TILE_THREADS) blend(blending b)
{
    float transmittance[PATCH_CELLS], rgb[PATCH_CELLS][3] = {};
    patch_walk(b, b.args.min_transmittance, transmittance, [&](stroke s) {
#pragma unroll
        for (int cell = 0; cell < PATCH_CELLS; cell++) {
            if (!(s.cells >> cell & 1))
                continue;
            float weight = fragment_blend(s, cell, &transmittance[cell]).weight;
            for (int c = 0; c < 3; c++)
                rgb[cell][c] += weight * s.rgb[c];
        }
    });
#pragma unroll
    for (int cell = 0; cell < PATCH_CELLS; cell++)
        for (int c = 0; c < 3; c++) /* The image's padding takes what is not inside. */
            cell_pixel(b.args.image, c, cell) =
                rgb[cell][c] +
                transmittance[cell] * colour_behind(rgb[cell][c], transmittance[cell],
                                                    b.args.min_transmittance, b.args.background[c]);
}

bool cuda_blend(struct stream *stream, const void *args, struct error *err)
{
    blending b = blending_of(args);
    return launch(stream, "blend", blend, grid_of_tiles(b.lists), TILE_THREADS, b, err);
}
