/* How Gaussians, screen records and images lie in device memory. C and CUDA both read this. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define FORMULA static __host__ __device__ __forceinline__
#elif defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define FORMULA                                                                                    \
    static inline /* Instrumented code takes minutes to compile if it is all inlined.              \
                   */
#else
#define FORMULA static inline __attribute__((always_inline))
#endif

/* A per-Gaussian array is [bundle][field][BUNDLE_GAUSSIANS] floats, so a vector's fields are
 * consecutive cache lines. It has whole blocks, with zeros past the count. */
enum { BUNDLE_GAUSSIANS = 16, BLOCK_GAUSSIANS = 128 };

FORMULA size_t field_index(size_t fields, size_t field, size_t gaussian)
{
    return (gaussian / BUNDLE_GAUSSIANS * fields + field) * BUNDLE_GAUSSIANS +
           gaussian % BUNDLE_GAUSSIANS;
}

enum geometry_field {
    FIELD_POSITION = 0,
    FIELD_LOG_SCALE = 3,
    FIELD_ROTATION = 6, /* w x y z, of any length */
    FIELD_OPACITY_LOGIT = 10,
    GEOMETRY_FIELDS,
};

/* Colour fields are [coefficient][channel], so the bands not yet in use are never touched. */
enum { MAX_SH_DEGREE = 3, MAX_SH_COEFFICIENTS = 16, MAX_COLOUR_FIELDS = 3 * MAX_SH_COEFFICIENTS };

#define SH_0 0.282094792f /* colour = 0.5 + SH_0 coefficient + the higher bands */

FORMULA int sh_coefficients(int degree) { return (degree + 1) * (degree + 1); }

FORMULA int sh_degree_of(int colour_fields)
{
    return (colour_fields > 3) + (colour_fields > 12) + (colour_fields > 27);
}

/* Sums over steps; the strategy restarts them. */
enum statistic_field {
    STATISTIC_VIEWS,    /* Steps with the Gaussian in view. */
    STATISTIC_GRADIENT, /* Length of the centre's gradient, in units of half the image. */
    STATISTIC_ABSOLUTE, /* Like it, but pixels cannot cancel: abs_h, times widths of the image
                         * for each standard deviation (the root of the conic's trace). */
    STATISTIC_WEIGHT,   /* Blend weight, as a share of the image. */
    STATISTIC_FIELDS,
};

enum model_array {
    ARRAY_GEOMETRY,
    ARRAY_GEOMETRY_MOMENTS, /* Adam's two, in each 32 bits; see moments.h. */
    ARRAY_COLOUR,
    ARRAY_COLOUR_MOMENTS,
    ARRAY_UPDATES, /* One field: the Adam steps that this Gaussian has taken. */
    ARRAY_STATISTICS,
    MODEL_ARRAYS,
};

struct model_arrays {
    float *arrays[MODEL_ARRAYS];
    size_t count;
    int colour_fields;
    bool lean_harmonics; /* Only the first coefficient has moments; see lean_gain. */
};

FORMULA size_t array_fields(const struct model_arrays *model, int array)
{
    if (array <= ARRAY_GEOMETRY_MOMENTS)
        return GEOMETRY_FIELDS;
    if (array <= ARRAY_COLOUR_MOMENTS)
        return array == ARRAY_COLOUR_MOMENTS && model->lean_harmonics
                   ? 3
                   : (size_t)model->colour_fields;
    return array == ARRAY_UPDATES ? 1 : STATISTIC_FIELDS;
}

/* At least a block, so that an empty model needs no special case. */
FORMULA size_t model_array_bytes(const struct model_arrays *model, int array)
{
    size_t blocks = model->count ? (model->count + BLOCK_GAUSSIANS - 1) / BLOCK_GAUSSIANS : 1;
    return blocks * BLOCK_GAUSSIANS * array_fields(model, array) * sizeof(float);
}

/* x right, y down, z forward; the top-left pixel's centre is (0.5, 0.5). */
struct camera {
    float rotation[3][3]; /* Camera from world. */
    float translation[3];
    float centre[3]; /* In the world. */
    float fx, fy, cx, cy;
    int width, height;
    float near;
    float dilation; /* Added to the screen covariance; pixels squared. */
    /* Opacity is lowered so that a Gaussian covers what it would with this smaller dilation.
     * Equal values give the classic renderer, and zero the antialiased one. */
    float covered_dilation;
};

/* level = LEVEL_OPAQUE + LEVEL_PER_LOG ln alpha; alpha.h says why. */
#define LEVEL_PER_LOG 0.0951578254f
#define LEVEL_OPAQUE 0.743025813f

/* A Gaussian on the screen. At the offset (dx, dy) from its centre,
 *     u = ux dx + uy dy,  v = vy dy,  alpha = alpha_from_level(peak - u^2 - v^2). */
struct record {
    float x, y, ux, uy;
    float vy, peak;
    uint16_t left, top, right, bottom; /* The pixels that it can reach, inclusive. */
    float rgb[3];
    float depth;
};

/* Sums over a record's pixels, with h the loss's gradient with respect to log alpha. */
struct record_gradient {
    float h, hu, hv, huu;
    float huv, hvv, abs_h, weight;
    float rgb[3];
    uint32_t touched; /* A positive float, or zero if it reached no pixel that is still open. */
};

/* One bit a Gaussian. Only visible ones have a record and a gradient. */
struct block_visibility {
    uint64_t words[BLOCK_GAUSSIANS / 64];
};

struct screen {
    struct record *records;            /* [count rounded up to blocks] */
    struct record_gradient *gradients; /* Likewise, or NULL; see gradients_replace_records. */
    struct block_visibility *visible;  /* [blocks] */
    size_t count;
};

/* [3][rows][stride] floats; both sides are rounded up, so that no kernel needs a tail. */
enum { IMAGE_ALIGNMENT = 32 };

struct image {
    float *planes;
    int width, height;
    int spare_rows; /* More of them after each plane, for an image that lies within another. */
};

FORMULA size_t image_padded(int side)
{
    return ((size_t)side + IMAGE_ALIGNMENT - 1) / IMAGE_ALIGNMENT * IMAGE_ALIGNMENT;
}

FORMULA size_t image_bytes(int width, int height)
{
    return 3 * image_padded(width) * image_padded(height) * sizeof(float);
}

FORMULA float *image_row(struct image image, int channel, int y)
{
    size_t plane_rows = image_padded(image.height) + (size_t)image.spare_rows;
    return image.planes + (channel * plane_rows + y) * image_padded(image.width);
}

/* A photograph as the loss sees it: pixel (x, y) is the mean of the `box` by `box` pixels from
 * (left + x stride, top + y stride), over the background. The box is at most the stride. */
struct target {
    const uint8_t *planes; /* [channels + masked][height][width], and 256 readable bytes more */
    int width, height, channels;
    int stride, box, left, top;
    float background[3];
    bool masked; /* Where the last plane is under 128 at a box's first pixel, image and target both
                  * count as black, and the gradient is zero. */
};
