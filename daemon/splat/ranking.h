/* Selection and spatial order, on the host. */
#pragma once

#include "base/error.h"

/* Reorders `values`, which hold no NaN. n counts from 0. */
float nth_smallest(float *values, size_t count, size_t n);

/* Zero if no more than n of the values are positive. */
float nth_largest_positive(const float *values, size_t count, size_t n);

/* Fills `order` with the indices of the points along a Morton curve. Space is compressed away from
 * the origin, so a far outlier costs the middle of the scene no resolution. */
MUST_CHECK bool morton_order(const float (*positions)[3], size_t count, uint32_t *order,
                             struct error *err);
