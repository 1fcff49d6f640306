#include "net/view/spectator.h"

#include <stdlib.h>
#include <string.h>

#include "net/room.h"
#include "net/view/gallery.h"
#include "net/view/sibr_request.h"
#include "proto/frame.h"

enum {
    MAX_SPECTATORS = 16,
    REPEAT_MS = 30,
    TRAINING_REPEAT_MS = 200, /* Sending a raw frame takes the training's cores too. */
};

struct spectator {
    struct errand errand; /* First, so that its callback finds the rest. */
    uv_timer_t wait;
    struct service *service;
    LIST_ENTRY(spectator) link; /* Until it has left. */
    uid_t uid;
    bool has_left;

    struct job *job; /* Held. */
    int step_holds, end_holds;
    char folder[PATH_MAX];

    struct sibr_request request;
    spectator_callback *on_reply; /* NULL between requests. */
    void *context;

    struct sibr_request shown; /* With `pixels`, and the job's step then. */
    char *pixels;
    int64_t shown_step;
    bool is_current; /* They are of this job and this camera. */
    bool is_repeat, has_complained;
};

static void on_closed(uv_handle_t *handle)
{
    struct spectator *s = handle->data;
    job_release(s->job);
    free(s->pixels);
    free(s);
}

static void reply(struct spectator *s)
{
    const struct view_camera *camera = &s->request.frame.camera;
    const struct spectator_reply r = {.width = camera->width,
                                      .height = camera->height,
                                      .pixels = s->pixels,
                                      .is_repeat = s->is_repeat,
                                      .job_id = s->folder[0] ? job_id(s->job) : 0,
                                      .folder = s->folder};
    spectator_callback *on_reply = s->on_reply;
    s->on_reply = NULL;
    if (s->has_left)
        uv_close((uv_handle_t *)&s->wait, on_closed);
    on_reply(s->context, &r);
}

static void on_waited(uv_timer_t *timer) { reply(timer->data); }

/* With the last frame, if that has the right size. */
static void repeat(struct spectator *s)
{
    const struct view_camera *now = &s->request.frame.camera, *then = &s->shown.frame.camera;
    s->is_repeat = now->width == then->width && now->height == then->height;
    if (s->request.has_size && !s->is_repeat) {
        free(s->pixels);
        s->pixels = NULL;
        s->shown = s->request;
        s->is_current = false;
    }
    bool is_training = !s->job || job_glance(s->job, true).is_training;
    uv_timer_start(&s->wait, on_waited, is_training ? TRAINING_REPEAT_MS : REPEAT_MS, 0);
}

static void on_errand_done(struct errand *errand)
{
    struct spectator *s = (struct spectator *)errand;
    if (s->has_left) {
        free(errand->bytes);
        reply(s);
        return;
    }
    if (!errand->ok) {
        if (errand->err.code != ERR_NOT_FOUND && !s->has_complained) {
            logger_print(s->service->logger, LOG_WARNING, "SIBR viewer: %s", errand->err.text);
            s->has_complained = true;
        }
        repeat(s);
        return;
    }
    if (errand->wants_folder)
        memcpy(s->folder, errand->folder, sizeof s->folder);
    if (errand->type == ERRAND_FRAME) {
        free(s->pixels);
        s->pixels = errand->bytes;
        s->shown = s->request;
        s->shown_step = errand->step;
        s->is_current = true;
    }
    s->is_repeat = s->has_complained = false;
    reply(s);
}

static void set_holds(struct spectator *s, int step_holds, int end_holds)
{
    if (!s->job || (step_holds == s->step_holds && end_holds == s->end_holds))
        return;
    job_change_holds(s->job, step_holds - s->step_holds, end_holds - s->end_holds);
    s->step_holds = step_holds;
    s->end_holds = end_holds;
}

/* The chosen job, or the newest that runs. With neither it stays with the one that it has. */
static void follow(struct spectator *s)
{
    struct job *job = gallery_choice(s->service->gallery, s->uid);
    if (!job)
        job = queue_newest_running(s->service->queue, s->uid);
    if (job == s->job || (!job && !job_glance(s->job, true).is_removed)) {
        job_release(job);
        return;
    }
    set_holds(s, 0, 0);
    job_release(s->job);
    s->job = job;
    s->folder[0] = '\0';
    s->is_current = false;
}

