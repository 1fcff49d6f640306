/* The Gaussians on a device, with their optimiser state and statistics.
 * Ownership: it owns its arrays, and borrows the site. Threads: the job's runner. */
#pragma once

#include "splat/dataset.h"
#include "splat/site.h"

struct model {
    const struct site *site;
    struct variable *variable; /* Stands for every array. */
    struct block *arrays[MODEL_ARRAYS];
    size_t count;
    int sh_degree;
    uint32_t generation; /* Counts the rebuilds. */
};

/* The next model, in terms of this one. */
struct model_change {
    const uint32_t *sources; /* [count]: where each Gaussian comes from; may have SOURCE_FRESH */
    size_t count;
    const struct geometry_edit *edits; /* By index in the next model. */
    size_t edit_count;
};

/* From arrays in host memory; one that is NULL starts as zeros. */
MUST_CHECK bool model_open(struct model *model, const struct site *site,
                           const struct model_arrays *host, struct error *err);

/* With no op running. Also accepts a half-open or zeroed model. */
void model_close(struct model *model);

struct model_arrays model_arrays(const struct model *model);

/* The most that its arrays take while it is rebuilt to so many Gaussians. */
size_t model_peak_bytes(int sh_degree, size_t count);
size_t model_held_bytes(const struct model *model);

/* Waits for the steps in flight. *host is in the device's layout, and the caller frees it. */
MUST_CHECK bool model_download(const struct model *model, enum model_array array, float **host,
                               struct error *err);
MUST_CHECK bool model_download_into(const struct model *model, enum model_array array, float *host,
                                    struct error *err);

/* Replaces the arrays one at a time, so that it needs room for only one more. */
MUST_CHECK bool model_rebuild(struct model *model, const struct model_change *change,
                              struct error *err);

MUST_CHECK bool model_clamp(const struct model *model, enum model_array array, int field, float low,
                            float high, struct error *err);
