/* The kinds of job and their options, for a client that cannot know what plugins bring. */
#include "jobs/plugins/plugins.h"

#include "proto/json.h"
#include "runtime/plugin/part.h"

static cJSON *describe_options(const struct job_kind *kind)
{
    cJSON *list = cJSON_CreateArray();
    bool complete = true;
    for (size_t i = 0; complete && i < kind->options->count; i++) {
        const struct option_spec *spec = &kind->options->specs[i];
        const struct plugin_part *owner = kind->takes_operators ? spec->owner : NULL;
        cJSON *json = option_describe(spec);
        complete = json_append(
            list, json_finish(json, json_put_text(json, "operator", owner ? owner->name : NULL)));
    }
    return json_finish(list, complete);
}

/* Of a built-in kind, `part` is NULL. */
static cJSON *describe_part(const char *name, const struct plugin_part *part)
{
    cJSON *json = cJSON_CreateObject();
    return json_finish(json, json_put_text(json, "name", name) &&
                                 json_put_text(json, "help", part ? part->help : NULL) &&
                                 json_put_text(json, "plugin", part ? part->plugin_name : NULL));
}

static cJSON *describe_kind(const struct job_kind *kind)
{
    cJSON *json = describe_part(kind->name, kind->takes_operators ? NULL : kind->parts);
    cJSON *metrics = cJSON_AddArrayToObject(json, "metrics");
    cJSON *operators = cJSON_AddArrayToObject(json, "operators");
    bool complete = metrics && operators && json_put(json, "options", describe_options(kind));
    for (size_t i = 0; complete && i < JOB_MAX_METRICS && kind->metrics[i]; i++)
        complete = json_append(metrics, cJSON_CreateString(kind->metrics[i]));
    for (size_t i = 0; complete && kind->takes_operators && i < kind->part_count; i++)
        complete = json_append(operators, describe_part(kind->parts[i].name, &kind->parts[i]));
    return json_finish(json, complete);
}

cJSON *kinds_describe(const struct job_kind *const *kinds)
{
    cJSON *list = cJSON_CreateArray();
    bool complete = true;
    for (; complete && *kinds; kinds++)
        complete = json_append(list, describe_kind(*kinds));
    return json_object_with("kinds", json_finish(list, complete));
}
