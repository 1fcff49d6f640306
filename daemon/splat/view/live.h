/* The splat kind's side of viewing. */
#pragma once

#include "runtime/job_kind.h"

enum { METRIC_PSNR = 2 }; /* Its place among the kind's metrics. */

extern const struct job_viewing splat_viewing;
