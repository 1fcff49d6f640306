#include "net/connection.h"

#include <stdlib.h>
#include <string.h>

#include "net/admission.h"
#include "net/control.h"
#include "net/view/sibr_request.h"
#include "net/view/spectator.h"
#include "net/waiter.h"
#include "proto/frame.h"

enum { READ_BYTES = 4096, MAX_UNSENT_BYTES = 256 << 10 };

struct delivery {
    uv_write_t request;
    struct packet packet;
};

static void take_frames(struct connection *connection);

static bool is_serving(const struct connection *connection)
{
    return connection->state < CONNECTION_LEAVING;
}

static struct connection *connection_of(const struct caller *caller)
{
    return (struct connection *)((char *)caller - offsetof(struct connection, caller));
}

static bool connection_is_behind(const struct connection *connection)
{
    return connection->unsent_bytes > MAX_UNSENT_BYTES;
}

static void connection_unref(struct connection *connection)
{
    if (--connection->refs > 0)
        return;
    free(connection->input);
    free(connection);
}

static void on_closed(uv_handle_t *handle) { connection_unref(handle->data); }

void connection_close(struct connection *connection)
{
    if (connection->state == CONNECTION_CLOSED)
        return;
    connection->state = CONNECTION_CLOSED;
    caller_leave(&connection->caller);
    admission_leave(connection);
    uv_close(&connection->handle, on_closed);
    uv_close((uv_handle_t *)&connection->deadline, on_closed);
}

static void packet_free(struct packet packet)
{
    free(packet.frame);
    free(packet.bulk);
}

static void on_written(uv_write_t *request, int status)
{
    struct delivery *delivery = request->data;
    struct connection *connection = request->handle->data;
    bool was_behind = connection_is_behind(connection);
    connection->unsent_bytes -= delivery->packet.frame_bytes + delivery->packet.bulk_bytes;
    packet_free(delivery->packet);
    free(delivery);
    if (status != 0) {
        connection_close(connection);
    } else if (was_behind && !connection_is_behind(connection)) {
        waiters_serve(&connection->caller);
        take_frames(connection);
    }
}

static void on_send(struct caller *caller, struct packet packet)
{
    struct connection *connection = connection_of(caller);
    struct delivery *delivery =
        packet.frame && is_serving(connection) ? malloc(sizeof *delivery) : NULL;
    if (delivery) {
        *delivery = (struct delivery){.request.data = delivery, .packet = packet};
        uv_buf_t parts[] = {{.base = packet.frame, .len = packet.frame_bytes},
                            {.base = packet.bulk, .len = packet.bulk_bytes}};
        if (uv_write(&delivery->request, &connection->stream, parts, packet.bulk_bytes ? 2 : 1,
                     on_written) == 0) {
            connection->unsent_bytes += packet.frame_bytes + packet.bulk_bytes;
            return;
        }
    }
    free(delivery);
    packet_free(packet);
    if (is_serving(connection))
        connection_close(connection);
}

static void tell(struct connection *connection, const cJSON *id, enum rpc_code code,
                 const struct error *error)
{
    logger_print(connection->set->service->logger, LOG_WARNING, "%s: %s", connection->peer,
                 error->text);
    if (!connection->speaks_sibr)
        caller_send(&connection->caller, message_error(id, code, error));
}

static void on_room_wanted(uv_handle_t *handle, size_t suggested_bytes, uv_buf_t *buffer)
{
    (void)suggested_bytes;
    struct connection *connection = handle->data;
    if (!is_serving(connection))
        connection->input_bytes = connection->awaited_bytes = 0;
    /* Less than one frame is ever left over, which bounds this. */
    size_t wanted = MAX(connection->input_bytes + READ_BYTES, connection->awaited_bytes);
    if (wanted > connection->input_capacity) {
        char *input = realloc(connection->input, wanted);
        if (!input) {
            *buffer = (uv_buf_t){0}; /* libuv reports UV_ENOBUFS. */
            return;
        }
        connection->input = input;
        connection->input_capacity = wanted;
    }
    *buffer = (uv_buf_t){.base = connection->input + connection->input_bytes,
                         .len = wanted - connection->input_bytes};
}

static void on_read(uv_stream_t *stream, ssize_t bytes, const uv_buf_t *buffer);

