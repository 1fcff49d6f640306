/* How long, and how, a rank waits for others. */
#pragma once

#include "base/error.h"

/* GTRAIN_COLLECTIVE_TIMEOUT, or a minute. */
MUST_CHECK bool patience_timeout(double *seconds, struct error *err);

/* Leaves *value alone if the variable is not set. */
MUST_CHECK bool environment_positive(const char *name, double *value, struct error *err);

/* Between two polls. An eager wait keeps its core at first, since a step has several waits and each
 * sleep would add its wake-up to the step. Any other leaves the core to the work beside it. */
void patience_pause(double waited_seconds, bool eager);
