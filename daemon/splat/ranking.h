/* Selection and spatial order, on the host. A team is as for spread_on. */
#pragma once

#include "runtime/spread.h"

/* Reorders `values`, which hold no NaN. n counts from 0. */
float nth_smallest(float *values, size_t count, size_t n);

/* Zero if no more than n of the values are positive. */
float nth_largest_positive(struct team *team, const float *values, size_t count, size_t n);

/* Fills `order` with the indices of the points along a Morton curve. Space is compressed away from
 * the origin, so a far outlier costs the middle of the scene no resolution. */
MUST_CHECK bool morton_order(struct team *team, const float (*positions)[3], size_t count,
                             uint32_t *order, struct error *err);
