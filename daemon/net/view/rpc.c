/* POST /rpc: one control message in, and its reply out. Raw bytes travel as base64 in `data`, or
 * are the reply's body for a client that accepts that. */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "net/control.h"
#include "net/view/request.h"
#include "proto/frame.h"
#include "proto/json.h"

enum { BASE64 = sodium_base64_VARIANT_ORIGINAL, MAX_HEADER_BYTES = 4096 };

#define RAW_BYTES "application/octet-stream"

static struct request *request_of(struct caller *caller) { return (struct request *)caller; }

/* The reply is a result, whose object closes just before the message does. */
static char *with_base64(const char *json, size_t json_bytes, const struct packet *packet,
                         size_t *bytes)
{
    static const char key[] = ",\"data\":\"", end[] = "\"}}";
    size_t room = sodium_base64_encoded_len(packet->bulk_bytes, BASE64);
    char *text = malloc(json_bytes + sizeof key + room + sizeof end);
    if (!text)
        return NULL;
    char *at = stpcpy(mempcpy(text, json, json_bytes - 2), key);
    sodium_bin2base64(at, room, (const unsigned char *)packet->bulk, packet->bulk_bytes, BASE64);
    *bytes = (size_t)(stpcpy(at + room - 1, end) - text);
    return text;
}

static void on_send(struct caller *caller, struct packet packet)
{
    struct request *request = request_of(caller);
    size_t bytes = packet.frame_bytes - FRAME_HEADER_BYTES;
    char *json = packet.frame;
    if (json) {
        memmove(json, json + FRAME_HEADER_BYTES, bytes);
        json[bytes] = '\0';
    }
    if (request->status) {
        free(json);
    } else if (!json || !packet.bulk) {
        request_respond(request, MHD_HTTP_OK, "application/json", json, bytes);
    } else if (request->wants_raw_bytes && bytes <= MAX_HEADER_BYTES) {
        request_respond(request, MHD_HTTP_OK, RAW_BYTES, packet.bulk, packet.bulk_bytes);
        packet.bulk = NULL;
        if (request->response && !MHD_add_response_header(request->response, "Gtrain-Reply", json))
            request_abandon(request);
        free(json);
    } else {
        char *text = with_base64(json, bytes, &packet, &bytes);
        request_respond(request, MHD_HTTP_OK, "application/json", text, bytes);
        free(json);
    }
    free(packet.bulk);
}

static void on_reject(struct caller *caller, const cJSON *id, enum rpc_code code,
                      const struct error *error)
{
    caller_send(caller, message_error(id, code, error));
}

static bool on_is_behind(const struct caller *caller)
{
    (void)caller;
    return false;
}

static void on_pause(struct caller *caller) { request_of(caller)->refs++; }

static void end_notification(struct request *request)
{
    if (request->is_notification && !request->status)
        request_respond(request, MHD_HTTP_NO_CONTENT, "application/json", strdup(""), 0);
}

static void on_resume(struct caller *caller)
{
    end_notification(request_of(caller));
    request_unref(request_of(caller));
}

/* The header has logged it in, so `admit` is never called. */
const struct caller_ops rpc_caller_ops = {
    .send = on_send,
    .reject = on_reject,
    .is_behind = on_is_behind,
    .pause = on_pause,
    .resume = on_resume,
};

/* Decodes `data` over the body, which is longer and no longer needed. */
static bool take_bulk(struct request *request, cJSON *json, size_t *bytes, struct error *err)
{
    cJSON *params = cJSON_GetObjectItemCaseSensitive(json, "params");
    const char *data = json_text(params, "data");
    size_t wanted;
    *bytes = 0;
    if (data && sodium_base642bin((unsigned char *)request->body, request->body_bytes, data,
                                  strlen(data), "\r\n", bytes, NULL, BASE64) != 0)
        return error_set(err, ERR_USAGE, "'data' is not base64");
    if (data)
        cJSON_DeleteItemFromObjectCaseSensitive(params, "data");
    if (*bytes && !json_get(params, "bytes") && !json_put_number(params, "bytes", (double)*bytes))
        return error_set(err, ERR_MEMORY, "the daemon has no memory for the request");
    return request_bulk_bytes(json, &wanted, err) &&
           (wanted == *bytes || error_set(err, ERR_USAGE,
                                          "'data' has %zu bytes, and the request "
                                          "takes %zu",
                                          *bytes, wanted));
}

static bool check_fits_http(const cJSON *json, struct error *err)
{
    const cJSON *params = json_get(json, "params");
    return !(json_is_true(params, "follow") || json_is_true(params, "attached")) ||
           error_set(
               err, ERR_USAGE,
               "'follow' and 'attached' need a connection that lasts; over HTTP, poll status");
}

void rpc_start(struct request *request)
{
    struct caller *caller = &request->caller;
    const char *accepted = request_header(request, "Accept");
    struct error err;
    size_t bulk_bytes;
    cJSON *json;
    request->wants_raw_bytes = accepted && strstr(accepted, RAW_BYTES);
    if (!request->body) {
        on_reject(caller, NULL, RPC_PARSE_ERROR,
                  &(struct error){ERR_USAGE, "the request has no body"});
        return;
    }
    if (!frame_parse(request->body, request->body_bytes, &json, &err)) {
        on_reject(caller, NULL, RPC_PARSE_ERROR, &err);
        return;
    }
    if (!take_bulk(request, json, &bulk_bytes, &err) || !check_fits_http(json, &err)) {
        on_reject(caller, json_get(json, "id"), RPC_INVALID_PARAMS, &err);
        cJSON_Delete(json);
        return;
    }
    request->is_notification = !cJSON_GetObjectItemCaseSensitive(json, "id");
    int refs = request->refs;
    control_handle(caller, json, request->body, bulk_bytes);
    if (request->refs == refs)
        end_notification(request);
}
