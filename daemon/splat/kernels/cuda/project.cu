/* Gaussians to screen records, a Gaussian a thread. One that is out of view costs only the read of
 * its position and scale. */
#include "splat/kernels/cuda/stages.cuh"

#include "splat/kernels/harmonics.h"

namespace
{
struct projecting {
    project_args args;
    optics view;
    float faintest_level;
};
} // namespace

DEVICE float pack_pixel(float x, float y)
{
    return __uint_as_float((uint32_t)x | (uint32_t)y << 16);
}

/* Returns whether it shows. */
template <int DEGREE> DEVICE bool project_gaussian(const projecting &p, size_t gaussian)
{
    const project_args &a = p.args;
    column geometry = model_column(a.model, ARRAY_GEOMETRY, gaussian);
    float fields[GEOMETRY_FIELDS];
    for (int f = 0; f < FIELD_ROTATION; f++)
        fields[f] = geometry[f];
    shift_log_scales(fields, a.log_scale_shift);
    if (!optics_may_show(&p.view, position_of(fields), log_longest_axis_of(fields)))
        return false;

    for (int f = FIELD_ROTATION; f < GEOMETRY_FIELDS; f++)
        fields[f] = geometry[f];
    sighting seen = sighting_of(position_of(fields), &p.view);
    shape own = shape_of(fields);
    footprint f = footprint_of(&own, &seen, fields[FIELD_OPACITY_LOGIT], &p.view);
    reach r = reach_of(&f, &seen, &p.view, p.faintest_level);
    if (!r.shows)
        return false;

    column colour = model_column(a.model, ARRAY_COLOUR, gaussian);
    float basis[MAX_SH_COEFFICIENTS], rgb[3] = {0.5f, 0.5f, 0.5f};
    sh_basis(direction_of(position_of(fields), &p.view).unit, DEGREE, basis);
#pragma unroll
    for (int field = 0; field < 3 * sh_coefficients(DEGREE); field++)
        rgb[field % 3] += basis[field / 3] * colour[field];

    float4 *out = reinterpret_cast<float4 *>(a.screen.records + gaussian);
    out[0] = make_float4(seen.x, seen.y, f.ux * UV_PER_SIGMA, f.uy * UV_PER_SIGMA);
    out[1] = make_float4(f.vy * UV_PER_SIGMA, r.peak, pack_pixel(r.left, r.top),
                         pack_pixel(r.right, r.bottom));
    out[2] = a.shows_depth ? make_float4(seen.inverse_depth, 1.0f, 0.0f, seen.depth)
                           : make_float4(fmaxf(rgb[0], 0.0f), fmaxf(rgb[1], 0.0f),
                                         fmaxf(rgb[2], 0.0f), seen.depth);
    return fabsf(rgb[0] + rgb[1] + rgb[2]) < 1e30f;
}

template <int DEGREE>
static __global__ void __launch_bounds__(BLOCK_GAUSSIANS) project(projecting p)
{
    size_t gaussian = thread_index();
    bool shows = gaussian < p.args.model.count && project_gaussian<DEGREE>(p, gaussian);
    uint32_t bits = __ballot_sync(ALL_LANES, shows);
    if (lane_index() == 0)
        visible_word(p.args.screen, gaussian) = bits;
}

bool cuda_project(struct stream *stream, const void *args, struct error *err)
{
    const project_args &a = *static_cast<const project_args *>(args);
    projecting p = {a, optics_of(&a.camera), faintest_level_for(a.min_alpha)};
    void (*const by_degree[])(projecting) = {project<0>, project<1>, project<2>, project<3>};
    return launch(stream, "project", by_degree[a.sh_degree],
                  grid_over(a.model.count, BLOCK_GAUSSIANS), BLOCK_GAUSSIANS, p, err);
}
