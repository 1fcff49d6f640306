/* Inside proto/: one option's value, by its type. options.c works on whole tables. */
#pragma once

#include "proto/options.h"

/* Stores its default in `values`, which start as zeros. */
MUST_CHECK bool option_reset(const struct option_spec *spec, void *values, struct error *err);

MUST_CHECK bool option_from_json(const struct option_spec *spec, const cJSON *value, void *values,
                                 struct error *err);
cJSON *option_to_json(const struct option_spec *spec,
                      const void *values); /* NULL without memory. */
