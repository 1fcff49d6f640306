/* One HTTP request: who sends it, where it goes, and its response. */
#include "net/view/request.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "client/web/page.h"

enum { MAX_BODY_BYTES = 2 * UPLOAD_MAX_BYTES };

#define PLAIN_TEXT "text/plain; charset=utf-8"

void request_unref(struct request *request)
{
    if (--request->refs > 0)
        return;
    if (request->response)
        MHD_destroy_response(request->response);
    free(request->body);
    free(request);
}

static struct peer *peer_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void wake(struct request *request)
{
    if (!request->is_suspended)
        return;
    request->is_suspended = false;
    MHD_resume_connection(request->connection);
    http_wake(request->http);
}

void request_abandon(struct request *request)
{
    request->is_abandoned = true;
    wake(request);
}

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

static void respond_with(struct request *request, unsigned status, const char *type,
                         struct MHD_Response *response)
{
    static const char *const headers[][2] = {
        {"Cache-Control", "no-store"},
        {"Referrer-Policy", "same-origin"},
        {"X-Content-Type-Options", "nosniff"},
        {"Content-Security-Policy",
         "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    };
    bool ok = response && MHD_add_response_header(response, "Content-Type", type);
    for (size_t i = 0; ok && i < COUNT_OF(headers); i++)
        ok = MHD_add_response_header(response, headers[i][0], headers[i][1]);
    request->response = response;
    request->status = status;
    request->is_abandoned |= !ok;
    wake(request);
}

void request_respond(struct request *request, unsigned status, const char *type, char *body,
                     size_t bytes)
{
    struct MHD_Response *response =
        body ? MHD_create_response_from_buffer(bytes, body, MHD_RESPMEM_MUST_FREE) : NULL;
    if (!response)
        free(body);
    respond_with(request, status, type, response);
}

void request_refuse(struct request *request, unsigned status, const char *format, ...)
{
    char line[1024], *body;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    int bytes = asprintf(&body, "%s\n", text_make_printable(line));
    request_respond(request, status, PLAIN_TEXT, bytes < 0 ? NULL : body, (size_t)bytes);
}

static void tell_health(struct request *request)
{
    const struct queue_health health = queue_health(request->caller.service->queue);
    const char *trouble = health.is_stuck        ? "a step is stuck"
                          : health.needs_restart ? "restarting"
                          : health.held          ? "jobs wait for a device"
                                                 : NULL;
    request_refuse(request, trouble ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK, "%s",
                   trouble ? trouble : "ok");
}

static void go_off_loop(struct request *request, uv_work_cb work, uv_after_work_cb then)
{
    request->refs++;
    request->work.data = request;
    uv_queue_work(request->caller.service->loop, &request->work, work, then);
}

static void identify(uv_work_t *work)
{
    struct request *request = work->data;
    struct caller *caller = &request->caller;
    const struct service *service = caller->service;
    caller->has_only_ticket = ticket_identify(service, request->credential, &caller->uid);
    caller->is_known = caller->has_only_ticket ||
                       (!request->has_ticket && token_identify(service->token, service->store,
                                                               request->credential, &caller->uid));
}

static void ask_for_login(struct request *request)
{
    request_refuse(request, MHD_HTTP_UNAUTHORIZED,
                   "This needs a login. 'gtrainctl view' prints a link for a browser; a program "
                   "sends 'Authorization: Bearer TOKEN', with what 'gtrainctl token' prints.");
    if (request->response)
        MHD_add_response_header(request->response, "WWW-Authenticate", "Bearer");
}

static void on_identified(uv_work_t *work, int status)
{
    (void)status;
    struct request *request = work->data;
    struct error err;
    request->is_identifying = false;
    if (!request->caller.is_known)
        ask_for_login(request);
    else if (request->connection &&
             !http_admit(request->http, peer_of(request->connection), request->caller.uid, &err))
        request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", err.text);
    wake(request);
    request_unref(request);
}

/* What follows the ticket, if the path has one. */
static const char *route_of(const char *url)
{
    size_t start = strlen(TICKET_PATH);
    return strncmp(url, TICKET_PATH, start) == 0 ? url + start + strcspn(url + start, "/") : url;
}

static void read_headers(struct request *request, const char *url, int fd)
{
    static const char scheme[] = "Bearer ";
    const char *authorization = request_header(request, "Authorization");
    const char *route = route_of(url), *ticket = url + strlen(TICKET_PATH);
    struct error err;
    request->has_ticket = route != url;
    if (request->has_ticket)
        snprintf(request->credential, sizeof request->credential, "%.*s", (int)(route - ticket),
                 ticket);
    else if (authorization && strncasecmp(authorization, scheme, strlen(scheme)) == 0)
        snprintf(request->credential, sizeof request->credential, "%s",
                 authorization + strlen(scheme));

    if (!request_check_origin(request, fd, &err)) {
        request_refuse(request, MHD_HTTP_FORBIDDEN, "%s", err.text);
    } else if (strcmp(url, "/healthz") == 0) {
        tell_health(request);
    } else if (!request->credential[0]) {
        ask_for_login(request);
    } else {
        request->is_identifying = true;
        go_off_loop(request, identify, on_identified);
    }
}

static void write_metrics(uv_work_t *work)
{
    struct request *request = work->data;
    free(request->body);
    request->body = metrics_text(request, &request->body_bytes);
}

static void on_metrics_written(uv_work_t *work, int status)
{
    (void)status;
    struct request *request = work->data;
    if (request->body)
        request_respond(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
                        request->body, request->body_bytes);
    else
        request_refuse(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "the jobs could not be listed");
    request->body = NULL;
    request_unref(request);
}

static void send_page_file(struct request *request, const char *route)
{
    const char *name = strcmp(route, "/") == 0 ? "index.html" : route + (route[0] == '/');
    const struct page_file *file = page_files;
    while (file->name && strcmp(file->name, name) != 0)
        file++;
    if (file->name)
        respond_with(request, MHD_HTTP_OK, file->type,
                     MHD_create_response_from_buffer(file->bytes, (void *)file->data,
                                                     MHD_RESPMEM_PERSISTENT));
    else
        request_refuse(request, MHD_HTTP_NOT_FOUND, "There is no such page.%s",
                       route[0] ? "" : " The link ends with a slash.");
}

static void dispatch(struct request *request, const char *route, const char *method)
{
    const struct service *service = request->caller.service;
    bool is_rpc = strcmp(route, "/rpc") == 0;
    const char *allowed = is_rpc ? "POST" : "GET";
    if (strcmp(method, allowed) != 0 && (is_rpc || strcmp(method, "HEAD") != 0)) {
        request_refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED, "This takes %s.", allowed);
        if (request->response)
            MHD_add_response_header(request->response, "Allow", allowed);
    } else if (is_rpc) {
        rpc_start(request);
    } else if (strcmp(route, "/metrics") == 0) {
        request->totals = gallery_totals(service->gallery);
        request->spectator_count = service->spectator_count;
        go_off_loop(request, write_metrics, on_metrics_written);
    } else {
        send_page_file(request, route);
    }
}

/* libmicrohttpd takes a response only before the body or after all of it. */
static void check_length(struct request *request)
{
    const char *length = request_header(request, "Content-Length");
    if (length && strtoull(length, NULL, 10) > MAX_BODY_BYTES)
        request_refuse(request, MHD_HTTP_CONTENT_TOO_LARGE, "A request may have %d bytes.",
                       MAX_BODY_BYTES);
}

static bool keep_body(struct request *request, const char *data, size_t bytes)
{
    size_t total = request->body_bytes + bytes;
    char *body = total <= MAX_BODY_BYTES ? realloc(request->body, total) : NULL;
    if (!body)
        return false;
    memcpy(body + request->body_bytes, data, bytes);
    request->body = body;
    request->body_bytes = total;
    return true;
}

static struct request *request_open(struct http *http, struct MHD_Connection *connection)
{
    struct peer *peer = peer_of(connection);
    struct request *request = peer && !peer->is_dismissed ? calloc(1, sizeof *request) : NULL;
    if (request) {
        request->caller = (struct caller){.ops = &rpc_caller_ops, .service = http->service};
        request->refs = 1;
        request->http = http;
        request->connection = connection;
        peer->request = request;
    }
    return request;
}

/* Called with the headers, again once the sender is known, with each piece of the body, at its end,
 * and again once there is a response. */
enum MHD_Result request_on_data(void *http, struct MHD_Connection *connection, const char *url,
                                const char *method, const char *version, const char *data,
                                size_t *data_bytes, void **context)
{
    (void)version;
    struct request *request = *context;
    if (!request) {
        request = *context = request_open(http, connection);
        if (!request)
            return MHD_NO;
        read_headers(request, url, peer_of(connection)->fd);
    } else if (request->is_abandoned) {
        return MHD_NO;
    } else if (!request->status && !request->is_admitted) {
        request->is_admitted = true;
        check_length(request);
    } else if (*data_bytes) {
        if (!keep_body(request, data, *data_bytes))
            return MHD_NO;
        *data_bytes = 0;
    } else if (!request->status && !request->is_whole) {
        request->is_whole = true;
        dispatch(request, route_of(url), method);
    }
    if (request->is_abandoned)
        return MHD_NO;
    if (request->status)
        return MHD_queue_response(connection, request->status, request->response);
    request->is_suspended = request->is_identifying || request->is_whole;
    if (request->is_suspended)
        MHD_suspend_connection(connection);
    return MHD_YES;
}

void request_on_completed(void *http, struct MHD_Connection *connection, void **context,
                          enum MHD_RequestTerminationCode code)
{
    (void)http, (void)code;
    struct request *request = *context;
    if (!request)
        return;
    *context = NULL;
    peer_of(connection)->request = NULL;
    request->connection = NULL;
    request->http = NULL;
    caller_leave(&request->caller);
    request_unref(request);
}
