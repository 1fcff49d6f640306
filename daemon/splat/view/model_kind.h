/* The kind of job behind `gtrainctl view FILE`, which trains nothing. Its input is a model, or else
 * the scene of the model that its options name. */
#pragma once

#include "runtime/job_kind.h"
#include "splat/placement.h"

extern const struct job_kind model_job_kind;
