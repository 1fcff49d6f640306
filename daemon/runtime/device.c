#include "runtime/device_internal.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/team.h"

static void device_close(struct device *device)
{
    allocator_close(device->allocator);
    for (int role = 0; role < STREAM_ROLES; role++)
        stream_close(&device->streams[role]);
    device->spec.backend->close(device->spec.context);
    free(device);
}

bool device_list_add(struct device_list *list, const struct device_spec *spec, struct error *err)
{
    assert(list->count < MAX_DEVICES);
    struct device *device = calloc(1, sizeof *device);
    if (!device) {
        spec->backend->close(spec->context);
        return error_set(err, ERR_MEMORY, "no memory for a device");
    }
    device->spec = *spec;
    device->index = list->count;
    for (int role = 0; role < STREAM_ROLES; role++)
        if (!stream_open(&device->streams[role], &device->spec, role, err))
            goto fail;
    if (!allocator_open(&device->spec, &device->allocator, err))
        goto fail;
    list->devices[list->count++] = device;
    return true;
fail:
    device_close(device);
    return false;
}

void device_list_close(struct device_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        device_close(list->devices[i]);
    *list = (struct device_list){0};
}

enum device_type device_type(const struct device *device) { return device->spec.backend->type; }
const char *device_name(const struct device *device) { return device->spec.name; }
const char *device_model(const struct device *device) { return device->spec.model; }

bool device_check(const struct device *device, struct error *err)
{
    return !device->spec.backend->check || device->spec.backend->check(device->spec.context, err);
}

size_t device_available_bytes(struct device *device)
{
    const struct device_spec *spec = &device->spec;
    struct device_memory memory = device_memory(device);
    size_t allowed = memory.limit_bytes - MIN(memory.used_bytes, memory.limit_bytes);
    if (!spec->backend->raw_available)
        return allowed;
    size_t reachable = spec->backend->raw_available(spec->context) + memory.cached_bytes;
    return MIN(allowed, reachable);
}

unsigned device_threads(const struct device *device)
{
    return device->spec.team ? team_size(device->spec.team) : 1;
}

struct device_description device_describe(struct device *device)
{
    struct device_description description;
    char threads[32] = "";
    if (device->spec.team)
        snprintf(threads, sizeof threads, ", %u thread%s", device_threads(device),
                 device_threads(device) == 1 ? "" : "s");
    snprintf(description.text, sizeof description.text, "%s: %s%s, up to %.6g MiB",
             device_name(device), device_model(device), threads,
             (double)device->spec.limit_bytes / (1 << 20));
    return description;
}

struct stream *device_stream(struct device *device, enum stream_role role)
{
    return &device->streams[role];
}
