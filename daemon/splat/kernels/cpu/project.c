/* Gaussians to screen records, a Gaussian a lane. A cheap test lists the vectors that may show, so
 * that their other fields can be asked for well before they are needed. */
#include "splat/kernels/cpu/groups.h"

#include "splat/kernels/harmonics.h"

struct projecting {
    struct project_args args;
    struct optics optics;
    float faintest_level;
    const struct team *team;
    struct group *groups; /* May be NULL. */
};

FORMULA real pack_pixel(real x, real y)
{
    return (real)((uints)ints_truncate(x) | (uints)ints_truncate(y) << 16);
}

enum { BUNDLES_AHEAD = 4, BLOCKS_AT_ONCE = 8 };

struct vector {
    const float *geometry, *colour;
    struct record *records;
    size_t first;
};

FORMULA struct vector vector_at(const struct project_args *a, size_t first)
{
    return (struct vector){a->model.arrays[ARRAY_GEOMETRY] + field_index(GEOMETRY_FIELDS, 0, first),
                           a->model.arrays[ARRAY_COLOUR] +
                               field_index((size_t)a->model.colour_fields, 0, first),
                           a->screen.records + first, first};
}

FORMULA void colour_prefetch(struct vector v, int degree, int part)
{
    __asm__ volatile("" ::: "memory"); /* Keeps it in its place. */
    for (int f = 0; f < sh_coefficients(degree); f++)
        field_prefetch(v.colour, part * sh_coefficients(degree) + f);
}

/* Returns a bit for each lane that shows. */
FORMULA unsigned project_vector(const struct projecting *p, struct vector v, struct vector ahead,
                                int degree)
{
    const struct optics *optics = &p->optics;
    struct record *records = v.records;
    for (int f = FIELD_ROTATION; f < GEOMETRY_FIELDS; f++)
        field_prefetch(ahead.geometry, f);
    real fields[GEOMETRY_FIELDS];
    for (int f = 0; f < GEOMETRY_FIELDS; f++)
        fields[f] = field_load(v.geometry, f);
    shift_log_scales(fields, p->args.log_scale_shift);
    struct sighting sighting = sighting_of(position_of(fields), optics);
    struct shape shape = shape_of(fields);
    colour_prefetch(ahead, degree, 0);
    struct footprint f = footprint_of(&shape, &sighting, fields[FIELD_OPACITY_LOGIT], optics);
    colour_prefetch(ahead, degree, 1);
    struct vec3 direction = direction_of(position_of(fields), optics).unit;
    struct reach reach = reach_of(&f, &sighting, optics, p->faintest_level);
    colour_prefetch(ahead, degree, 2);

    real basis[MAX_SH_COEFFICIENTS], rgb[3];
    sh_basis(direction, degree, basis);
    for (int c = 0; c < 3; c++)
        rgb[c] = channel_of(v.colour, c, basis, degree);
    mask finite = real_abs(rgb[0] + rgb[1] + rgb[2]) < 1e30f;
    real zero = real_all(0.0f);
    fields_store(&records->x, sizeof *records, sighting.x, sighting.y, f.ux * UV_PER_SIGMA,
                 f.uy * UV_PER_SIGMA);
    bytes_prefetch(ahead.records, LANES * sizeof *records, true);
    fields_store(records->rgb, sizeof *records, real_max(rgb[0], zero), real_max(rgb[1], zero),
                 real_max(rgb[2], zero), sighting.depth);
    real start = pack_pixel(reach.left, reach.top), end = pack_pixel(reach.right, reach.bottom);
    fields_store(&records->vy, sizeof *records, f.vy * UV_PER_SIGMA, reach.peak, start, end);
    if (p->groups) {
        groups_store(p->groups, v.first, start, end, sighting.depth);
        groups_prefetch(p->groups, ahead.first);
    }
    return mask_bits(reach.shows & finite);
}

/* Appends the vectors of some blocks that may show. It reads position and scale only. */
OWN_REGISTERS size_t list_candidates(const struct projecting *p, size_t block, size_t end_block,
                                     size_t *restrict firsts, size_t count)
{
    const struct project_args *a = &p->args;
    size_t first = block * BLOCK_GAUSSIANS, end = MIN(end_block * BLOCK_GAUSSIANS, a->model.count);
    for (; first < end; first += LANES) {
        const float *geometry = vector_at(a, first).geometry;
        real fields[GEOMETRY_FIELDS];
        for (int f = 0; f < FIELD_ROTATION; f++) {
            field_prefetch(geometry, BUNDLES_AHEAD * GEOMETRY_FIELDS + f);
            fields[f] = field_load(geometry, f);
        }
        firsts[count] = first;
        count += mask_bits(optics_may_show(&p->optics, position_of(fields),
                                           log_longest_axis_of(fields) + a->log_scale_shift)) != 0;
    }
    memset(a->screen.visible + block, 0, (end_block - block) * sizeof *a->screen.visible);
    return count;
}

FORMULA void project_run(const struct projecting *p, struct chunk run, int degree)
{
    const struct project_args copy = p->args, *a = &copy; /* No store can alias a copy. */
    size_t firsts[BLOCKS_AT_ONCE * BLOCK_VECTORS + VECTORS_AHEAD], count = 0;
    for (size_t block = run.first_block, end; block < run.end_block; block = end) {
        end = MIN(block + BLOCKS_AT_ONCE, run.end_block);
        count = list_candidates(p, block, end, firsts, count);
        /* The last ones wait until those that follow them are known. */
        size_t kept = end < run.end_block ? MIN(count, VECTORS_AHEAD) : 0;
        for (size_t i = 0; i < count - kept; i++) {
            size_t first = firsts[i];
            uint64_t bits =
                project_vector(p, vector_at(a, first),
                               vector_at(a, firsts[MIN(i + VECTORS_AHEAD, count - 1)]), degree);
            bits &= (1u << MIN(a->model.count - first, LANES)) - 1;
            a->screen.visible[first / BLOCK_GAUSSIANS].words[first % BLOCK_GAUSSIANS / 64] |=
                bits << first % 64;
        }
        for (size_t i = 0; i < kept; i++)
            firsts[i] = firsts[count - kept + i];
        count = kept;
    }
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
    if (a->sh_degree == 0) /* Constant degrees unroll. */
        project_run(p, run, 0);
    else if (a->sh_degree == 1)
        project_run(p, run, 1);
    else if (a->sh_degree == 2)
        project_run(p, run, 2);
    else
        project_run(p, run, 3);
    for (size_t block = run.first_block; a->shows_depth && block < run.end_block; block++)
        colour_by_depth(&a->screen, block);
}

bool cpu_project(struct stream *stream, const void *args, struct error *err)
{
    struct team *team = stream_team(stream);
    struct projecting p = {.args = *(const struct project_args *)args, .team = team};
    p.optics = optics_of(&p.args.camera);
    p.faintest_level = faintest_level_for(p.args.min_alpha);
    struct workspace *w = p.args.binning;
    if (w) {
        if (!groups_reserve(w, stream, p.args.model.count, err))
            return false;
        p.groups = buffer_data(&w->groups);
        w->filled_groups = block_count(p.args.model.count) * BLOCK_GROUPS;
    }
    team_run_with_guest(team, run_count(p.args.model.count, team), project_task, &p);
    return true;
}
