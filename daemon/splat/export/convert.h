/* One model file to another, with no daemon. */
#pragma once

#include "splat/export/arrange.h"
#include "splat/export/formats.h"

/* Zero it for a plain conversion. */
struct convert_settings {
    struct upright upright;
    struct crop crop;
    bool limit_degree; /* Drops the bands above `sh_degree`. */
    int sh_degree;
    const atomic_bool *cancelled; /* Or NULL. */
};

struct convert_result {
    enum cloud_format input_format, output_format;
    size_t count;            /* Gaussians written. */
    size_t dropped, cropped; /* Left out as not finite, and by the crop. */
    int sh_degree;           /* Of the output. */
    uint64_t output_bytes;
    struct placement placement;
    char warning[256]; /* Or "". */
};

/* `input` is whatever `cloud_load` takes, and the extension of `output` chooses its format.
 * The output appears whole or not at all, and may be the input. */
MUST_CHECK bool convert(const char *input, const char *output,
                        const struct convert_settings *settings, struct convert_result *result,
                        struct error *err);
