/* The daemon's kinds of job: the built-in ones with the plugins' operators, and the plugins' own.
 * Ownership: it outlives every job. The libraries stay loaded until the process ends.
 * Threads: any, once it is open. */
#pragma once

#include "runtime/job_kind.h"

enum { MAX_PLUGINS = 16 };

struct plugin_paths {
    char paths[MAX_PLUGINS][PATH_MAX];
    size_t count;
};

struct plugins;

/* `built_in` ends with NULL. An error names the file and what is wrong with it. */
MUST_CHECK bool plugins_open(const struct plugin_paths *files,
                             const struct job_kind *const *built_in, struct plugins **out,
                             struct error *err);
void plugins_close(struct plugins *plugins); /* Accepts NULL. */

/* Ends with NULL, and starts as `built_in` did. */
const struct job_kind *const *plugins_kinds(const struct plugins *plugins);

/* Such as "needles 1.0, from /usr/lib/needles.so"; NULL past the last. */
const char *plugins_label(const struct plugins *plugins, size_t index);

/* The result of the method `kinds`, or NULL without memory. */
cJSON *kinds_describe(const struct job_kind *const *kinds);
