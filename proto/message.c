#include "proto/message.h"

#include <string.h>

#include "proto/json.h"

static const char *const error_names[] = {
    [ERR_NONE] = "none",           [ERR_USAGE] = "usage",
    [ERR_INPUT] = "input",         [ERR_IO] = "io",
    [ERR_MEMORY] = "memory",       [ERR_DEVICE] = "device",
    [ERR_CANCELLED] = "cancelled", [ERR_NOT_FOUND] = "not_found",
    [ERR_DENIED] = "denied",
};

const char *error_code_name(enum error_code code)
{
    return (size_t)code < COUNT_OF(error_names) ? error_names[code] : "io";
}

enum error_code error_code_from_name(const char *name)
{
    for (size_t code = ERR_USAGE; name && code < COUNT_OF(error_names); code++)
        if (strcmp(name, error_names[code]) == 0)
            return (enum error_code)code;
    return ERR_IO;
}

static bool parse_reply(const cJSON *json, struct message *out, struct error *err)
{
    const cJSON *error = json_get(json, "error");
    const char *text = json_text(error, "message");
    out->result = cJSON_GetObjectItemCaseSensitive(json, "result");
    if (!out->id || (!out->result && !text))
        return error_set(err, ERR_USAGE, "the message has no \"method\"");
    out->type = text ? MESSAGE_ERROR : MESSAGE_RESULT;
    if (text)
        error_format(&out->error, error_code_from_name(json_text(json_get(error, "data"), "code")),
                     "%s", text);
    return true;
}

bool message_parse(const cJSON *json, struct message *out, struct error *err)
{
    *out = (struct message){0};
    if (!cJSON_IsObject(json))
        return error_set(err, ERR_USAGE, "a message must be one JSON object");
    const cJSON *id = cJSON_GetObjectItemCaseSensitive(json, "id");
    if (id && !cJSON_IsNumber(id) && !cJSON_IsString(id) && !cJSON_IsNull(id))
        return error_set(err, ERR_USAGE, "a message's \"id\" must be a number or a string");
    out->id = id;
    const char *version = json_text(json, "jsonrpc");
    if (!version || strcmp(version, "2.0") != 0)
        return error_set(err, ERR_USAGE, "the message lacks \"jsonrpc\": \"2.0\"");
    out->method = json_text(json, "method");
    if (!out->method)
        return parse_reply(json, out, err);
    out->type = id ? MESSAGE_REQUEST : MESSAGE_NOTIFICATION;
    out->params = json_get(json, "params");
    if (out->params && !cJSON_IsObject(out->params))
        return error_set(err, ERR_USAGE, "\"params\" must be an object");
    return true;
}

/* Takes both items. */
static cJSON *envelope(const char *key, cJSON *item, const char *body_key, cJSON *body)
{
    cJSON *json = cJSON_CreateObject();
    bool complete = cJSON_AddStringToObject(json, "jsonrpc", "2.0");
    complete &= json_put(json, key, item);
    complete &= json_put(json, body_key, body);
    return json_finish(json, complete);
}

static cJSON *copy_id(const cJSON *id)
{
    return id ? cJSON_Duplicate(id, false) : cJSON_CreateNull();
}

cJSON *message_notification(const char *method, cJSON *params)
{
    return envelope("method", cJSON_CreateString(method), "params", params);
}

cJSON *message_request(int64_t id, const char *method, cJSON *params)
{
    cJSON *json = message_notification(method, params ? params : cJSON_CreateObject());
    return json_finish(json, cJSON_AddNumberToObject(json, "id", (double)id));
}

cJSON *message_result(const cJSON *id, cJSON *result)
{
    return envelope("id", copy_id(id), "result", result);
}

cJSON *message_error(const cJSON *id, enum rpc_code code, const struct error *error)
{
    cJSON *body = cJSON_CreateObject();
    bool complete = cJSON_AddNumberToObject(body, "code", code) &&
                    cJSON_AddStringToObject(body, "message", error->text) &&
                    cJSON_AddStringToObject(cJSON_AddObjectToObject(body, "data"), "code",
                                            error_code_name(error->code));
    return envelope("id", copy_id(id), "error", json_finish(body, complete));
}
