#include "net/view/view_handlers.h"

#include <inttypes.h>
#include <stdlib.h>

#include "net/control.h"
#include "net/view/gallery.h"
#include "net/view/spectator.h"
#include "net/view/ticket.h"
#include "proto/json.h"

enum { USUAL_QUALITY = 92 };

static bool check_present(const struct call *call, struct error *err)
{
    return !call->caller->has_left || error_set(err, ERR_CANCELLED, "the caller has gone");
}

bool work_view(struct call *call, struct error *err)
{
    const struct service *service = call->service;
    const cJSON *id = json_get(call->params, "id");
    char ticket[TICKET_TEXT_BYTES], fragment[24] = "", url[sizeof service->http_url + 64] = "";
    if (id && !queue_find(service->queue, call->uid, (int64_t)id->valuedouble, &call->job, err))
        return false;
    if (id)
        snprintf(fragment, sizeof fragment, "#%" PRId64, job_id(call->job));
    if (service->http_url[0]) {
        if (!ticket_issue(service, call->uid, ticket, err))
            return false;
        snprintf(url, sizeof url, "%s" TICKET_PATH "%s/%s", service->http_url, ticket, fragment);
    }
    cJSON *result = cJSON_CreateObject();
    call->result = json_finish(
        result, json_put_text(result, "url", url[0] ? url : NULL) &&
                    json_put_number(result, "sibr_port",
                                    service->sibr_port ? (double)service->sibr_port : NAN));
    return true;
}

bool run_view(struct call *call, struct error *err)
{
    return !json_is_true(call->params, "choose") ||
           (check_present(call, err) &&
            (gallery_choose(call->service->gallery, call->uid, call->job) ||
             error_set(err, ERR_MEMORY, "no memory to choose a job")));
}

struct called_errand {
    struct errand errand;
    struct call *call;
};

static cJSON *describe_bytes(const struct errand *e)
{
    cJSON *result = json_object_with("bytes", cJSON_CreateNumber((double)e->byte_count));
    return json_finish(
        result, (e->type == ERRAND_SCENE || (json_put_number(result, "width", e->width) &&
                                             json_put_number(result, "height", e->height))) &&
                    (e->type != ERRAND_FRAME || json_put_number(result, "step", (double)e->step)));
}

static void on_errand_done(struct errand *errand)
{
    struct call *call = ((struct called_errand *)errand)->call;
    if (errand->ok) {
        call->result = errand->type == ERRAND_CAMERAS ? errand->json : describe_bytes(errand);
        call->reply.bulk = errand->bytes;
        call->reply.bulk_bytes = errand->byte_count;
    }
    control_finish(call, errand->ok ? NULL : &errand->err);
    free(errand);
}

static bool send_errand(struct call *call, struct errand errand, struct error *err)
{
    if (!check_present(call, err))
        return false;
    struct called_errand *sent = malloc(sizeof *sent);
    if (!sent)
        return error_set(err, ERR_MEMORY, "no memory for a viewer's request");
    errand.uid = call->uid;
    errand.job = call->job;
    errand.is_unwanted = &call->caller->has_left;
    errand.on_done = on_errand_done;
    *sent = (struct called_errand){errand, call};
    call->is_postponed = gallery_send(call->service->gallery, &sent->errand, err);
    if (!call->is_postponed)
        free(sent);
    return call->is_postponed;
}

static bool read_number(const struct call *call, const char *key, double most, double *value,
                        struct error *err)
{
    if (json_get(call->params, key))
        *value = json_number(call->params, key);
    return *value <= most || error_set(err, ERR_USAGE, "'%s' must be at most %g", key, most);
}

static bool read_quality(const struct call *call, struct errand *errand, struct error *err)
{
    double quality = USUAL_QUALITY;
    if (!read_number(call, "quality", 100, &quality, err))
        return false;
    errand->jpeg_quality = (int)quality;
    return true;
}

bool run_cameras(struct call *call, struct error *err)
{
    double orbit = 0;
    return read_number(call, "orbit", VIEW_MAX_ORBIT, &orbit, err) &&
           send_errand(call, (struct errand){.type = ERRAND_CAMERAS, .number = (size_t)orbit}, err);
}

bool run_frame(struct call *call, struct error *err)
{
    const cJSON *since = json_get(call->params, "since"), *scale = json_get(call->params, "scale");
    struct errand errand = {.type = ERRAND_FRAME,
                            .frame = {.scale = scale ? scale->valuedouble : 1,
                                      .depth = json_is_true(call->params, "depth")}};
    if (!view_camera_from_json(json_get(call->params, "camera"), &errand.frame.camera, err) ||
        !frame_request_check(&errand.frame, err) || !read_quality(call, &errand, err) ||
        !check_present(call, err))
        return false;
    if (since &&
        !gallery_has_news(call->service->gallery, call->job, (int64_t)since->valuedouble)) {
        call->result = json_object_with("unchanged", cJSON_CreateTrue());
        return true;
    }
    job_glance(call->job, since);
    return send_errand(call, errand, err);
}

bool run_photo(struct call *call, struct error *err)
{
    struct errand errand = {.type = ERRAND_PHOTO,
                            .number = (size_t)json_number(call->params, "view")};
    return read_quality(call, &errand, err) && send_errand(call, errand, err);
}

static void on_spectator_reply(void *context, const struct spectator_reply *reply)
{
    struct call *call = context;
    size_t bytes = 0;
    bool sends = !reply->is_repeat && !call->caller->has_left;
    call->reply.bulk = sends ? spectator_copy_pixels(reply, &bytes) : NULL;
    cJSON *result = json_object_with("bytes", cJSON_CreateNumber((double)bytes));
    call->result = json_finish(
        result, (!sends || call->reply.bulk) &&
                    cJSON_AddBoolToObject(result, "unchanged", reply->is_repeat) &&
                    json_put_number(result, "id", reply->job_id ? (double)reply->job_id : NAN));
    call->reply.bulk_bytes = bytes;
    control_finish(call, NULL);
}

bool run_sibr(struct call *call, struct error *err)
{
    const cJSON *request = json_get(call->params, "request");
    if (!request) {
        spectator_leave(call->caller);
        call->result = cJSON_CreateObject();
        return true;
    }
    call->is_postponed = check_present(call, err) &&
                         spectator_ask(call->caller, request, on_spectator_reply, call, err);
    return call->is_postponed;
}

bool run_sibr_file(struct call *call, struct error *err)
{
    const char *file = json_text(call->params, "file");
    return send_errand(
        call, (struct errand){.type = ERRAND_SCENE, .wants_folder = true, .file = file}, err);
}
