/* Seeded scenes and photographs. Every value is exact as a float. Threads: any. */
#pragma once

#include "splat/selftest/reference.h"

struct range {
    double low, high;
};

/* A field that is left zero gets an ordinary value. */
struct recipe {
    int width, height;
    size_t count;
    int sh_degree, spare_bands; /* The model holds that many more than are in use. */
    struct range sigma_px;      /* Of the longest axis. */
    struct range thinness;      /* The longest axis over each other one. */
    struct range opacity;
    struct range depth;   /* No two Gaussians are so close that their order is in doubt. */
    struct range outside; /* How far a centre is from the middle, with 1 at the image's edge. */
    int behind_every;     /* Every n-th is behind the camera or its near plane. */
    int in_plane_every;   /* Every n-th lies beside the camera, at no depth. */
    int broken_every;     /* Every n-th has a value that is not finite, or no rotation. */
    bool off_centre;
    bool clustered;                     /* A block's Gaussians lie together, as in Morton order. */
    float dilation, uncovered_dilation; /* covered_dilation is their difference. */
    float min_transmittance, min_backward_transmittance, min_alpha;
    bool black; /* Every colour is clamped, and the background is black, so no gradient is left. */
    bool dense, lean_harmonics, no_statistics;
    bool shows_nothing;
};

struct camera synthetic_camera(const struct recipe *recipe, uint64_t seed);
struct exact_gaussian synthetic_gaussian(const struct recipe *recipe, const struct camera *camera,
                                         uint64_t seed, size_t index);

size_t synthetic_photo_bytes(const struct target *target);

/* Has flat, smooth and noisy parts, and clear, partly clear and opaque ones. */
void synthetic_photo(const struct target *target, uint64_t seed, uint8_t *planes);

/* Between a model's two arrays, or two of its moments or gradients, and one Gaussian's fields. */
struct field_arrays {
    float *geometry, *colour;
    int colour_fields;
};

float *field_of(struct field_arrays arrays, size_t gaussian, int field);
struct exact_gaussian fields_read(struct field_arrays arrays, size_t gaussian);
void fields_write(struct field_arrays arrays, size_t gaussian, const struct exact_gaussian *value);

static inline size_t padded_count(size_t gaussians) { return ROUND_UP(gaussians, BLOCK_GAUSSIANS); }

static inline size_t array_bytes(size_t gaussians, size_t fields)
{
    return padded_count(gaussians) * fields * sizeof(float);
}

static inline size_t visibility_bytes(size_t gaussians)
{
    return DIV_UP(gaussians, BLOCK_GAUSSIANS) * sizeof(struct block_visibility);
}

static inline bool visibility_has(const struct block_visibility *blocks, size_t i)
{
    return blocks[i / BLOCK_GAUSSIANS].words[i % BLOCK_GAUSSIANS / 64] >> i % 64 & 1;
}
