/* A plugin's kind as a job_kind. The core's share of the work is here: counting and pacing the
 * steps, summing gradients, and keeping the processes of an MPI launch together. */
#pragma once

#include "runtime/plugin/part.h"

/* It has no name, metrics or parts, and only the options that every such kind has. */
extern const struct job_kind plugin_kind_pattern;
