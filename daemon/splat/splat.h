/* 3D Gaussian Splatting as a kind of job: posed photographs in, a splat model out. */
#pragma once

#include "runtime/job_kind.h"

extern const struct job_kind splat_job_kind;
