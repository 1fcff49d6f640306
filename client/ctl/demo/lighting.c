#include "client/ctl/demo/lighting.h"

#include "base/random.h"
#include "client/ctl/demo/parallel.h"

enum { SHADOW_RAYS = 8, BOUNCE_RAYS = 48, INDIRECT_COARSENESS = 3 };

#define GOLDEN 0.618034f

/* Stands in for the second and later bounces. */
static const vec room_light = {0.56f, 0.54f, 0.52f, 0};

vec light_map_at(const struct light_map *map, float u, float v)
{
    float x = u * (float)(map->width - 1), y = v * (float)(map->height - 1);
    int column = MIN((int)x, map->width - 2), row = MIN((int)y, map->height - 2);
    const vec *low = map->texels + (ptrdiff_t)row * map->width + column, *high = low + map->width;
    x -= (float)column;
    return mix(mix(low[0], low[1], x), mix(high[0], high[1], x), y - (float)row);
}

struct texel {
    const struct world *world;
    const struct ray_tree *tree;
    vec position, normal;
    bool thin;
    float jitter[2];
};

static int rays_at_detail(int rays, const struct world *world)
{
    return (int)ceilf((float)rays * MIN(world->detail, 1));
}

/* Point `index` of `count`, evenly spread over the unit square. */
static vec lattice_point(const struct texel *t, int index, int count)
{
    return v3(((float)index + t->jitter[0]) / (float)count,
              fraction((float)index * GOLDEN + t->jitter[1]), 0);
}

static vec direct_light(const struct texel *t)
{
    vec total = {0};
    int rays = rays_at_detail(SHADOW_RAYS, t->world);
    for (int index = 0; index < LIGHT_COUNT; index++) {
        const struct light *light = &t->world->lights[index];
        vec facing = unit(cross(light->side_u, light->side_v));
        for (int i = 0; i < rays; i++) {
            vec at = lattice_point(t, i, rays) - 0.5f;
            vec to = light->centre + light->side_u * at[0] + light->side_v * at[1] - t->position;
            float distance = norm(to);
            to *= 1 / distance;
            float arriving = dot(to, t->normal), leaving = -dot(to, facing);
            vec origin = t->position + t->normal * copysignf(RAY_LIFT, arriving);
            if (t->thin)
                arriving = 0.2f + 0.6f * fabsf(arriving);
            if (arriving <= 0 || leaving <= 0 || ray_is_blocked(t->tree, origin, to, distance))
                continue;
            total += light->power * (arriving * leaving / (distance * distance + 0.5f));
            total[3] += (float)(index == LIGHT_SUN);
        }
    }
    return total / (float)rays;
}

static vec indirect_light(const struct texel *t)
{
    vec total = {0}, side = across(t->normal), other_side = cross(t->normal, side);
    int rays = rays_at_detail(BOUNCE_RAYS, t->world);
    for (int i = 0; i < rays; i++) {
        vec at = lattice_point(t, i, rays), around = heading(at[1]) * sqrtf(at[0]);
        vec normal = t->thin && i % 2 ? -t->normal : t->normal;
        vec direction =
            side * around[0] + other_side * around[2] + normal * sqrtf(MAX(1 - at[0], 0));
        struct hit hit = ray_trace(t->tree, t->position + normal * RAY_LIFT, direction);
        if (!hit.patch || hit.patch->material.glow) {
            total += room_light;
            continue;
        }
        vec lit = light_map_at(&hit.patch->direct, hit.spot.u, hit.spot.v);
        vec albedo = rgb(hit.patch->material.colour);
        float openness = ramp(0, 0.8f, hit.distance);
        total += albedo * (vec_min(lit, vec_all(1.3f)) * 0.7f + room_light * 0.22f) +
                 room_light * (0.66f * openness);
    }
    total[3] = 0;
    return total / (float)rays;
}

struct map_row {
    const struct patch *patch;
    const struct light_map *map;
    int row;
};

struct bake {
    const struct world *world;
    const struct ray_tree *tree;
    struct map_row *rows;
    vec (*light)(const struct texel *t);
};

