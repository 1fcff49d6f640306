/* Gaussians to screen records, a Gaussian a lane. */
#include "splat/kernels/cpu/cpu.h"

#include "splat/kernels/harmonics.h"

struct projecting {
    struct project_args args;
    float faintest_level;
    const struct team *team;
};

/* Reads position and scale only. */
FORMULA bool vector_may_show(const float *geometry, const struct camera *camera, float shift)
{
    real fields[GEOMETRY_FIELDS];
    for (int f = 0; f < FIELD_ROTATION; f++)
        fields[f] = field_load(geometry, f);
    shift_log_scales(fields, shift);
    struct sighting sighting = sighting_of(position_of(fields), camera);
    return mask_bits(sighting_may_show(&sighting, longest_axis_of(fields), camera)) != 0;
}

FORMULA real pack_pixel(real x, real y)
{
    return (real)(ints_truncate(x) | ints_truncate(y) << 16);
}

/* Returns a bit for each lane that shows. */
FORMULA unsigned project_vector(const float *geometry, const float *colour, int degree,
                                const struct camera *camera, float shift, float faintest_level,
                                struct record *records)
{
    real fields[GEOMETRY_FIELDS];
    for (int f = 0; f < GEOMETRY_FIELDS; f++)
        fields[f] = field_load(geometry, f);
    shift_log_scales(fields, shift);
    struct shape shape = shape_of(fields);
    struct sighting sighting = sighting_of(position_of(fields), camera);
    struct footprint f = footprint_of(&shape, &sighting, fields[FIELD_OPACITY_LOGIT], camera);
    struct reach reach = reach_of(&f, &sighting, camera, faintest_level);
    if (!mask_bits(reach.shows))
        return 0;
    fields_store(&records->x, sizeof *records, sighting.x, sighting.y, f.ux * UV_PER_SIGMA,
                 f.uy * UV_PER_SIGMA);
    fields_store(&records->vy, sizeof *records, f.vy * UV_PER_SIGMA, reach.peak,
                 pack_pixel(reach.left, reach.top), pack_pixel(reach.right, reach.bottom));

    real basis[MAX_SH_COEFFICIENTS], rgb[3];
    sh_basis(direction_of(position_of(fields), camera).unit, degree, basis);
    for (int c = 0; c < 3; c++)
        rgb[c] = channel_of(colour, c, basis, degree);
    mask finite = real_abs(rgb[0] + rgb[1] + rgb[2]) < 1e30f;
    real zero = real_all(0.0f);
    fields_store(records->rgb, sizeof *records, real_max(rgb[0], zero), real_max(rgb[1], zero),
                 real_max(rgb[2], zero), sighting.depth);
    return mask_bits(reach.shows & finite);
}

FORMULA void project_block(const struct projecting *p, size_t block, int degree)
{
    const struct project_args *a = &p->args;
    const struct camera camera = a->camera; /* A copy, which no store can alias. */
    size_t first = block * BLOCK_GAUSSIANS;
    const float *geometry = a->model.arrays[ARRAY_GEOMETRY] + first * GEOMETRY_FIELDS;
    const float *colour = a->model.arrays[ARRAY_COLOUR] + first * (size_t)a->model.colour_fields;
    size_t count = MIN(a->model.count - first, BLOCK_GAUSSIANS);

    size_t next_block = first + count < a->model.count ? GEOMETRY_FIELDS * BLOCK_GAUSSIANS : 0;
    size_t offsets[BLOCK_VECTORS], candidates = 0;
    for (size_t at = 0; at < count; at += LANES) {
        offsets[candidates] = at;
        for (int f = 0; f < GEOMETRY_FIELDS; f++)
            field_prefetch(geometry + next_block + at, f);
        candidates += vector_may_show(geometry + at, &camera, a->log_scale_shift);
    }
    struct block_visibility visible = {{0}};
    for (size_t i = 0; i < candidates; i++) {
        size_t at = offsets[i];
        for (size_t next = i ? i + 1 : 0; next < MIN(i + 2, candidates); next++) {
            bytes_prefetch(a->screen.records + first + offsets[next], LANES * sizeof(struct record),
                           true);
            for (int f = 0; f < 3 * sh_coefficients(degree); f++)
                field_prefetch(colour + offsets[next], f);
        }
        uint64_t bits =
            project_vector(geometry + at, colour + at, degree, &camera, a->log_scale_shift,
                           p->faintest_level, a->screen.records + first + at);
        bits &= (1u << MIN(count - at, LANES)) - 1;
        visible.words[at / 64] |= bits << at % 64;
    }
    a->screen.visible[block] = visible;
}

static void colour_by_depth(const struct screen *screen, size_t block)
{
    for (size_t i = 0; i < BLOCK_GAUSSIANS; i++) {
        struct record *record = &screen->records[block * BLOCK_GAUSSIANS + i];
        if (screen->visible[block].words[i / 64] >> i % 64 & 1)
            memcpy(record->rgb, (const float[]){1 / record->depth, 1, 0}, sizeof record->rgb);
    }
}

static void project_task(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct projecting *p = context;
    const struct project_args *a = &p->args;
    struct chunk run = task_blocks(task, a->model.count, p->team);
    for (size_t block = run.first_block; block < run.end_block; block++) {
        if (a->sh_degree == 0) /* Constant degrees unroll. */
            project_block(p, block, 0);
        else if (a->sh_degree == 1)
            project_block(p, block, 1);
        else if (a->sh_degree == 2)
            project_block(p, block, 2);
        else
            project_block(p, block, 3);
        if (a->shows_depth)
            colour_by_depth(&a->screen, block);
    }
}

bool cpu_project(struct stream *stream, const void *args, struct error *err)
{
    (void)err;
    struct team *team = stream_team(stream);
    struct projecting p = {.args = *(const struct project_args *)args, .team = team};
    p.faintest_level = faintest_level_for(p.args.min_alpha);
    team_run_with_guest(team, run_count(p.args.model.count, team), project_task, &p);
    return true;
}
