#include "splat/state_upgrade.h"

#include <string.h>

#include "splat/kernels/moments.h"
#include "splat/parallel/replicas.h"
#include "splat/state.h"

/* Returns the array's end. */
static float *rebundle(float *array, size_t fields, size_t floats)
{
    float block[MAX_COLOUR_FIELDS][BLOCK_GAUSSIANS];
    for (float *end = array + floats; array < end; array += fields * BLOCK_GAUSSIANS) {
        memcpy(block, array, fields * sizeof *block);
        for (size_t f = 0; f < fields; f++)
            for (size_t i = 0; i < BLOCK_GAUSSIANS; i += BUNDLE_GAUSSIANS)
                memcpy(array + field_index(fields, f, i), &block[f][i],
                       BUNDLE_GAUSSIANS * sizeof(float));
    }
    return array;
}

/* What version 1 has in place of each array of moments. */
static const struct split_moments {
    const char *mean, *variance;
} split_moments[MODEL_ARRAYS] = {
    [ARRAY_GEOMETRY_MOMENTS] = {"geometry_mean", "geometry_variance"},
    [ARRAY_COLOUR_MOMENTS] = {"colour_mean", "colour_variance"},
};

static bool is_split_moment(const char *name)
{
    for (const struct split_moments *m = split_moments; m < split_moments + MODEL_ARRAYS; m++)
        if (m->mean && (strcmp(name, m->mean) == 0 || strcmp(name, m->variance) == 0))
            return true;
    return false;
}

static bool copy_array(const struct snapshot *from, int version, enum model_array array,
                       size_t bytes, struct snapshot *to, struct error *err)
{
    const char *name = state_array_name(array);
    const struct split_moments *split = &split_moments[array];
    if (version > 1 || !split->mean) {
        const void *saved;
        return snapshot_get(from, name, bytes, &saved, err) &&
               snapshot_put(to, name, saved, bytes, err);
    }
    const void *means, *variances;
    void *data;
    if (!snapshot_get(from, split->mean, bytes, &means, err) ||
        !snapshot_get(from, split->variance, bytes, &variances, err) ||
        !snapshot_add(to, name, bytes, &data, err))
        return false;
    float *packed = data;
    for (size_t i = 0; i < bytes / sizeof *packed; i++)
        packed[i] = moments_pack(((const float *)means)[i], ((const float *)variances)[i]);
    return true;
}

/* Replicas refuse those of any other size. */
static void upgrade_pending_gradients(const struct model_arrays *shape, struct snapshot *to)
{
    const struct snapshot_array *sum = snapshot_find(to, PENDING_SUM);
    const size_t fields[] = {GEOMETRY_FIELDS, (size_t)shape->colour_fields, STATISTIC_FIELDS};
    size_t slots = ROUND_UP(shape->count, BLOCK_GAUSSIANS);
    size_t floats = slots * replicas_fields(sh_degree_of(shape->colour_fields));
    if (!sum || sum->bytes != floats * sizeof(float))
        return;
    float *part = sum->data;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        part = rebundle(part, fields[i], slots * fields[i]);
}

bool state_upgrade(const struct snapshot *from, int version, const struct model_arrays *shape,
                   struct snapshot *to, struct error *err)
{
    for (enum model_array i = 0; i < MODEL_ARRAYS; i++) {
        size_t bytes = model_array_bytes(shape, i);
        if (!copy_array(from, version, i, bytes, to, err))
            return false;
        rebundle(snapshot_find(to, state_array_name(i))->data, array_fields(shape, i),
                 bytes / sizeof(float));
    }
    for (const struct snapshot_array *a = from->arrays; a < from->arrays + from->count; a++)
        if (!snapshot_find(to, a->name) && !is_split_moment(a->name) &&
            !snapshot_put(to, a->name, a->data, a->bytes, err))
            return false;
    upgrade_pending_gradients(shape, to);
    return true;
}
