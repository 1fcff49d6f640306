/* Subjects that are read from files. Both are as `open_stored` in `struct job_viewing`. */
#pragma once

#include "runtime/job_kind.h"
#include "splat/export/arrange.h"

/* A splat job's model.ply or checkpoint, with its scene if that can still be read. */
MUST_CHECK bool stored_open_job(const struct stored_job *job, void **subject, struct error *err);

/* With a placement, the job's input is the cloud's scene. */
MUST_CHECK bool stored_open_cloud(const struct stored_job *job, const struct cloud *cloud,
                                  const struct placement *in_scene, void **subject,
                                  struct error *err);
