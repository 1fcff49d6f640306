#include "proto/methods.h"

#include <math.h>
#include <string.h>

#include "base/suggest.h"
#include "proto/json.h"

/* clang-format off */
#define JOB_ID {.name = "id", .type = PARAM_COUNT, .required = true}
#define OPTIONS {.name = "options", .type = PARAM_OBJECT, .needs_token = true}
#define QUALITY {.name = "quality", .type = PARAM_COUNT}
#define ATTACHED {.name = "attached", .type = PARAM_FLAG}

const struct method_spec method_specs[METHOD_COUNT] = {
    [METHOD_HELLO] = {.name = "hello", .summary = "Log in, and learn the daemon's version",
        .for_tickets = true, .before_login = true,
        .params = {{.name = "token", .type = PARAM_TEXT}}},
    [METHOD_SUBMIT] = {.name = "submit", .summary = "Queue a job",
        .params = {{.name = "input", .type = PARAM_TEXT, .required = true},
                   {.name = "kind", .type = PARAM_TEXT},
                   {.name = "name", .type = PARAM_TEXT},
                   {.name = "tag", .type = PARAM_TEXT},
                   {.name = "key", .type = PARAM_TEXT},
                   {.name = "priority", .type = PARAM_PRIORITY},
                   OPTIONS, ATTACHED}},
    [METHOD_STATUS] = {.name = "status", .summary = "Describe a job",
        .for_tickets = true, .names_job = true, .params = {JOB_ID}},
    [METHOD_LIST] = {.name = "list", .summary = "List the caller's jobs",
        .for_tickets = true, .params = {{.name = "tag", .type = PARAM_TEXT},
                                        {.name = "last", .type = PARAM_COUNT}}},
    [METHOD_WAIT] = {.name = "wait", .summary = "Answer when a job has ended",
        .for_tickets = true, .names_job = true,
        .params = {JOB_ID, {.name = "follow", .type = PARAM_FLAG}, ATTACHED}},
    [METHOD_LOGS] = {.name = "logs", .summary = "Give a job's log",
        .for_tickets = true, .names_job = true, .params = {JOB_ID}},
    [METHOD_METRICS] = {.name = "metrics", .summary = "Give a job's metrics over its whole run",
        .for_tickets = true, .names_job = true, .params = {JOB_ID}},
    [METHOD_PAUSE] = {.name = "pause", .summary = "Save a checkpoint and free the job's devices",
        .for_tickets = true, .names_job = true, .params = {JOB_ID}},
    [METHOD_RESUME] = {.name = "resume", .summary = "Go on from a job's checkpoint",
        .for_tickets = true, .names_job = true, .params = {JOB_ID, OPTIONS}},
    [METHOD_RETRY] = {.name = "retry", .summary = "Queue a job again, from the start if need be",
        .names_job = true, .params = {JOB_ID, OPTIONS}},
    [METHOD_CANCEL] = {.name = "cancel", .summary = "Stop a job",
        .for_tickets = true, .names_job = true, .params = {JOB_ID}},
    [METHOD_RM] = {.name = "rm", .summary = "Forget a job and remove its files",
        .names_job = true, .params = {JOB_ID}},
    [METHOD_FETCH] = {.name = "fetch", .summary = "List or read a job's results",
        .for_tickets = true, .names_job = true,
        .params = {JOB_ID,
                   {.name = "file", .type = PARAM_TEXT},
                   {.name = "offset", .type = PARAM_COUNT},
                   {.name = "step", .type = PARAM_COUNT},
                   {.name = "received", .type = PARAM_FLAG, .needs_token = true}}},
    [METHOD_DEVICES] = {.name = "devices", .summary = "List the devices and their memory",
        .for_tickets = true},
    [METHOD_KINDS] = {.name = "kinds", .summary = "List the kinds of job and their options"},
    [METHOD_PROBE] = {.name = "probe", .summary = "Ask whether the daemon may read a scene",
        .params = {{.name = "path", .type = PARAM_TEXT, .required = true}}},
    [METHOD_UPLOAD] = {.name = "upload", .summary = "Send a scene to the daemon",
        .takes_bulk = true,
        .params = {{.name = "key", .type = PARAM_TEXT, .required = true},
                   {.name = "total_bytes", .type = PARAM_COUNT},
                   {.name = "file", .type = PARAM_TEXT},
                   {.name = "offset", .type = PARAM_COUNT},
                   {.name = "bytes", .type = PARAM_COUNT},
                   {.name = "finish", .type = PARAM_FLAG}}},
    [METHOD_TOKEN] = {.name = "token", .summary = "Give a user's token",
        .params = {{.name = "uid", .type = PARAM_COUNT}, {.name = "renew", .type = PARAM_FLAG}}},
    [METHOD_VIEW] = {.name = "view", .summary = "Give the page's link, and choose what SIBR sees",
        .params = {{.name = "id", .type = PARAM_COUNT}, {.name = "choose", .type = PARAM_FLAG}}},
    [METHOD_CAMERAS] = {.name = "cameras", .summary = "List a job's cameras, or those of an orbit",
        .for_tickets = true, .names_job = true,
        .params = {JOB_ID, {.name = "orbit", .type = PARAM_COUNT}}},
    [METHOD_FRAME] = {.name = "frame", .summary = "Draw a job's model",
        .for_tickets = true, .names_job = true,
        .params = {JOB_ID,
                   {.name = "camera", .type = PARAM_OBJECT, .required = true},
                   {.name = "scale", .type = PARAM_NUMBER},
                   {.name = "depth", .type = PARAM_FLAG},
                   {.name = "since", .type = PARAM_COUNT},
                   QUALITY}},
    [METHOD_PHOTO] = {.name = "photo", .summary = "Give one of a job's photographs",
        .for_tickets = true, .names_job = true,
        .params = {JOB_ID, {.name = "view", .type = PARAM_COUNT, .required = true}, QUALITY}},
    [METHOD_SIBR] = {.name = "sibr", .summary = "Pass on a SIBR viewer's request",
        .params = {{.name = "request", .type = PARAM_OBJECT}}},
    [METHOD_SIBR_FILE] = {.name = "sibr_file", .summary = "Read a file that the SIBR viewer opens",
        .names_job = true,
        .params = {JOB_ID, {.name = "file", .type = PARAM_TEXT, .required = true}}},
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
    case PARAM_PRIORITY:
        return fabs(number) <= MAX_PRIORITY && number == floor(number)
                   ? NULL
                   : "a whole number from -1000 to 1000";
    case PARAM_NUMBER:
        return cJSON_IsNumber(value) ? NULL : "a number";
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

bool request_bulk_bytes(const cJSON *message, size_t *bytes, struct error *err)
{
    const char *name = json_text(message, "method");
    double count = json_number(json_get(message, "params"), "bytes");
    *bytes = 0;
    for (size_t i = 0; name && count >= 1 && i < METHOD_COUNT; i++) {
        if (!method_specs[i].takes_bulk || strcmp(name, method_specs[i].name) != 0)
            continue;
        if (count > UPLOAD_MAX_BYTES)
            return error_set(err, ERR_USAGE, "at most %d raw bytes may follow a request",
                             UPLOAD_MAX_BYTES);
        *bytes = (size_t)count;
    }
    return true;
}

const char *job_state_name(enum job_state state)
{
    static const char *const names[] = {
        [JOB_QUEUED] = "queued", [JOB_RUNNING] = "running",     [JOB_DONE] = "done",
        [JOB_FAILED] = "failed", [JOB_CANCELLED] = "cancelled", [JOB_PAUSED] = "paused",
    };
    return names[state];
}

bool job_state_from_name(const char *name, enum job_state *out)
{
    for (*out = JOB_QUEUED; name && *out <= JOB_CANCELLED; ++*out)
        if (strcmp(name, job_state_name(*out)) == 0)
            return true;
    return false;
}
