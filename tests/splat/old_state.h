/* Rewrites a splat job's snapshot as an earlier release would have stored it. */
#pragma once

#include <stdlib.h>

#include "splat/state.h"

/* Returns the array's end, or NULL. */
static inline float *array_unbundle(float *array, size_t fields, size_t slots)
{
    float *bundled = array ? malloc(slots * fields * sizeof *array) : NULL;
    if (!bundled)
        return NULL;
    memcpy(bundled, array, slots * fields * sizeof *array);
    for (size_t i = 0; i < slots; i++)
        for (size_t f = 0; f < fields; f++)
            memcpy(&array[(i / 128 * fields + f) * 128 + i % 128],
                   &bundled[field_index(fields, f, i)], sizeof *array);
    free(bundled);
    return array + slots * fields;
}

static inline bool state_make_version_3(struct snapshot *snapshot)
{
    struct state state;
    struct error err;
    bool ok = state_open(snapshot, &state, &err);
    size_t slots = ROUND_UP(state.model.count, 128);
    for (int i = 0; ok && i < MODEL_ARRAYS; i++)
        ok = array_unbundle(state.model.arrays[i], array_fields(&state.model, i), slots);
    const struct snapshot_array *pending = snapshot_find(snapshot, "pending_gradients");
    if (ok && pending) {
        float *colour = array_unbundle(pending->data, GEOMETRY_FIELDS, slots);
        float *statistics = array_unbundle(colour, (size_t)state.model.colour_fields, slots);
        ok = array_unbundle(statistics, STATISTIC_FIELDS, slots);
    }
    if (ok)
        ((struct state_facts *)snapshot_find(snapshot, "facts")->data)->version = 3;
    state_close(&state);
    return ok;
}
