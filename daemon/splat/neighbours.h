/* Spacing of a point cloud, by a k-d tree. */
#pragma once

#include "base/error.h"

/* For each point, the root mean square distance to its three nearest others; INFINITY if there are
 * fewer than three. */
MUST_CHECK bool neighbour_spacing(const float (*positions)[3], size_t count, float *spacing,
                                  struct error *err);
