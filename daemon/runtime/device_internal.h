/* A device's parts, for this folder alone. */
#pragma once

#include "runtime/stream.h"

struct allocator;

struct device {
    struct device_spec spec;
    size_t index; /* In its list. */
    struct stream streams[STREAM_ROLES];
    struct allocator *allocator;
};

MUST_CHECK bool allocator_open(const struct device_spec *device, struct allocator **out,
                               struct error *err);
void allocator_close(struct allocator *allocator); /* After its accounts. Accepts NULL. */
