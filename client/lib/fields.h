/* Reads the daemon's replies. A field that is absent, null or of another type has a harmless value,
 * so that a client works with a daemon that is older or newer than itself. */
#pragma once

#include <string.h>

#include "proto/json.h"
#include "proto/methods.h"

static inline const char *gtrain_text(const cJSON *object, const char *key)
{
    const char *text = json_text(object, key);
    return text ? text : "";
}

/* An id or a size; -1 if the field is not one. */
static inline int64_t gtrain_count(const cJSON *object, const char *key)
{
    double value = json_number(object, key);
    return value >= 0 && value < 1e15 ? (int64_t)value : -1;
}

/* The first item of an array or object; NULL if there is none. */
static inline const cJSON *gtrain_first(const cJSON *object, const char *key)
{
    const cJSON *list = json_get(object, key);
    return list ? list->child : NULL;
}

static inline bool gtrain_job_is(const cJSON *job, enum job_state state)
{
    return strcmp(gtrain_text(job, "state"), job_state_name(state)) == 0;
}