static void set_reading(struct connection *connection, bool reading)
{
    if (reading == connection->reading || connection->input_ended)
        return;
    connection->reading = reading;
    if (!reading)
        uv_read_stop(&connection->stream);
    else if (uv_read_start(&connection->stream, on_room_wanted, on_read) != 0)
        connection_close(connection);
}

static void on_shutdown(uv_shutdown_t *request, int status)
{
    struct connection *connection = request->handle->data;
    connection->output_ended = true;
    if (status != 0 || connection->input_ended)
        connection_close(connection);
}

static void on_deadline(uv_timer_t *timer);

static void start_deadline(struct connection *connection)
{
    uv_timer_start(&connection->deadline, on_deadline, connection->set->limits.patience_ms, 0);
}

/* Closing with unread input would reset the connection, and could take our last words with it.
 * So end our side, and read on until the peer ends its own. */
static void leave(struct connection *connection)
{
    if (!is_serving(connection))
        return;
    connection->state = CONNECTION_LEAVING;
    caller_leave(&connection->caller);
    start_deadline(connection);
    if (uv_shutdown(&connection->shutdown, &connection->stream, on_shutdown) != 0)
        connection_close(connection);
    else
        set_reading(connection, true);
}

static void on_reject(struct caller *caller, const cJSON *id, enum rpc_code code,
                      const struct error *error)
{
    struct connection *connection = connection_of(caller);
    tell(connection, id, code, error);
    if (connection->state == CONNECTION_STRANGER || connection->speaks_sibr)
        leave(connection);
}

static void tell_half_frame(struct connection *connection, const char *event)
{
    struct error err;
    size_t bytes;
    if (connection->awaited_bytes)
        error_format(&err, ERR_USAGE, "incomplete request: %s with %zu raw bytes to come", event,
                     connection->awaited_bytes - connection->input_bytes);
    else if (connection->input_bytes < FRAME_HEADER_BYTES)
        error_format(&err, ERR_USAGE, "incomplete frame: %s after %zu of its header's %d bytes",
                     event, connection->input_bytes, FRAME_HEADER_BYTES);
    else if (frame_length(connection->input, FRAME_MAX_REQUEST_BYTES, &bytes, &err))
        error_format(&err, ERR_USAGE, "incomplete frame: %s after %zu of its %zu bytes", event,
                     connection->input_bytes - FRAME_HEADER_BYTES, bytes);
    tell(connection, NULL, RPC_PARSE_ERROR, &err);
}

static void on_deadline(uv_timer_t *timer)
{
    struct connection *connection = timer->data;
    if (!is_serving(connection)) {
        connection_close(connection);
        return;
    }
    if (connection->input_bytes > 0)
        tell_half_frame(connection, "time ran out");
    else
        tell(connection, NULL, RPC_FAILED,
             &(struct error){ERR_DENIED, "time ran out before a hello with the token"});
    leave(connection);
}

static bool wants_request(const struct connection *connection)
{
    return is_serving(connection) && !connection->busy && !connection_is_behind(connection);
}

static void take_sibr_request(struct connection *connection, cJSON *json)
{
    struct error err;
    bool is_first = !connection->speaks_sibr;
    connection->speaks_sibr = true;
    if ((is_first && !admission_admit_viewer(connection, &err)) ||
        !sibr_handle(&connection->caller, json, &err))
        on_reject(&connection->caller, NULL, RPC_FAILED, &err);
    cJSON_Delete(json);
}

/* Returns the bytes that it used: none, until the frame is whole. */
static size_t take_frame(struct connection *connection, const char *input, size_t input_bytes)
{
    struct error err;
    size_t bytes, bulk_bytes = 0;
    cJSON *json;
    if (input_bytes < MAX(FRAME_HEADER_BYTES, connection->awaited_bytes))
        return 0;
    if (!frame_length(input, FRAME_MAX_REQUEST_BYTES, &bytes, &err)) {
        tell(connection, NULL, RPC_PARSE_ERROR, &err);
        leave(connection); /* There is no telling where the next frame starts. */
        return 0;
    }
    if (input_bytes < FRAME_HEADER_BYTES + bytes)
        return 0;
    size_t frame_bytes = FRAME_HEADER_BYTES + bytes;
    if (!frame_parse(input + FRAME_HEADER_BYTES, bytes, &json, &err)) {
        on_reject(&connection->caller, NULL, RPC_PARSE_ERROR, &err);
        return frame_bytes;
    }
    if (connection->speaks_sibr || (!connection->caller.is_known && is_sibr_request(json))) {
        take_sibr_request(connection, json);
        return frame_bytes;
    }
    if (connection->caller.is_known && !request_bulk_bytes(json, &bulk_bytes, &err)) {
        cJSON_Delete(json);
        tell(connection, NULL, RPC_PARSE_ERROR, &err);
        leave(connection);
        return 0;
    }
    connection->awaited_bytes =
        input_bytes < frame_bytes + bulk_bytes ? frame_bytes + bulk_bytes : 0;
    if (connection->awaited_bytes) {
        cJSON_Delete(json);
        return 0;
    }
    control_handle(&connection->caller, json, input + frame_bytes, bulk_bytes);
    return frame_bytes + bulk_bytes;
}