static void bake_row(void *context, size_t index)
{
    const struct bake *bake = context;
    const struct map_row *task = &bake->rows[index];
    const struct light_map *map = task->map;
    const struct patch *patch = task->patch;
    struct random r = random_at(2, index, 0);
    for (int column = 0; column < map->width; column++) {
        /* Edge texels move inwards, out of whatever the patch butts against. */
        float x = CLAMP((float)column, 0.3f, (float)map->width - 1.3f);
        float y = CLAMP((float)task->row, 0.3f, (float)map->height - 1.3f);
        float u = x / (float)(map->width - 1), v = y / (float)(map->height - 1);
        struct texel t = {.world = bake->world,
                          .tree = bake->tree,
                          .position = patch_sample(patch, patch->positions, u, v),
                          .normal = unit(patch_sample(patch, patch->normals, u, v)),
                          .thin = patch->material.thin};
        for (int i = 0; i < 2; i++)
            t.jitter[i] = (float)random_unit(&r);
        map->texels[task->row * map->width + column] = bake->light(&t);
    }
}

static void blur_line(vec *texels, ptrdiff_t count, ptrdiff_t stride, bool closed)
{
    vec *last = &texels[(count - 1) * stride];
    if (closed)
        *last = texels[0] = 0.5f * (texels[0] + *last);
    vec before = closed ? last[-stride] : texels[0], beyond = closed ? texels[stride] : *last;
    for (ptrdiff_t i = 0; i < count; i++) {
        vec here = texels[i * stride], after = i + 1 < count ? texels[(i + 1) * stride] : beyond;
        texels[i * stride] = 0.4f * here + 0.3f * (before + after);
        before = here;
    }
}

/* Smooths away the noise of using few rays. */
static void blur(const struct light_map *map, bool closed)
{
    for (ptrdiff_t row = 0; row < map->height; row++)
        blur_line(map->texels + row * map->width, map->width, 1, closed);
    for (int column = 0; column < map->width; column++)
        blur_line(map->texels + column, map->height, map->width, false);
}

/* Texels are smallest near the focus, where the cameras come closest. */
static struct light_map map_size(const struct world *world, const struct patch *p, float coarseness)
{
    enum { STEPS = 8 };
    float length_u = 0, length_v = 0, distance = 0;
    for (int i = 0; i < STEPS; i++) {
        float from = (float)i / STEPS, to = (float)(i + 1) / STEPS;
        vec start = patch_sample(p, p->positions, from, 0.5f);
        length_u += norm(patch_sample(p, p->positions, to, 0.5f) - start);
        length_v += norm(patch_sample(p, p->positions, 0.5f, to) -
                         patch_sample(p, p->positions, 0.5f, from));
        distance += norm(start - world->focus) / STEPS;
    }
    float texel = (0.0032f + (0.008f + 0.004f * distance) * distance) * coarseness / world->detail;
    return (struct light_map){.width = 2 + (int)(length_u / texel),
                              .height = 2 + (int)(length_v / texel)};
}

static bool bake_maps(struct world *world, const struct ray_tree *tree, bool direct)
{
    size_t row_count = 0;
    for (struct patch *p = world->patches; p; p = p->next) {
        struct light_map *map = direct ? &p->direct : &p->indirect;
        *map = map_size(world, p, direct ? 1 : INDIRECT_COARSENESS);
        map->texels = world_alloc(world, (size_t)map->width * map->height, sizeof *map->texels);
        row_count += map->height;
    }
    struct bake bake = {.world = world,
                        .tree = tree,
                        .rows = world_alloc(world, row_count, sizeof *bake.rows),
                        .light = direct ? direct_light : indirect_light};
    if (world->out_of_memory)
        return false;
    row_count = 0;
    for (const struct patch *p = world->patches; p; p = p->next) {
        const struct light_map *map = direct ? &p->direct : &p->indirect;
        for (int row = 0; row < map->height && !p->material.glow; row++)
            bake.rows[row_count++] = (struct map_row){.patch = p, .map = map, .row = row};
    }
    parallel_run(row_count, bake_row, &bake);
    for (const struct patch *p = world->patches; p; p = p->next)
        blur(direct ? &p->direct : &p->indirect, p->closed);
    return true;
}

bool lighting_bake(struct world *world, const struct ray_tree *tree)
{
    return bake_maps(world, tree, true) && bake_maps(world, tree, false);
}
