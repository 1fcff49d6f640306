#include "net/control.h"

#include <stdlib.h>

#include "net/waiter.h"
#include "proto/frame.h"
#include "proto/json.h"

struct call {
    uv_work_t work;
    struct connection *connection; /* Not for use off the loop. */
    struct queue *queue;
    cJSON *json; /* `message` points into it. */
    struct message message;
    enum method method;
    struct job *job; /* If the method names one. */

    cJSON *result; /* Left NULL, it means that memory ran out. */
    bool deferred; /* The answer goes another way, such as through a waiter. */
    struct packet reply;
};

struct handler {
    bool (*run)(struct call *call, struct error *err);
    bool off_loop; /* It waits on the disk or a device, or its reply can be long. */
};

static cJSON *object_with(const char *key, cJSON *item)
{
    cJSON *object = cJSON_CreateObject();
    return json_finish(object, json_put(object, key, item));
}

static bool run_hello(struct call *call, struct error *err)
{
    struct connection *connection = call->connection;
    const char *token = json_text(call->message.params, "token");
    if (connection->state == CONNECTION_STRANGER) {
        if (!token || !token_matches(connection->set->token, token))
            return error_set(err, ERR_DENIED,
                             "the token is %s; it is in the file 'token' in the daemon's state "
                             "folder",
                             token ? "wrong" : "missing");
        if (!connection_admit(connection, err))
            return false;
    }
    cJSON *result = object_with("protocol", cJSON_CreateNumber(PROTOCOL_VERSION));
    call->result = json_finish(result, cJSON_AddStringToObject(result, "version", GTRAIN_VERSION));
    return true;
}

static bool run_submit(struct call *call, struct error *err)
{
    const cJSON *params = call->message.params;
    bool attached = cJSON_IsTrue(json_get(params, "attached"));
    struct submission submission = {
        .kind = json_text(params, "kind"),
        .input = json_text(params, "input"),
        .name = json_text(params, "name"),
        .options = json_get(params, "options"),
        .owner = call->connection->uid,
        .attachment = attached ? call->connection : NULL,
    };
    if (!queue_submit(call->queue, &submission, &call->job, err))
        return false;
    call->connection->has_attached_jobs |= attached;
    call->result = job_describe(call->job);
    return true;
}

static bool run_status(struct call *call, struct error *err)
{
    (void)err;
    call->result = job_describe(call->job);
    return true;
}

static bool run_list(struct call *call, struct error *err)
{
    (void)err;
    call->result = object_with("jobs", queue_list(call->queue));
    return true;
}

static bool run_wait(struct call *call, struct error *err)
{
    bool follow = cJSON_IsTrue(json_get(call->message.params, "follow"));
    call->deferred =
        !call->message.id || waiter_add(call->connection, call->message.id, call->job, follow, err);
    return call->deferred;
}

static bool run_logs(struct call *call, struct error *err)
{
    (void)err;
    uint64_t cursor = 0;
    call->result = object_with("lines", job_read_log(call->job, &cursor));
    return true;
}

static bool run_cancel(struct call *call, struct error *err)
{
    job_cancel(call->job);
    return run_wait(call, err) || run_status(call, err);
}

static bool run_fetch(struct call *call, struct error *err)
{
    const char *name = json_text(call->message.params, "file");
    const cJSON *offset = json_get(call->message.params, "offset");
    if (!name) {
        cJSON *files;
        if (!job_list_results(call->job, &files, err))
            return false;
        call->result = object_with("files", files);
        return true;
    }
    struct result_part part;
    if (!job_read_result(call->job, name, offset ? (uint64_t)offset->valuedouble : 0, &part, err))
        return false;
    cJSON *result = object_with("bytes", cJSON_CreateNumber((double)part.bytes));
    call->result = json_finish(
        result, cJSON_AddNumberToObject(result, "total_bytes", (double)part.total_bytes));
    call->reply.bulk = part.data;
    call->reply.bulk_bytes = call->result ? part.bytes : 0;
    return true;
}

static bool run_devices(struct call *call, struct error *err)
{
    (void)err;
    call->result = object_with("devices", queue_devices(call->queue));
    return true;
}

