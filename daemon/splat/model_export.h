/* The files that hold a job's model: model.ply, the other formats, and the original's layout.
 * Threads: any. They touch no device, and the trainer must take no step meanwhile. */
#pragma once

#include "splat/placement.h"
#include "splat/trainer.h"

struct model_summary {
    size_t gaussians;
    struct placement placement;
};

/* These two take the model's geometry and colour, and free them as soon as they can. The second
 * keeps this step's PLY in the work folder, which outlasts a restart, until the first takes it. */
MUST_CHECK bool model_export(const struct trainer *t, struct model_arrays *looks,
                             const char *folder, struct model_summary *out, struct error *err);
MUST_CHECK bool model_export_iteration(const struct trainer *t, struct model_arrays *looks,
                                       struct error *err);

/* The PLY alone, in the scene's coordinates. */
MUST_CHECK bool model_export_snapshot(const struct snapshot *snapshot, const char *folder,
                                      struct error *err);
