/* The shapes that everything in the demo is built from. */
#pragma once

#include "client/ctl/demo/world.h"

/* Knots of a smooth curve. */
struct curve {
    const vec *knots;
    int count;
};

#define CURVE(...) ((struct curve){(const vec[]){__VA_ARGS__}, COUNT_OF(((vec[]){__VA_ARGS__}))})

vec curve_at(struct curve curve, float t);

void add_quad(struct world *world, const struct material *material, vec corner, vec side_u,
              vec side_v);

/* Stands on `base`, the centre of its underside; size[0] runs along heading(turns). On each side
 * v runs upwards. */
void add_box(struct world *world, const struct material *material, vec base, vec size, float turns);

/* Turns a profile of (radius, height) about `axis`, whose length is the profile's unit. The
 * profile climbs the outside and may return down the inside. */
void add_turned(struct world *world, const struct material *material, vec base, vec axis,
                struct curve profile, int columns);
void add_ball(struct world *world, const struct material *material, vec centre, float radius);

/* Follows a path of (x, y, z, radius), offset by `origin`, with x along heading(turns). */
void add_tube(struct world *world, const struct material *material, vec origin, float turns,
              struct curve path);
void add_ring(struct world *world, const struct material *material, vec centre, vec axis,
              float radius, float thickness);

/* A petal or leaf: it leaves `root` along `reach`, and curves so that `bend` is added at its tip.
 */
void add_blade(struct world *world, const struct material *material, vec root, vec reach, vec bend,
               float width);
