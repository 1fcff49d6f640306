/* Finds what a ray meets, through a tree with four boxes to a node and four triangles to a leaf.
 * Ownership: the tree lives as long as its world. Threads: any may trace. */
#pragma once

#include "client/ctl/demo/world.h"

struct ray_tree;

struct box {
    vec low, high;
};

/* Half a cell of a patch: the corner at (column, row), and the next vertex along each axis, or
 * the previous ones if `step` is -1. */
struct triangle {
    const struct patch *patch;
    int column, row, step;
    struct box box;
};

struct triangle_list {
    struct triangle *triangles;
    int count;
};

struct hit {
    const struct patch *patch; /* NULL if the ray met nothing. */
    struct spot spot;
    float distance;
};

const struct ray_tree *ray_tree_build(struct world *world); /* NULL if memory ran out. */
struct triangle_list ray_tree_triangles(const struct ray_tree *tree);
void triangle_vertices(const struct triangle *t, vec out[3]);

/* Directions are of unit length. */
struct hit ray_trace(const struct ray_tree *tree, vec origin, vec direction);

/* For a ray that is known to meet the triangle, or to pass close by. */
struct hit triangle_hit(const struct triangle *t, vec origin, vec direction);

/* Whether something that casts a shadow lies within `distance`. */
bool ray_is_blocked(const struct ray_tree *tree, vec origin, vec direction, float distance);
