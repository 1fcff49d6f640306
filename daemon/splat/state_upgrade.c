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

static bool pack_moments(const struct snapshot *from, enum model_array array, size_t bytes,
                         float *packed, struct error *err)
{
    bool colour = array == ARRAY_COLOUR_MOMENTS;
    const void *means, *variances;
    if (!snapshot_get(from, colour ? "colour_mean" : "geometry_mean", bytes, &means, err) ||
        !snapshot_get(from, colour ? "colour_variance" : "geometry_variance", bytes, &variances,
                      err))
        return false;
    for (size_t i = 0; i < bytes / sizeof *packed; i++)
        packed[i] = moments_pack(((const float *)means)[i], ((const float *)variances)[i]);
    return true;
}

static bool upgrade_array(const struct snapshot *from, int version,
                          const struct model_arrays *shape, enum model_array array,
                          struct snapshot *to, struct error *err)
{
    const char *name = state_array_name(array);
    size_t bytes = model_array_bytes(shape, array);
    bool split = version == 1 && (array == ARRAY_GEOMETRY_MOMENTS || array == ARRAY_COLOUR_MOMENTS);
    const void *saved;
    void *data;
    if (split ? !snapshot_add(to, name, bytes, &data, err) ||
                    !pack_moments(from, array, bytes, data, err)
              : !snapshot_get(from, name, bytes, &saved, err) ||
                    !snapshot_put(to, name, saved, bytes, err))
        return false;
    rebundle(snapshot_find(to, name)->data, array_fields(shape, array), bytes / sizeof(float));
    return true;
}

/* Replicas refuse those of any other size. */
static void upgrade_pending_gradients(const struct model_arrays *shape, struct snapshot *to)
{
    const struct snapshot_array *sum = snapshot_find(to, PENDING_SUM);
    const size_t fields[] = {GEOMETRY_FIELDS, (size_t)shape->colour_fields, STATISTIC_FIELDS};
    size_t slots = ROUND_UP(shape->count, BLOCK_GAUSSIANS);
    if (!sum || sum->bytes != slots * (fields[0] + fields[1] + fields[2]) * sizeof(float))
        return;
    float *part = sum->data;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        part = rebundle(part, fields[i], slots * fields[i]);
}

static bool is_split_moment(const char *name)
{
    static const char *const names[] = {"geometry_mean", "geometry_variance", "colour_mean",
                                        "colour_variance"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

bool state_upgrade(const struct snapshot *from, int version, const struct model_arrays *shape,
                   struct snapshot *to, struct error *err)
{
    for (enum model_array i = 0; i < MODEL_ARRAYS; i++)
        if (!upgrade_array(from, version, shape, i, to, err))
            return false;
    for (const struct snapshot_array *a = from->arrays; a < from->arrays + from->count; a++)
        if (!snapshot_find(to, a->name) && !is_split_moment(a->name) &&
            !snapshot_put(to, a->name, a->data, a->bytes, err))
            return false;
    upgrade_pending_gradients(shape, to);
    return true;
}
