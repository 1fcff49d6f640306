#include "proto/options.h"

#include <string.h>

#include "base/suggest.h"
#include "proto/json.h"
#include "proto/option_value.h"

const struct option_spec *options_find(const struct option_table *table, const char *name)
{
    char key[OPTION_KEY_BYTES];
    for (size_t i = 0; i < table->count; i++) {
        const struct option_spec *spec = &table->specs[i];
        if (strcmp(name, spec->name) == 0 || strcmp(name, option_key(spec, key)) == 0)
            return spec;
    }
    return NULL;
}

const char *options_suggest(const struct option_table *table, const char *name)
{
    struct suggestion nearest = {.typed = name};
    for (size_t i = 0; i < table->count; i++)
        suggestion_offer(&nearest, table->specs[i].name);
    return nearest.name;
}

static bool refuse_key(const struct option_table *table, const char *key, struct error *err)
{
    const char *nearest = options_suggest(table, key);
    if (nearest)
        return error_set(err, ERR_USAGE, "unknown option --%s; did you mean --%s?", key, nearest);
    return error_set(err, ERR_USAGE, "unknown option --%s", key);
}

bool options_from_json(const struct option_table *table, const cJSON *json, void *values,
                       struct error *err)
{
    if (json && !cJSON_IsObject(json))
        return error_set(err, ERR_USAGE, "the options must be a JSON object");
    memset(values, 0, table->struct_bytes);
    for (size_t i = 0; i < table->count; i++)
        if (!option_reset(&table->specs[i], values, err))
            return false;
    for (const cJSON *value = json ? json->child : NULL; value; value = value->next) {
        const struct option_spec *spec = options_find(table, value->string);
        if (cJSON_IsNull(value))
            continue;
        if (!spec)
            return refuse_key(table, value->string, err);
        if (!option_from_json(spec, value, values, err))
            return false;
    }
    return !table->check || table->check(values, err);
}

cJSON *options_to_json(const struct option_table *table, const void *values)
{
    cJSON *json = cJSON_CreateObject();
    bool complete = true;
    for (size_t i = 0; complete && i < table->count; i++) {
        const struct option_spec *spec = &table->specs[i];
        char key[OPTION_KEY_BYTES];
        complete = json_put(json, option_key(spec, key), option_to_json(spec, values));
    }
    return json_finish(json, complete);
}
