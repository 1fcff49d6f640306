#include "client/ctl/view/bridge.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/loopback.h"
#include "base/output.h"
#include "base/paths.h"
#include "client/ctl/interrupt.h"
#include "client/ctl/print.h"
#include "client/ctl/view/link.h"
#include "client/lib/fields.h"
#include "client/lib/stream.h"
#include "proto/frame.h"
#include "proto/options.h"

struct bridge {
    struct session *session;
    int64_t chosen_id; /* Or 0. */
    const char *scratch;
    struct gtrain_stream viewer;
    struct gtrain_bytes pixels; /* The last that came. */
    int64_t job_id;             /* Of `folder`. */
    char folder[PATH_MAX];
};

static bool copy_file(const struct bridge *b, int64_t id, const char *name, struct error *err)
{
    struct gtrain_bytes content = {0};
    struct output output;
    char path[PATH_MAX];
    cJSON *params = gtrain_job_params(id);
    params = json_finish(params, json_put_text(params, "file", name));
    bool ok = gtrain_call_for_bytes(b->session->client, "sibr_file", params, NULL, &content, err) &&
              path_format(path, err, "%s/%s", b->folder, name) && output_open(&output, path, err);
    if (ok)
        output_write(&output, content.data, content.count);
    free(content.data);
    return ok && output_close(&output, err);
}

static bool copy_folder(struct bridge *b, int64_t id, struct error *err)
{
    b->job_id = 0;
    bool ok = path_format(b->folder, err, "%s/job-%" PRId64, b->scratch, id) &&
              folder_make(b->folder, 0700, err) && copy_file(b, id, "input.ply", err) &&
              copy_file(b, id, "cameras.json", err);
    b->job_id = ok ? id : 0;
    return ok;
}

static bool read_request(struct bridge *b, cJSON **request, struct error *err)
{
    char header[FRAME_HEADER_BYTES], body[FRAME_MAX_REQUEST_BYTES];
    size_t bytes;
    return gtrain_stream_read(&b->viewer, header, sizeof header, err) &&
           frame_length(header, sizeof body, &bytes, err) &&
           gtrain_stream_read(&b->viewer, body, bytes, err) &&
           frame_parse(body, bytes, request, err);
}

static bool send_reply(struct bridge *b, bool has_pixels, const char *folder, struct error *err)
{
    size_t bytes;
    char *path = frame_of_text(folder, &bytes);
    bool ok =
        (path || error_set(err, ERR_MEMORY, "no memory for a reply")) &&
        (!has_pixels || gtrain_stream_write(&b->viewer, b->pixels.data, b->pixels.count, err)) &&
        gtrain_stream_write(&b->viewer, path, bytes, err);
    free(path);
    return ok;
}

static bool pass_request(struct bridge *b, struct error *err)
{
    struct gtrain_bytes pixels = {0};
    cJSON *request, *result = NULL;
    if (!read_request(b, &request, err))
        return false;
    bool has_size =
        json_number(request, "resolution_x") != 0 && json_number(request, "resolution_y") != 0;
    bool ok = gtrain_call_for_bytes(b->session->client, "sibr",
                                    json_object_with("request", request), &result, &pixels, err);
    int64_t id = gtrain_count(result, "id");
    cJSON_Delete(result);
    if (pixels.count) {
        free(b->pixels.data);
        b->pixels = pixels;
    }
    return ok && (id <= 0 || id == b->job_id || copy_folder(b, id, err)) &&
           send_reply(b, has_size, id > 0 ? b->folder : "", err);
}

/* A daemon that has restarted has forgotten the choice. */
static bool reconnect(struct bridge *b)
{
    return session_reconnect(b->session) &&
           (!b->chosen_id || link_fetch(b->session, b->chosen_id, true, NULL));
}

/* Whatever goes wrong costs only this connection; the viewer makes another by itself. */
static bool serve(struct bridge *b, int fd, int interrupt_fd)
{
    struct session *s = b->session;
    struct error err;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    b->viewer = (struct gtrain_stream){.fd = fd, .interrupt_fd = interrupt_fd, .timeout_ms = -1};
    if (loopback_check_peer(fd, &err))
        while (pass_request(b, &err))
            continue;
    if (b->viewer.fd >= 0 && err.code != ERR_CANCELLED)
        print_line(stderr, "SIBR viewer: %s", err.text);
    gtrain_stream_close(&b->viewer);
    if (interrupt_is_pending())
        return error_set(&s->err, ERR_CANCELLED, "interrupted");
    /* With no request, it ends the viewer's holds. */
    return gtrain_call(s->client, "sibr", NULL, NULL, &s->err) || (!s->daemon.pid && reconnect(b));
}

static void announce(const struct session *s, int port)
{
    cJSON *json = json_object_with("sibr_port", cJSON_CreateNumber(port));
    if (s->args->given[FLAG_JSON])
        print_json(stdout, json);
    else
        print_line(stdout, "SIBR_remoteGaussian_app --ip 127.0.0.1 --port %d", port);
    fflush(stdout);
    cJSON_Delete(json);
}

static bool accept_viewers(struct bridge *b, int listening_fd, int interrupt_fd)
{
    struct pollfd ready[] = {{listening_fd, POLLIN, 0}, {interrupt_fd, POLLIN, 0}};
    while (poll(ready, COUNT_OF(ready), -1) < 0 || !ready[1].revents) {
        int fd = accept4(listening_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd >= 0 && !serve(b, fd, interrupt_fd))
            return false;
    }
    return error_set(&b->session->err, ERR_CANCELLED, "interrupted");
}

static bool listen_for_viewers(struct session *s, const cJSON *view, int *port, int *fd)
{
    static const struct option_spec spec = {.name = "port", .type = OPTION_INT, .max = UINT16_MAX};
    const char *text = s->args->given[FLAG_PORT];
    int64_t asked = DEFAULT_PORT;
    struct error cause;
    if (text && !option_parse(&spec, text, &asked, &s->err))
        return false;
    /* A personal daemon on this machine may well have the usual port. */
    bool is_taken = !text && gtrain_count(view, "sibr_port") == asked && !s->args->given[FLAG_HOST];
    *port = is_taken ? 0 : (int)asked;
    return loopback_listen(port, fd, &cause) ||
           error_set(&s->err, ERR_IO, "%s; --port names another", cause.text);
}

bool bridge_run(struct session *s, int64_t id, const cJSON *view, const char *scratch)
{
    struct bridge b = {.session = s, .chosen_id = id, .scratch = scratch};
    int port, listening_fd, interrupt_fd;
    if (!listen_for_viewers(s, view, &port, &listening_fd))
        return false;
    bool ok = interrupt_open(&interrupt_fd, &s->err);
    if (ok) {
        announce(s, port);
        print_line(stderr, "Start the viewer with that command. Ctrl-C ends this one.");
        ok = accept_viewers(&b, listening_fd, interrupt_fd);
        close(interrupt_fd);
    }
    close(listening_fd);
    free(b.pixels.data);
    return ok;
}
