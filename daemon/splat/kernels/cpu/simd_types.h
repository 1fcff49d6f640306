/* The vector types; the includer defines LANES. */
#pragma once

#include "splat/kernels/layout.h"

typedef float real __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t uints __attribute__((vector_size(4 * LANES)));
typedef float quad __attribute__((vector_size(16)));
typedef ints mask; /* All ones or all zeros in each lane. */
