/* What the fuzz targets of scenes share. */
#pragma once

#include <stdlib.h>

#include "splat/scene/source.h"
#include "tests/support/fuzz_target.h"

/* The caller closes the stream. */
static inline struct source_file fuzz_file(const uint8_t *data, size_t bytes)
{
    struct source_file file = {fmemopen((void *)data, bytes, "rb"), bytes};
    if (!file.stream)
        abort();
    return file;
}
