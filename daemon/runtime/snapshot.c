#include "runtime/snapshot.h"

#include <stdlib.h>
#include <string.h>

void snapshot_close(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++)
        if (!snapshot->arrays[i].is_borrowed)
            free(snapshot->arrays[i].data);
    snapshot->count = 0;
}

/* The next array, which counts once it has its data. NULL if there can be none of that name. */
static struct snapshot_array *name_next(struct snapshot *snapshot, const char *name, size_t bytes,
                                        struct error *err)
{
    if (snapshot->count == SNAPSHOT_MAX_ARRAYS || strlen(name) >= SNAPSHOT_NAME_BYTES ||
        snapshot_find(snapshot, name)) {
        error_set(err, ERR_INPUT,
                  "a checkpoint holds %d arrays, with distinct names of up to %d bytes",
                  SNAPSHOT_MAX_ARRAYS, SNAPSHOT_NAME_BYTES - 1);
        return NULL;
    }
    struct snapshot_array *array = &snapshot->arrays[snapshot->count];
    *array = (struct snapshot_array){.bytes = bytes};
    memcpy(array->name, name, strlen(name) + 1);
    return array;
}

bool snapshot_add(struct snapshot *snapshot, const char *name, size_t bytes, void **data,
                  struct error *err)
{
    struct snapshot_array *array = name_next(snapshot, name, bytes, err);
    if (!array)
        return false;
    array->data = malloc(MAX(bytes, 1));
    if (!array->data)
        return error_set(err, ERR_MEMORY, "no host memory for the %zu bytes of '%s'", bytes, name);
    snapshot->count++;
    *data = array->data;
    return true;
}

bool snapshot_put(struct snapshot *snapshot, const char *name, const void *from, size_t bytes,
                  struct error *err)
{
    void *to;
    if (!snapshot_add(snapshot, name, bytes, &to, err))
        return false;
    memcpy(to, from, bytes);
    return true;
}

bool snapshot_borrow(struct snapshot *snapshot, const char *name, void *data, size_t bytes,
                     struct error *err)
{
    struct snapshot_array *array = name_next(snapshot, name, bytes, err);
    if (!array)
        return false;
    array->data = data;
    array->is_borrowed = true;
    snapshot->count++;
    return true;
}

bool snapshot_has_borrowed(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++)
        if (snapshot->arrays[i].is_borrowed)
            return true;
    return false;
}

const struct snapshot_array *snapshot_find(const struct snapshot *snapshot, const char *name)
{
    for (size_t i = 0; i < snapshot->count; i++)
        if (strcmp(snapshot->arrays[i].name, name) == 0)
            return &snapshot->arrays[i];
    return NULL;
}

bool snapshot_get(const struct snapshot *snapshot, const char *name, size_t bytes,
                  const void **data, struct error *err)
{
    const struct snapshot_array *array = snapshot_find(snapshot, name);
    if (!array)
        return error_set(err, ERR_INPUT, "the checkpoint has no '%s'", name);
    if (array->bytes != bytes)
        return error_set(err, ERR_INPUT, "the checkpoint's '%s' has %zu bytes, not %zu", name,
                         array->bytes, bytes);
    *data = array->data;
    return true;
}
