/* Short forms for cJSON. Each accepts a NULL object, so that a chain needs one check. */
#pragma once

#include <cjson/cJSON.h>
#include <math.h>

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

/* Takes `json`, which may be NULL, and gives compact text to release with cJSON_free. */
static inline char *json_print(cJSON *json)
{
    char *text = json ? cJSON_PrintUnformatted(json) : NULL;
    cJSON_Delete(json);
    return text;
}

/* A NULL text, and a number that is not finite, become null. */
static inline bool json_put_text(cJSON *object, const char *key, const char *text)
{
    return json_put(object, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

static inline bool json_put_number(cJSON *object, const char *key, double number)
{
    return json_put(object, key,
                    isfinite(number) ? cJSON_CreateNumber(number) : cJSON_CreateNull());
}

static inline bool json_is_true(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(json_get(object, key));
}

/* An object of one member. It takes `item`. */
static inline cJSON *json_object_with(const char *key, cJSON *item)
{
    cJSON *object = cJSON_CreateObject();
    return json_finish(object, json_put(object, key, item));
}
