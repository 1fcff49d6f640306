/* Short forms for cJSON. Each accepts a NULL object, so that a chain needs one check. */
#pragma once

#include <cjson/cJSON.h>

#include "base/common.h"

/* NULL if the member is missing or null. */
static inline const cJSON *json_get(const cJSON *object, const char *key)
{
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, key);
    return cJSON_IsNull(item) ? NULL : item;
}

/* NULL unless the member is a string. */
static inline const char *json_text(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(json_get(object, key));
}

/* NaN unless the member is a number. */
static inline double json_number(const cJSON *object, const char *key)
{
    return cJSON_GetNumberValue(json_get(object, key));
}

/* These two take `item` (which may be NULL) even when they fail. */
static inline bool json_put(cJSON *object, const char *key, cJSON *item)
{
    if (cJSON_AddItemToObject(object, key, item))
        return true;
    cJSON_Delete(item);
    return false;
}

static inline bool json_append(cJSON *array, cJSON *item)
{
    if (cJSON_AddItemToArray(array, item))
        return true;
    cJSON_Delete(item);
    return false;
}

/* Ends a chain: `json` if it is `complete`; otherwise it is deleted and the result is NULL. */
static inline cJSON *json_finish(cJSON *json, bool complete)
{
    if (complete)
        return json;
    cJSON_Delete(json);
    return NULL;
}
