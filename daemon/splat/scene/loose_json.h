/* JSON as people and Python write it: with comments, trailing commas, NaN and Infinity. */
#pragma once

#include "proto/json.h"
#include "splat/scene/source.h"

enum { LOOSE_JSON_MAX_BYTES = 128 << 20 };

/* NaN and Infinity become empty strings. The caller deletes the result. */
MUST_CHECK bool loose_json_read(const struct source_file *file, cJSON **out, struct error *err);

/* A number, also one in quotes; NaN for anything else. */
double loose_json_number(const cJSON *item);

/* The same from memory. It overwrites `text`, and the byte after it. */
MUST_CHECK bool loose_json_parse(char *text, size_t bytes, cJSON **out, struct error *err);
