#include "client/lib/client.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/paths.h"
#include "client/lib/fields.h"
#include "proto/frame.h"
#include "proto/message.h"

#define SYSTEM_SOCKET "/run/gtrain/gtrain.sock"

static bool client_create(struct gtrain_stream *stream, struct gtrain_client **out,
                          struct error *err)
{
    struct gtrain_client *client = calloc(1, sizeof *client);
    if (!client) {
        gtrain_stream_close(stream);
        return error_set(err, ERR_MEMORY, "no memory for a connection");
    }
    client->stream = *stream;
    *out = client;
    return true;
}

bool gtrain_open_tcp(const char *address, struct gtrain_client **out, struct error *err)
{
    struct gtrain_stream stream;
    return gtrain_stream_open_tcp(&stream, address, err) && client_create(&stream, out, err);
}

bool gtrain_open_unix(const char *path, struct gtrain_client **out, struct error *err)
{
    struct gtrain_stream stream;
    return gtrain_stream_open_unix(&stream, path, err) && client_create(&stream, out, err);
}

static bool is_listening(const char *path)
{
    struct gtrain_client *client = NULL;
    struct error ignored;
    bool listens = gtrain_open_unix(path, &client, &ignored);
    gtrain_close(client);
    return listens;
}

bool gtrain_default_socket(char path[PATH_MAX], struct error *err)
{
    const char *named = getenv("GTRAIN_SYSTEM_SOCKET"), *shared = named ? named : SYSTEM_SOCKET;
    struct daemon_paths paths;
    if (!daemon_paths_resolve(&paths, NULL, NULL, err))
        return false;
    bool takes_shared = access(shared, F_OK) == 0 && !is_listening(paths.socket);
    return path_format(path, err, "%s", takes_shared ? shared : paths.socket);
}

bool gtrain_open_socket(int fd, struct gtrain_client **out, struct error *err)
{
    struct gtrain_stream stream = {.fd = fd, .interrupt_fd = -1, .timeout_ms = -1};
    if (!client_create(&stream, out, err))
        return false;
    (*out)->is_patient = true;
    return true;
}

void gtrain_close(struct gtrain_client *client)
{
    if (client)
        gtrain_stream_close(&client->stream);
    free(client);
}

bool gtrain_is_loopback(const struct gtrain_client *client) { return client->stream.loopback; }
bool gtrain_is_connected(const struct gtrain_client *client) { return client->stream.fd >= 0; }
bool gtrain_daemon_restarts(const struct gtrain_client *client) { return client->expects_return; }
void gtrain_interrupt_on(struct gtrain_client *client, int fd) { client->stream.interrupt_fd = fd; }

static bool send_request(struct gtrain_client *client, const char *method, cJSON *params,
                         struct error *err)
{
    cJSON *request = message_request(++client->last_request_id, method, params);
    size_t bytes;
    char *frame = frame_encode(request, &bytes);
    cJSON_Delete(request);
    if (!frame)
        return error_set(err, ERR_MEMORY, "no memory for a request");
    bool ok = bytes - FRAME_HEADER_BYTES <= FRAME_MAX_REQUEST_BYTES ||
              error_set(err, ERR_USAGE, "the request is over the limit of %d bytes",
                        FRAME_MAX_REQUEST_BYTES);
    ok = ok && gtrain_stream_write(&client->stream, frame, bytes, err);
    free(frame);
    return ok;
}

static bool refuse_reply(struct gtrain_client *client, struct error *err)
{
    gtrain_stream_close(&client->stream);
    return error_set(err, ERR_IO, "the reply is not in gtrain's protocol");
}

/* The caller deletes *json, after a failure too. */
static bool receive_message(struct gtrain_client *client, cJSON **json, struct message *message,
                            struct error *err)
{
    char header[FRAME_HEADER_BYTES];
    size_t bytes;
    if (!gtrain_stream_read(&client->stream, header, sizeof header, err))
        return false;
    if (!frame_length(header, FRAME_MAX_REPLY_BYTES, &bytes, err))
        return refuse_reply(client, err);
    char *body = malloc(bytes);
    if (!body) {
        gtrain_stream_close(&client->stream);
        return error_set(err, ERR_MEMORY, "no memory for a reply of %zu bytes", bytes);
    }
    bool ok = gtrain_stream_read(&client->stream, body, bytes, err);
    if (ok && !(frame_parse(body, bytes, json, err) && message_parse(*json, message, err)))
        ok = refuse_reply(client, err);
    free(body);
    return ok;
}

static void notify(const struct gtrain_watcher *watcher, const struct message *message)
{
    if (watcher && watcher->on_log && strcmp(message->method, "log") == 0)
        watcher->on_log(watcher->context, message->params);
    if (watcher && watcher->on_progress && strcmp(message->method, "progress") == 0)
        watcher->on_progress(watcher->context, message->params);
}

