/* Checks what a plugin declares, and reads it at this version's sizes. */
#pragma once

#include "runtime/plugin/part.h"

MUST_CHECK bool plugin_read(const struct gtrain_plugin *given, struct gtrain_plugin *out,
                            struct error *err);
MUST_CHECK bool plugin_read_kind(const struct gtrain_kind *given, struct plugin_part *out,
                                 struct error *err);
MUST_CHECK bool plugin_read_operator(const struct gtrain_operator *given, struct plugin_part *out,
                                     struct error *err);

/* Reads the row at *row, which has a size, and moves on to the next. */
MUST_CHECK bool plugin_read_option(const struct plugin_part *part, const struct gtrain_option **row,
                                   struct option_spec *out, struct error *err);
