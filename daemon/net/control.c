#include "net/control.h"

#include <stdlib.h>
#include <string.h>

#include "net/handlers.h"
#include "proto/frame.h"
#include "proto/json.h"

struct exchange {
    struct call call; /* First, for control_finish. */
    uv_work_t work;
    cJSON *json; /* The call points into it. */
    enum method method;
    bool ok, has_paused;
    struct error err;
};

static void encode_reply(struct call *call, cJSON *reply)
{
    call->reply.frame = frame_encode(reply, &call->reply.frame_bytes);
    cJSON_Delete(reply);
}

/* Leaves the result in `reply`, ready to send. */
static bool encode_result(struct call *call, struct error *err)
{
    if (call->deferred)
        return true;
    if (!call->result)
        return error_set(err, ERR_MEMORY, "the daemon has no memory for its reply");
    encode_reply(call, message_result(call->request_id, call->result));
    call->result = NULL;
    return true;
}

/* Sends the reply, if one is due, and frees the exchange. */
static void exchange_end(struct exchange *exchange, enum rpc_code code)
{
    struct call *call = &exchange->call;
    struct caller *caller = call->caller;
    if (!exchange->ok && !caller->is_known && !caller->has_left) {
        caller->ops->reject(caller, call->request_id, code, &exchange->err);
        call->deferred = true;
    } else if (!exchange->ok) {
        free(call->reply.bulk); /* An error has no raw bytes. */
        call->reply = (struct packet){0};
        encode_reply(call, message_error(call->request_id, code, &exchange->err));
    }
    if (call->request_id && !call->deferred && !caller->has_left) {
        caller->ops->send(caller, call->reply);
    } else {
        free(call->reply.frame);
        free(call->reply.bulk);
    }
    cJSON_Delete(call->result); /* Of a `work` whose `run` has failed. */
    job_release(call->job);
    free(call->bulk);
    cJSON_Delete(exchange->json);
    free(exchange);
}

static void exchange_answer(struct exchange *exchange)
{
    struct caller *paused = exchange->has_paused ? exchange->call.caller : NULL;
    if (exchange->ok && handlers[exchange->method].run)
        exchange->ok = encode_result(&exchange->call, &exchange->err);
    exchange_end(exchange, exchange->err.code == ERR_USAGE ? RPC_INVALID_PARAMS : RPC_FAILED);
    if (paused)
        paused->ops->resume(paused);
}

static void exchange_pause(struct exchange *exchange)
{
    if (!exchange->has_paused)
        exchange->call.caller->ops->pause(exchange->call.caller);
    exchange->has_paused = true;
}

static void exchange_run(struct exchange *exchange)
{
    const struct handler *handler = &handlers[exchange->method];
    if (exchange->ok && handler->run)
        exchange->ok = handler->run(&exchange->call, &exchange->err);
    if (exchange->call.is_postponed)
        exchange_pause(exchange);
    else
        exchange_answer(exchange);
}

void control_finish(struct call *call, const struct error *failure)
{
    struct exchange *exchange = (struct exchange *)call;
    exchange->ok = !failure;
    if (failure)
        exchange->err = *failure;
    exchange_answer(exchange);
}

static bool lacks_job(const struct exchange *exchange)
{
    return method_specs[exchange->method].names_job && !exchange->call.job;
}

static int64_t named_id(const struct call *call)
{
    return (int64_t)json_number(call->params, "id");
}

static void on_work(uv_work_t *work)
{
    struct exchange *exchange = work->data;
    struct call *call = &exchange->call;
    struct error *err = &exchange->err;
    const struct handler *handler = &handlers[exchange->method];
    exchange->ok = (!lacks_job(exchange) ||
                    queue_find(call->service->queue, call->uid, named_id(call), &call->job, err)) &&
                   (!handler->work || handler->work(call, err)) &&
                   (handler->run || encode_result(call, err));
}

static void on_work_done(uv_work_t *work, int status)
{
    (void)status;
    exchange_run(work->data);
}

static bool check_ticket(const struct method_spec *spec, const cJSON *params, struct error *err)
{
    const char *barred = spec->for_tickets ? NULL : spec->name;
    for (size_t i = 0; !barred && i < METHOD_MAX_PARAMS; i++)
        if (spec->params[i].needs_token && json_get(params, spec->params[i].name))
            barred = spec->params[i].name;
    return !barred || error_set(err, ERR_DENIED,
                                "'%s' needs a token; a viewer's link does not allow it", barred);
}

static bool exchange_check(struct exchange *exchange, const char *name, enum rpc_code *code)
{
    struct error *err = &exchange->err;
    bool known = method_find(name, &exchange->method, err);
    *code = RPC_FAILED;
    if (!exchange->call.is_known && !(known && method_specs[exchange->method].before_login))
        return error_set(err, ERR_DENIED, "over TCP, first send hello with the token");
    if (known && exchange->call.caller->has_only_ticket &&
        !check_ticket(&method_specs[exchange->method], exchange->call.params, err))
        return false;
    *code = known ? RPC_INVALID_PARAMS : RPC_METHOD_NOT_FOUND;
    return known && method_check_params(exchange->method, exchange->call.params, err);
}

static void exchange_start(struct exchange *exchange, const char *name)
{
    struct call *call = &exchange->call;
    enum rpc_code code;
    exchange->ok = exchange_check(exchange, name, &code);
    if (!exchange->ok) {
        exchange_end(exchange, code);
        return;
    }
    if (lacks_job(exchange))
        call->job = queue_find_in_memory(call->service->queue, call->uid, named_id(call));
    if (!handlers[exchange->method].work && !lacks_job(exchange)) {
        exchange_run(exchange);
        return;
    }
    exchange->work.data = exchange;
    exchange_pause(exchange);
    uv_queue_work(call->service->loop, &exchange->work, on_work, on_work_done);
}

void control_handle(struct caller *caller, cJSON *json, const void *bulk, size_t bulk_bytes)
{
    struct message message;
    struct error err;
    bool valid = message_parse(json, &message, &err);
    if (valid && !message.method)
        valid = error_set(&err, ERR_USAGE, "the message is a reply, not a request");
    struct exchange *exchange = valid ? calloc(1, sizeof *exchange) : NULL;
    char *copy = exchange && bulk_bytes ? malloc(bulk_bytes) : NULL;
    if (!exchange || (bulk_bytes && !copy)) {
        if (valid)
            error_format(&err, ERR_MEMORY, "the daemon has no memory for the request");
        caller->ops->reject(caller, message.id, valid ? RPC_FAILED : RPC_INVALID_REQUEST, &err);
        cJSON_Delete(json);
        free(exchange);
        return;
    }
    exchange->json = json;
    exchange->call = (struct call){
        .caller = caller,
        .service = caller->service,
        .is_known = caller->is_known,
        .uid = caller->uid,
        .request_id = message.id,
        .params = message.params,
        .bulk = copy ? memcpy(copy, bulk, bulk_bytes) : NULL,
        .bulk_bytes = bulk_bytes,
    };
    exchange_start(exchange, message.method);
}