static bool take_result(struct gtrain_client *client, cJSON *json, const struct message *message,
                        cJSON **result, struct error *err)
{
    if (message->type == MESSAGE_ERROR) {
        *err = message->error;
        return false;
    }
    if (message->type != MESSAGE_RESULT || !cJSON_IsObject(message->result) ||
        gtrain_count(json, "id") != client->last_request_id)
        return refuse_reply(client, err);
    if (result)
        *result = cJSON_DetachItemFromObjectCaseSensitive(json, "result");
    return true;
}

static bool await_reply(struct gtrain_client *client, const struct gtrain_watcher *watcher,
                        cJSON **result, struct error *err)
{
    for (;;) {
        cJSON *json = NULL;
        struct message message;
        bool ok = receive_message(client, &json, &message, err);
        if (!ok || message.type != MESSAGE_NOTIFICATION) {
            ok = ok && take_result(client, json, &message, result, err);
            cJSON_Delete(json);
            return ok;
        }
        client->expects_return |= strcmp(message.method, "restarting") == 0;
        notify(watcher, &message);
        cJSON_Delete(json);
    }
}

bool gtrain_call(struct gtrain_client *client, const char *method, cJSON *params, cJSON **result,
                 struct error *err)
{
    return send_request(client, method, params, err) && await_reply(client, NULL, result, err);
}

bool gtrain_call_with_bulk(struct gtrain_client *client, const char *method, cJSON *params,
                           const void *bulk, size_t bulk_bytes, cJSON **result, struct error *err)
{
    return send_request(client, method, params, err) &&
           gtrain_stream_write(&client->stream, bulk, bulk_bytes, err) &&
           await_reply(client, NULL, result, err);
}

bool gtrain_call_for_bytes(struct gtrain_client *client, const char *method, cJSON *params,
                           cJSON **result, struct gtrain_bytes *bytes, struct error *err)
{
    cJSON *reply;
    *bytes = (struct gtrain_bytes){0};
    if (!gtrain_call(client, method, params, &reply, err))
        return false;
    size_t count = (size_t)MAX(gtrain_count(reply, "bytes"), 0);
    void *data = count ? malloc(count) : NULL;
    if (count && !data) {
        gtrain_stream_close(&client->stream);
        error_format(err, ERR_MEMORY, "no memory for a reply of %zu bytes", count);
    }
    bool ok = !count || (data && gtrain_stream_read(&client->stream, data, count, err));
    if (ok)
        *bytes = (struct gtrain_bytes){data, count};
    else
        free(data);
    if (ok && result)
        *result = reply;
    else
        cJSON_Delete(reply);
    return ok;
}

static bool no_memory(cJSON *params, struct error *err)
{
    cJSON_Delete(params);
    return error_set(err, ERR_MEMORY, "no memory for a request's parameters");
}

bool gtrain_hello(struct gtrain_client *client, const char *token, struct error *err)
{
    cJSON *params = cJSON_CreateObject(), *reply = NULL;
    if (token && !cJSON_AddStringToObject(params, "token", token))
        return no_memory(params, err);
    client->stream.timeout_ms = client->is_patient ? -1 : 1000 * GTRAIN_CONNECT_SECONDS;
    bool ok = gtrain_call(client, "hello", params, &reply, err);
    client->stream.timeout_ms = -1;
    if (ok && gtrain_count(reply, "protocol") != PROTOCOL_VERSION)
        ok = error_set(err, ERR_IO, "gtraind %s speaks protocol %g, and this client speaks %d",
                       gtrain_text(reply, "version"), json_number(reply, "protocol"),
                       PROTOCOL_VERSION);
    client->expects_return |= json_is_true(reply, "supervised");
    cJSON_Delete(reply);
    return ok;
}

cJSON *gtrain_job_params(int64_t id)
{
    cJSON *params = cJSON_CreateObject();
    return json_finish(params, cJSON_AddNumberToObject(params, "id", (double)id));
}

bool gtrain_call_on_job(struct gtrain_client *client, const char *method, int64_t id,
                        cJSON **result, struct error *err)
{
    cJSON *params = gtrain_job_params(id);
    return params ? gtrain_call(client, method, params, result, err) : no_memory(params, err);
}

bool gtrain_wait(struct gtrain_client *client, int64_t id, const struct gtrain_watcher *watcher,
                 cJSON **job, struct error *err)
{
    cJSON *params = gtrain_job_params(id);
    if (!cJSON_AddBoolToObject(params, "follow", watcher != NULL) ||
        (watcher && watcher->attaches && !cJSON_AddTrueToObject(params, "attached")))
        return no_memory(params, err);
    return send_request(client, "wait", params, err) && await_reply(client, watcher, job, err);
}
