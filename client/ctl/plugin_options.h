/* The kinds and options that only a daemon knows, looked up in the arguments' catalogue. */
#pragma once

#include "client/ctl/arguments.h"

/* The entry for the job's kind, and for an option of it that the splat table does not describe, by
 * flag name or key. Each is NULL if there is none, or no catalogue. */
const cJSON *plugin_kind_find(const struct arguments *args);
const cJSON *plugin_option_find(const struct arguments *args, const char *name);

/* Refuses a --kind that the catalogue lacks. */
MUST_CHECK bool plugin_kind_check(const struct arguments *args, struct error *err);