static void take_frames(struct connection *connection)
{
    size_t used = 0;
    for (size_t bytes = 1; bytes > 0 && wants_request(connection); used += bytes)
        bytes = take_frame(connection, connection->input + used, connection->input_bytes - used);
    if (!is_serving(connection))
        return;
    connection->input_bytes -= used;
    memmove(connection->input, connection->input + used, connection->input_bytes);

    /* A member's clock runs only while we wait for the rest of a frame, and raw bytes that come
     * start it anew. A stranger's runs on. */
    bool owes_bytes = wants_request(connection) && connection->input_bytes > 0;
    if (connection->state == CONNECTION_MEMBER && !owes_bytes)
        uv_timer_stop(&connection->deadline);
    else if (used > 0 || connection->awaited_bytes ||
             !uv_is_active((uv_handle_t *)&connection->deadline))
        start_deadline(connection);
    set_reading(connection, wants_request(connection));
}

static void on_read(uv_stream_t *stream, ssize_t bytes, const uv_buf_t *buffer)
{
    (void)buffer;
    struct connection *connection = stream->data;
    if (bytes >= 0) {
        connection->input_bytes += (size_t)bytes;
        take_frames(connection);
        return;
    }
    connection->input_ended = true;
    if (is_serving(connection) && connection->input_bytes > 0)
        tell_half_frame(connection, "the connection ended");
    if (bytes != UV_EOF || connection->output_ended)
        connection_close(connection);
    else
        leave(connection);
}

static void on_pause(struct caller *caller)
{
    struct connection *connection = connection_of(caller);
    connection->busy = true;
    connection->refs++;
}

static void on_resume(struct caller *caller)
{
    struct connection *connection = connection_of(caller);
    connection->busy = false;
    take_frames(connection);
    connection_unref(connection);
}

static bool on_admit(struct caller *caller, uid_t uid, struct error *err)
{
    return admission_admit(connection_of(caller), uid, err);
}

static bool on_is_behind(const struct caller *caller)
{
    return connection_is_behind(connection_of(caller));
}

static const struct caller_ops caller_ops = {
    .send = on_send,
    .reject = on_reject,
    .admit = on_admit,
    .is_behind = on_is_behind,
    .pause = on_pause,
    .resume = on_resume,
};

static void greet(struct connection *connection)
{
    struct error err;
    if (connection->handle.type == UV_TCP) {
        uv_tcp_nodelay(&connection->tcp, 1);
        uv_tcp_keepalive(&connection->tcp, 1, 60); /* Ends the attached jobs of a lost host. */
        start_deadline(connection);
    }
    if (admission_greet(connection, &err))
        set_reading(connection, true);
    else
        on_reject(&connection->caller, NULL, RPC_FAILED, &err);
}

static void evict(struct connection *stranger)
{
    if (is_serving(stranger))
        tell(stranger, NULL, RPC_FAILED,
             &(struct error){ERR_DENIED, "too many connections have yet to log in"});
    connection_close(stranger);
}

bool connection_accept(struct connection_set *set, uv_stream_t *server)
{
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        return false;
    /* None of these can fail, since they open no descriptor. */
    if (server->type == UV_TCP)
        uv_tcp_init(server->loop, &connection->tcp);
    else
        uv_pipe_init(server->loop, &connection->pipe, 0);
    uv_timer_init(server->loop, &connection->deadline);
    connection->handle.data = connection->deadline.data = connection;
    connection->refs = 2;
    connection->caller = (struct caller){.ops = &caller_ops, .service = set->service};
    admission_enter(set, connection);

    if (uv_accept(server, &connection->stream) == 0)
        greet(connection);
    else
        connection_close(connection);
    struct connection *surplus = admission_find_surplus(set);
    if (surplus)
        evict(surplus);
    return true;
}
