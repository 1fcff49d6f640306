/* JSON-RPC 2.0 messages, and errors as they travel in them.
 * Ownership: a builder takes `params` or `result` even when it fails, and returns NULL without
 * memory. A parsed message points into the JSON that it came from. */
#pragma once

#include <cjson/cJSON.h>

#include "base/error.h"

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_FAILED = -32000,
};

enum message_type { MESSAGE_REQUEST, MESSAGE_NOTIFICATION, MESSAGE_RESULT, MESSAGE_ERROR };

struct message {
    enum message_type type;
    const cJSON *id;     /* A number, a string or null; NULL in a notification. */
    const char *method;  /* Requests and notifications. */
    const cJSON *params; /* The same; an object, or NULL. */
    const cJSON *result; /* MESSAGE_RESULT */
    struct error error;  /* MESSAGE_ERROR */
};

/* After a failure, out->id is still the message's id, if it has a usable one. */
MUST_CHECK bool message_parse(const cJSON *json, struct message *out, struct error *err);

cJSON *message_request(int64_t id, const char *method, cJSON *params); /* NULL for no params. */
cJSON *message_notification(const char *method, cJSON *params);
cJSON *message_result(const cJSON *id, cJSON *result);
cJSON *message_error(const cJSON *id, enum rpc_code code, const struct error *error);

/* The `data.code` of an error: "usage", "input", "not_found" and so on. */
const char *error_code_name(enum error_code code);
enum error_code error_code_from_name(const char *name); /* ERR_IO for NULL or an unknown one. */
