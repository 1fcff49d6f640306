/* The demo's world, in metres with y up. Every surface is a patch: a grid of vertices, whose
 * coordinates (u, v) also place its pattern and its baked light.
 * Threads: one builds it; after that any may read. */
#pragma once

#include "client/ctl/demo/texture.h"

struct light_map {
    int width, height; /* Texels lie on the patch's edges too, so each is at least 2. */
    vec *texels;
};

struct patch {
    struct material material;
    int columns, rows;         /* Cells along u and v. The front is where du x dv points. */
    vec *positions, *normals;  /* [rows + 1][columns + 1] */
    bool closed;               /* The last column meets the first. */
    struct light_map direct;   /* The fourth lane is the share of the sun that is seen. */
    struct light_map indirect; /* Coarser. */
    struct patch *next;
};

/* A parallelogram that shines, and does not block rays. */
struct light {
    vec centre, side_u, side_v;
    vec power; /* The light that a surface facing it gets at one metre. */
};

enum { LIGHT_SUN, LIGHT_WINDOW, LIGHT_LAMP, LIGHT_COUNT };

struct world {
    float detail; /* Scales the count of vertices, texels and rays; 1 suits the default size. */
    vec focus;    /* What the cameras look at. */
    struct light lights[LIGHT_COUNT];
    struct patch *patches;
    struct noise noise;
    struct allocation *allocations;
    bool out_of_memory; /* Builders carry on regardless; whoever ran them checks this once. */
};

struct world *world_open(float detail); /* NULL if memory ran out. */
void world_close(struct world *world);  /* Accepts NULL. */

/* Zeroed memory that lives as long as the world, or NULL. */
void *world_alloc(struct world *world, size_t count, size_t item_bytes);

/* Samples `surface` over [0, 1] x [0, 1]. The counts of cells hold at full detail. */
typedef vec surface_function(const void *shape, float u, float v);
void world_add_patch(struct world *world, const struct material *material, int columns, int rows,
                     surface_function *surface, const void *shape);

/* Interpolates a patch's positions or normals over the same triangles that rays meet. */
vec patch_sample(const struct patch *patch, const vec *grid, float u, float v);
