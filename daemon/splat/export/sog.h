/* The layout of SOG version 2, PlayCanvas's format: WebP images with a pixel for each Gaussian. */
#pragma once

#include <math.h>

enum sog_image {
    SOG_MEANS_LOW,
    SOG_MEANS_HIGH,
    SOG_SCALES,
    SOG_QUATS,
    SOG_SH0,
    SOG_CENTROIDS, /* These two are missing at degree 0. */
    SOG_LABELS,
    SOG_IMAGES,
};

enum { SOG_VERSION = 2, SOG_ENTRIES_A_ROW = 64, SOG_FIRST_QUAT_TAG = 252 };

#define SOG_META_NAME "meta.json"

static const struct {
    const char *section; /* Of meta.json. */
    int place;           /* In its list of files. */
    const char *usual_name;
} sog_images[SOG_IMAGES] = {
    {"means", 0, "means_l.webp"},  {"means", 1, "means_u.webp"}, {"scales", 0, "scales.webp"},
    {"quats", 0, "quats.webp"},    {"sh0", 0, "sh0.webp"},       {"shN", 0, "shN_centroids.webp"},
    {"shN", 1, "shN_labels.webp"},
};

/* Positions are stored on this scale, which is finest near the origin. */
static inline double sog_compress(double x) { return copysign(log1p(fabs(x)), x); }
static inline double sog_expand(double stored) { return copysign(expm1(fabs(stored)), stored); }