static bool is_same_view(const struct sibr_request *a, const struct sibr_request *b)
{
    const struct view_camera *p = &a->frame.camera, *q = &b->frame.camera;
    bool same = p->width == q->width && p->height == q->height && p->fx == q->fx &&
                p->fy == q->fy && a->frame.scale == b->frame.scale && a->trains == b->trains;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            same &= p->rotation[i][j] == q->rotation[i][j] && p->position[i] == q->position[i];
    return same;
}

static bool needs_errand(struct spectator *s)
{
    if (!s->job || !s->request.has_size)
        return s->job && !s->folder[0];
    if (s->is_current && is_same_view(&s->request, &s->shown))
        return gallery_has_news(s->service->gallery, s->job, s->shown_step);
    job_glance(s->job, false);
    return true;
}

static bool spectator_open(struct caller *caller, struct error *err)
{
    struct service *service = caller->service;
    struct room room = {
        .places = "SIBR viewers", .limit = MAX_SPECTATORS, .taken = service->spectator_count};
    for (const struct spectator *s = LIST_FIRST(&service->spectators); s; s = LIST_NEXT(s, link))
        room.held += s->uid == caller->uid;
    if (!room_check(&room, service, caller->uid, err))
        return false;
    struct spectator *s = calloc(1, sizeof *s);
    if (!s)
        return error_set(err, ERR_MEMORY, "no memory for a SIBR viewer");
    uv_timer_init(service->loop, &s->wait);
    s->wait.data = caller->spectator = s;
    s->service = service;
    s->uid = caller->uid;
    LIST_INSERT_HEAD(&service->spectators, s, link);
    service->spectator_count++;
    return true;
}

bool spectator_ask(struct caller *caller, const cJSON *json, spectator_callback *on_reply,
                   void *context, struct error *err)
{
    struct sibr_request request;
    if (!sibr_request_parse(json, &request, err) ||
        (!caller->spectator && !spectator_open(caller, err)))
        return false;
    struct spectator *s = caller->spectator;
    s->request = request;
    s->on_reply = on_reply;
    s->context = context;
    follow(s);
    if (request.has_size)
        set_holds(s, !request.trains, request.keeps_alive);
    s->errand = (struct errand){.type = request.has_size ? ERRAND_FRAME : ERRAND_SCENE,
                                .uid = s->uid,
                                .job = s->job,
                                .frame = request.frame,
                                .wants_folder = !s->folder[0],
                                .is_unwanted = &s->has_left,
                                .on_done = on_errand_done};
    if (!needs_errand(s) || !gallery_send(s->service->gallery, &s->errand, err))
        repeat(s);
    return true;
}

void spectator_leave(struct caller *caller)
{
    struct spectator *s = caller->spectator;
    if (!s)
        return;
    caller->spectator = NULL;
    set_holds(s, 0, 0);
    s->has_left = true;
    LIST_REMOVE(s, link);
    s->service->spectator_count--;
    if (!s->on_reply)
        uv_close((uv_handle_t *)&s->wait, on_closed);
    else if (uv_is_active((uv_handle_t *)&s->wait))
        uv_timer_start(&s->wait, on_waited, 0, 0);
}

char *spectator_copy_pixels(const struct spectator_reply *reply, size_t *bytes)
{
    *bytes = 3 * (size_t)reply->width * (size_t)reply->height;
    char *copy = reply->pixels ? malloc(*bytes + 1) : calloc(*bytes + 1, 1);
    return copy && reply->pixels ? memcpy(copy, reply->pixels, *bytes) : copy;
}

/* The pixels, then the path's length and the path. */
static void on_sibr_reply(void *context, const struct spectator_reply *reply)
{
    struct caller *caller = context;
    if (!caller->has_left) {
        struct packet packet;
        packet.frame = spectator_copy_pixels(reply, &packet.frame_bytes);
        packet.bulk = frame_of_text(reply->folder, &packet.bulk_bytes);
        if (!packet.bulk) {
            free(packet.frame);
            packet.frame = NULL;
        }
        caller->ops->send(caller, packet);
    }
    caller->ops->resume(caller);
}

bool sibr_handle(struct caller *caller, const cJSON *request, struct error *err)
{
    if (!spectator_ask(caller, request, on_sibr_reply, caller, err))
        return false;
    caller->ops->pause(caller);
    return true;
}