static const struct handler handlers[METHOD_COUNT] = {
    [METHOD_HELLO] = {.run = run_hello},
    [METHOD_SUBMIT] = {.run = run_submit},
    [METHOD_STATUS] = {.run = run_status},
    [METHOD_LIST] = {.run = run_list, .off_loop = true},
    [METHOD_WAIT] = {.run = run_wait},
    [METHOD_LOGS] = {.run = run_logs, .off_loop = true},
    [METHOD_CANCEL] = {.run = run_cancel},
    [METHOD_FETCH] = {.run = run_fetch, .off_loop = true},
    [METHOD_DEVICES] = {.run = run_devices, .off_loop = true},
};

static void encode_reply(struct call *call, cJSON *reply)
{
    call->reply.frame = frame_encode(reply, &call->reply.frame_bytes);
    cJSON_Delete(reply);
}

static enum rpc_code rpc_code_of(const struct error *err)
{
    return err->code == ERR_USAGE ? RPC_INVALID_PARAMS : RPC_FAILED;
}

/* Leaves the result in `reply`, ready to send. */
static bool call_run(struct call *call, struct error *err)
{
    if (!handlers[call->method].run(call, err))
        return false;
    if (call->deferred)
        return true;
    if (!call->result)
        return error_set(err, ERR_MEMORY, "the daemon has no memory for its reply");
    encode_reply(call, message_result(call->message.id, call->result));
    return true;
}

/* Sends the reply, if one is due, and frees the call. */
static void call_end(struct call *call)
{
    if (call->message.id && !call->deferred) {
        connection_send_packet(call->connection, call->reply);
    } else {
        free(call->reply.frame);
        free(call->reply.bulk);
    }
    cJSON_Delete(call->json);
    free(call);
}

static void call_fail(struct call *call, enum rpc_code code, const struct error *err)
{
    if (call->connection->state == CONNECTION_STRANGER) {
        connection_reject(call->connection, call->message.id, code, err);
        call->deferred = true;
    } else {
        encode_reply(call, message_error(call->message.id, code, err));
    }
    call_end(call);
}

static void on_work(uv_work_t *work)
{
    struct call *call = work->data;
    struct error err;
    if (!call_run(call, &err))
        encode_reply(call, message_error(call->message.id, rpc_code_of(&err), &err));
}

static void on_work_done(uv_work_t *work, int status)
{
    (void)status;
    struct call *call = work->data;
    struct connection *connection = call->connection;
    call_end(call);
    connection_resume(connection);
}

static bool call_check(struct call *call, enum rpc_code *code, struct error *err)
{
    const cJSON *params = call->message.params;
    bool known = method_find(call->message.method, &call->method, err);
    const struct method_spec *spec = &method_specs[call->method];
    *code = RPC_FAILED;
    if (call->connection->state == CONNECTION_STRANGER && !(known && spec->before_login))
        return error_set(err, ERR_DENIED, "over TCP, first send hello with the token");
    if (!known || !method_check_params(call->method, params, err)) {
        *code = known ? RPC_INVALID_PARAMS : RPC_METHOD_NOT_FOUND;
        return false;
    }
    return !spec->names_job ||
           queue_find(call->queue, (int64_t)json_number(params, "id"), &call->job, err);
}

static void call_start(struct call *call)
{
    struct error err;
    enum rpc_code code;
    if (!call_check(call, &code, &err)) {
        call_fail(call, code, &err);
    } else if (handlers[call->method].off_loop) {
        call->work.data = call;
        connection_pause(call->connection);
        uv_queue_work(call->connection->handle.loop, &call->work, on_work, on_work_done);
    } else if (!call_run(call, &err)) {
        call_fail(call, rpc_code_of(&err), &err);
    } else {
        call_end(call);
    }
}

void control_handle(struct connection *connection, cJSON *json)
{
    struct message message;
    struct error err;
    bool valid = message_parse(json, &message, &err);
    if (valid && !message.method)
        valid = error_set(&err, ERR_USAGE, "the message is a reply, not a request");
    struct call *call = valid ? malloc(sizeof *call) : NULL;
    if (!call) {
        if (valid)
            error_format(&err, ERR_MEMORY, "the daemon has no memory for the request");
        connection_reject(connection, message.id, valid ? RPC_FAILED : RPC_INVALID_REQUEST, &err);
        cJSON_Delete(json);
        return;
    }
    *call = (struct call){
        .connection = connection,
        .queue = connection->set->queue,
        .json = json,
        .message = message,
    };
    call_start(call);
}
