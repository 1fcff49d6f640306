/* A model in host memory, in the axes and units of a PLY file.
 * Ownership: whoever allocates or reads a cloud frees it. Threads: any may read one at once. */
#pragma once

#include <string.h>

#include "base/error.h"

enum { CLOUD_MAX_COUNT = 1 << 27, CLOUD_MAX_DEGREE = 3 };

struct gaussian {
    float position[3], log_scale[3], rotation[4] /* w x y z */, opacity_logit;
    float sh[16][3]; /* [coefficient][channel]; those above the model's degree are not used. */
};

/* Where the members of struct gaussian start in a row of floats. */
enum {
    ROW_POSITION = offsetof(struct gaussian, position) / sizeof(float),
    ROW_LOG_SCALE = offsetof(struct gaussian, log_scale) / sizeof(float),
    ROW_ROTATION = offsetof(struct gaussian, rotation) / sizeof(float),
    ROW_OPACITY = offsetof(struct gaussian, opacity_logit) / sizeof(float),
    ROW_COLOUR = offsetof(struct gaussian, sh) / sizeof(float),
    ROW_REST = ROW_COLOUR + 3, /* The coefficients above degree 0. */
};

struct cloud {
    size_t count;
    int sh_degree;
    bool antialiased;
    float *rows; /* Each is a struct gaussian that ends after the degree's coefficients. */
};

/* The rows are not cleared. `count` may be 0. */
MUST_CHECK bool cloud_alloc(struct cloud *cloud, size_t count, int sh_degree, struct error *err);
void cloud_free(struct cloud *cloud); /* Also accepts a zeroed cloud. */

/* Drops the bands above `sh_degree`, if it has any. */
void cloud_limit_degree(struct cloud *cloud, int sh_degree);

/* Keeps the order, and returns how many it removed. */
size_t cloud_filter(struct cloud *cloud, bool (*keep)(const float *row, const void *context),
                    const void *context);

/* Coefficients above degree 0, for each channel. */
static inline int sh_rest_count(int sh_degree) { return sh_degree * (sh_degree + 2); }

/* 56 at degree 0, and 236 at degree 3. */
static inline size_t cloud_row_bytes(int sh_degree)
{
    return offsetof(struct gaussian, sh) +
           (size_t)(1 + sh_rest_count(sh_degree)) * sizeof(float[3]);
}

static inline float *cloud_row(const struct cloud *cloud, size_t index)
{
    return cloud->rows + index * (cloud_row_bytes(cloud->sh_degree) / sizeof(float));
}

/* Leaves the coefficients above the cloud's degree as they were. */
static inline void cloud_get(const struct cloud *cloud, size_t index, struct gaussian *out)
{
    memcpy(out, cloud_row(cloud, index), cloud_row_bytes(cloud->sh_degree));
}

static inline void cloud_set(struct cloud *cloud, size_t index, const struct gaussian *gaussian)
{
    memcpy(cloud_row(cloud, index), gaussian, cloud_row_bytes(cloud->sh_degree));
}
