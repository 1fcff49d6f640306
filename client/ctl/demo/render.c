#include "client/ctl/demo/render.h"

#include <stdlib.h>

#include "client/ctl/demo/lighting.h"
#include "client/ctl/demo/sight.h"

#define EDGE_CONTRAST 0.1f /* Neighbours that differ by more are shaded four times. */

struct renderer {
    const struct world *world;
    const struct ray_tree *tree;
    const struct camera *camera;
    const struct triangle *triangles;
    struct pixel_sight *sights; /* [height][width] */
    vec *centres;               /* [height][width]: the colour of the first ray's patch. */
};

/* A lobe like cosine^exponent, without the cost of a power. */
static float lobe(float cosine, float exponent)
{
    float x = 1 - (1 - cosine) * exponent / 8;
    x = MAX(x, 0);
    x *= x;
    x *= x;
    return x * x;
}

static vec highlights(const struct world *world, vec position, vec reflected, vec direct)
{
    float sun = dot(reflected, unit(world->lights[LIGHT_SUN].centre - position));
    float window = dot(reflected, unit(world->lights[LIGHT_WINDOW].centre - position));
    float lamp = dot(reflected, unit(world->lights[LIGHT_LAMP].centre - position));
    return v3(1, 0.9f, 0.75f) * (2.2f * lobe(sun, 40) * direct[3]) +
           vec_min(direct, vec_all(0.6f)) * (0.8f * lobe(window, 9) + 1.5f * lobe(lamp, 30));
}

static vec diffuse(const struct world *world, const struct hit *hit, vec *albedo, vec *direct)
{
    const struct patch *patch = hit->patch;
    *albedo = texture_albedo(&patch->material, &world->noise, &hit->spot);
    *direct = light_map_at(&patch->direct, hit->spot.u, hit->spot.v);
    if (patch->material.glow)
        return *albedo * patch->material.glow;
    return *albedo * (*direct + light_map_at(&patch->indirect, hit->spot.u, hit->spot.v));
}

static vec radiance(const struct renderer *r, const struct hit *hit, vec direction)
{
    const struct material *m = &hit->patch->material;
    const struct spot *spot = &hit->spot;
    vec albedo, direct, colour = diffuse(r->world, hit, &albedo, &direct);
    if (!m->sheen)
        return colour;
    vec normal = unit(patch_sample(hit->patch, hit->patch->normals, spot->u, spot->v));
    float facing = -dot(normal, direction);
    vec reflected = direction + normal * (2 * facing), tint = m->metal ? albedo : vec_all(1);
    vec shine = highlights(r->world, spot->position, reflected, direct) * tint * m->sheen;
    if (m->mirror && facing > 0) {
        float grazing = (1 - facing) * (1 - facing);
        float share = m->mirror + 0.25f * grazing * grazing; /* A softened Fresnel term. */
        struct hit seen = ray_trace(r->tree, spot->position + normal * RAY_LIFT, reflected);
        if (seen.patch)
            colour = mix(colour, diffuse(r->world, &seen, &albedo, &direct) * tint, share);
    }
    return colour + shine;
}

/* As displayed, from 0 to 1: highlights roll off, then a gamma of 2. */
static vec shade(const struct renderer *r, int triangle, float x, float y)
{
    vec direction = camera_ray(r->camera, x, y);
    struct hit hit = triangle_hit(&r->triangles[triangle], r->camera->position, direction);
    vec c = vec_max(radiance(r, &hit, direction), vec_all(0));
    c = vec_min(c * (1 + c) / (1 + c * (0.9f + c)), vec_all(1));
    return v3(sqrtf(c[0]), sqrtf(c[1]), sqrtf(c[2]));
}

/* A ray that found a crack borrows the triangle of another in its pixel. */
static void mend_cracks(struct pixel_sight *sight)
{
    for (int ray = 0; ray < 4; ray++)
        for (int other = 0; other < 4 && sight->nearness[ray] == 0; other++)
            if (sight->nearness[other] > 0)
                sight->triangles[ray] = sight->triangles[other];
}

static const struct patch *patch_at(const struct renderer *r, ptrdiff_t pixel, int ray)
{
    return r->triangles[r->sights[pixel].triangles[ray]].patch;
}

/* Each patch in the pixel is shaded once, unless its pattern has an edge there. */
static vec antialiased(const struct renderer *r, int x, int y)
{
    ptrdiff_t width = r->camera->width, pixel = y * width + x;
    const ptrdiff_t neighbours[] = {pixel - (x > 0), pixel + (x + 1 < width),
                                    pixel - (y > 0) * width,
                                    pixel + (y + 1 < r->camera->height) * width};
    const struct patch *patches[4] = {patch_at(r, pixel, 0)};
    vec colours[4] = {r->centres[pixel]}, sum = {0};
    bool has_edge = false;
    for (size_t i = 0; i < COUNT_OF(neighbours); i++) {
        vec step = r->centres[neighbours[i]] - colours[0];
        has_edge |= dot(step, step) > 3 * EDGE_CONTRAST * EDGE_CONTRAST &&
                    patch_at(r, neighbours[i], 0) == patches[0];
    }
    for (int ray = 0; ray < 4; ray++) {
        patches[ray] = patch_at(r, pixel, ray);
        int first = 0;
        while (patches[first] != patches[ray])
            first++;
        if (first == 0 ? has_edge : first == ray)
            colours[ray] = shade(r, r->sights[pixel].triangles[ray],
                                 (float)x + SIGHT_OFFSETS_X[ray], (float)y + SIGHT_OFFSETS_Y[ray]);
        else
            colours[ray] = colours[first];
        sum += colours[ray];
    }
    return sum * 0.25f;
}

static void draw(const struct renderer *r, uint8_t *rgb)
{
    int width = r->camera->width, height = r->camera->height;
    for (int y = 0, pixel = 0; y < height; y++) {
        for (int x = 0; x < width; x++, pixel++) {
            mend_cracks(&r->sights[pixel]);
            r->centres[pixel] =
                shade(r, r->sights[pixel].triangles[0], (float)x + 0.5f, (float)y + 0.5f);
        }
    }
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < width; x++) {
            vec levels = antialiased(r, x, y) * 255 + 0.5f;
            for (int channel = 0; channel < 3; channel++)
                *rgb++ = (uint8_t)levels[channel];
        }
    }
}

bool render_view(const struct world *world, const struct ray_tree *tree,
                 const struct camera *camera, uint8_t *rgb)
{
    size_t pixels = (size_t)camera->width * camera->height;
    struct triangle_list list = ray_tree_triangles(tree);
    struct renderer r = {.world = world,
                         .tree = tree,
                         .camera = camera,
                         .triangles = list.triangles,
                         .sights = calloc(pixels, sizeof *r.sights),
                         .centres = calloc(pixels, sizeof *r.centres)};
    bool ok = r.sights && r.centres;
    if (ok) {
        sight_fill(list, camera, r.sights);
        draw(&r, rgb);
    }
    free(r.centres);
    free(r.sights);
    return ok;
}
