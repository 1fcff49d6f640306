/* The Gaussians on a job's devices, with their optimiser state and statistics. Each device has a
 * part: the whole model, or under sharding every nth block of it. Callers see the whole.
 * Ownership: it owns its arrays, and borrows the crew. Threads: the job's runner. */
#pragma once

#include "splat/crew.h"
#include "splat/dataset.h"

enum { MOST_GAUSSIANS = 1 << 30 };

/* From here on, memory matters more than the time that saving it takes. */
enum { LARGE_MODEL_GAUSSIANS = 250000 };

struct model_piece {
    struct variable *variable; /* Stands for every array. */
    struct block *arrays[MODEL_ARRAYS];
    size_t count;
};

struct model {
    const struct crew *crew;
    struct model_piece parts[MAX_DEVICES]; /* By site. */
    size_t count;
    int sh_degree;
    bool lean_harmonics;
    uint32_t generation; /* Counts the rebuilds. */

    /* Optional; see model_settle. */
    bool (*settle)(void *context, struct error *err);
    void *settle_context;
};

/* The next model, in terms of this one. */
struct model_change {
    const uint32_t *sources; /* [count]: where each Gaussian comes from; may have SOURCE_FRESH */
    size_t count;
    const struct geometry_edit *edits; /* By index in the next model. */
    size_t edit_count;
};

/* From arrays in host memory; one that is NULL starts as zeros. */
MUST_CHECK bool model_open(struct model *model, const struct crew *crew,
                           const struct model_arrays *host, struct error *err);

/* With no op running. Also accepts a half-open or zeroed model. */
void model_close(struct model *model);

/* The part on one site. */
struct model_arrays model_arrays(const struct model *model, size_t place);
size_t model_held_bytes(const struct model *model, size_t place);

/* The shape that so many of its Gaussians have, with no arrays. */
static inline struct model_arrays model_shape(const struct model *model, size_t count)
{
    return (struct model_arrays){.count = count,
                                 .colour_fields = 3 * sh_coefficients(model->sh_degree),
                                 .lean_harmonics = model->lean_harmonics};
}

static inline size_t model_bytes(const struct model *model, enum model_array array, size_t count)
{
    struct model_arrays shape = model_shape(model, count);
    return model_array_bytes(&shape, (int)array);
}

/* The most that a part's arrays take while it is rebuilt to this shape. */
size_t model_peak_bytes(const struct model_arrays *shape);

/* Comes before the model is judged or changed between steps. Gradients that are on their way are
 * applied, and memory that only steps need may be freed. */
MUST_CHECK bool model_settle(const struct model *model, struct error *err);

/* Gives the system the freed memory that the heap and a CPU device keep, if the model is large.
 * A census, a rebuild and an export each take much, and none can use what another has left. */
void model_make_room(const struct model *model);

/* Waits for the steps in flight, and changes nothing. *host is the whole model's array, in a
 * device's layout, and the caller frees it. */
MUST_CHECK bool model_download(const struct model *model, enum model_array array, float **host,
                               struct error *err);
MUST_CHECK bool model_download_into(const struct model *model, enum model_array array, float *host,
                                    struct error *err);

/* The geometry and colour. Free them with host_model_free, failed or not. */
MUST_CHECK bool model_download_looks(const struct model *model, struct model_arrays *host,
                                     struct error *err);
void host_model_free(struct model_arrays *host);

MUST_CHECK bool model_upload(const struct model *model, enum model_array array, float *host,
                             struct error *err);

/* Frees the optimiser's state. The model can still be rendered and downloaded, but no longer
 * trained, rebuilt or saved. */
MUST_CHECK bool model_end_training(struct model *model, struct error *err);

/* Replaces the arrays one at a time, so that it needs room for only one more. Shards come out
 * even. */
MUST_CHECK bool model_rebuild(struct model *model, const struct model_change *change,
                              struct error *err);

MUST_CHECK bool model_clamp(const struct model *model, enum model_array array, int field, float low,
                            float high, struct error *err);
