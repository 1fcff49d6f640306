/* Random clouds, and ways to compare them. */
#pragma once

#include "splat/export/formats.h"
#include "tests/scene/fixture.h"

/* In a cube from -2 to 2, with values that every format holds. */
struct cloud random_cloud(struct test *t, size_t count, int sh_degree);

/* The largest difference in each part of a row, between each Gaussian of `got` and the nearest of
 * `wanted`. Rotations are compared as unit quaternions, and opacities as alpha. */
struct differences {
    double position, log_scale, rotation, alpha, colour, rest;
    double rest_share; /* The squared error of the higher bands, over their squared size. */
};

struct differences cloud_compare(const struct cloud *got, const struct cloud *wanted);

bool save_cloud(struct test *t, const struct cloud *cloud, enum cloud_format format,
                const char *name, struct cloud_writing *writing);
bool read_bytes(struct cloud *cloud, const void *data, size_t bytes, struct cloud_reading *reading,
                struct error *err);
