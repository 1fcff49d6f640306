#include "proto/methods.h"

#include <math.h>
#include <string.h>

#include "base/suggest.h"
#include "proto/json.h"

/* clang-format off */
#define JOB_ID {.name = "id", .type = PARAM_COUNT, .required = true}

const struct method_spec method_specs[METHOD_COUNT] = {
    [METHOD_HELLO] = {.name = "hello", .before_login = true,
                      .params = {{.name = "token", .type = PARAM_TEXT}}},
    [METHOD_SUBMIT] = {.name = "submit",
                       .params = {{.name = "input", .type = PARAM_TEXT, .required = true},
                                  {.name = "kind", .type = PARAM_TEXT},
                                  {.name = "name", .type = PARAM_TEXT},
                                  {.name = "options", .type = PARAM_OBJECT},
                                  {.name = "attached", .type = PARAM_FLAG}}},
    [METHOD_STATUS] = {.name = "status", .names_job = true, .params = {JOB_ID}},
    [METHOD_LIST] = {.name = "list"},
    [METHOD_WAIT] = {.name = "wait", .names_job = true,
                     .params = {JOB_ID, {.name = "follow", .type = PARAM_FLAG}}},
    [METHOD_LOGS] = {.name = "logs", .names_job = true, .params = {JOB_ID}},
    [METHOD_CANCEL] = {.name = "cancel", .names_job = true, .params = {JOB_ID}},
    [METHOD_FETCH] = {.name = "fetch", .names_job = true,
                      .params = {JOB_ID,
                                 {.name = "file", .type = PARAM_TEXT},
                                 {.name = "offset", .type = PARAM_COUNT}}},
    [METHOD_DEVICES] = {.name = "devices"},
};
/* clang-format on */

bool method_find(const char *name, enum method *out, struct error *err)
{
    for (enum method method = 0; method < METHOD_COUNT; method++) {
        if (strcmp(name, method_specs[method].name) == 0) {
            *out = method;
            return true;
        }
    }
    struct suggestion nearest = {.typed = name};
    for (enum method method = 0; method < METHOD_COUNT; method++)
        suggestion_offer(&nearest, method_specs[method].name);
    return suggestion_refuse(&nearest, "method", err);
}

/* What the value should have been, or NULL if it is fine. */
static const char *type_mismatch(enum param_type type, const cJSON *value)
{
    double number = cJSON_GetNumberValue(value);
    switch (type) {
    case PARAM_TEXT:
        return cJSON_IsString(value) ? NULL : "a string";
    case PARAM_COUNT:
        return number >= 0 && number < 1e15 && number == floor(number)
                   ? NULL
                   : "a whole number, not negative and below 10^15";
    case PARAM_FLAG:
        return cJSON_IsBool(value) ? NULL : "true or false";
    case PARAM_OBJECT:
        return cJSON_IsObject(value) ? NULL : "an object";
    }
    return NULL;
}

static bool check_param(const struct param_spec *specs, const cJSON *value, struct error *err)
{
    struct suggestion nearest = {.typed = value->string};
    for (size_t i = 0; i < METHOD_MAX_PARAMS && specs[i].name; i++) {
        if (strcmp(value->string, specs[i].name) != 0) {
            suggestion_offer(&nearest, specs[i].name);
            continue;
        }
        const char *wanted = cJSON_IsNull(value) ? NULL : type_mismatch(specs[i].type, value);
        return !wanted || error_set(err, ERR_USAGE, "'%s' must be %s", specs[i].name, wanted);
    }
    return suggestion_refuse(&nearest, "parameter", err);
}

bool method_check_params(enum method method, const cJSON *params, struct error *err)
{
    const struct method_spec *spec = &method_specs[method];
    for (const cJSON *value = params ? params->child : NULL; value; value = value->next)
        if (!check_param(spec->params, value, err))
            return error_prefix(err, "%s", spec->name);
    for (size_t i = 0; i < METHOD_MAX_PARAMS; i++)
        if (spec->params[i].required && !json_get(params, spec->params[i].name))
            return error_set(err, ERR_USAGE, "%s: '%s' is missing", spec->name,
                             spec->params[i].name);
    return true;
}

const char *job_state_name(enum job_state state)
{
    static const char *const names[] = {
        [JOB_QUEUED] = "queued", [JOB_RUNNING] = "running",     [JOB_DONE] = "done",
        [JOB_FAILED] = "failed", [JOB_CANCELLED] = "cancelled",
    };
    return names[state];
}
