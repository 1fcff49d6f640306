#include "net/waiter.h"

#include <stdlib.h>

#include "proto/json.h"

struct waiter {
    struct waiter *next;
    cJSON *request_id;
    struct job *job;
    enum awaited awaited;
    bool follow;
    uint64_t revision, log_cursor;
};

static void waiter_free(struct waiter *waiter)
{
    job_release(waiter->job);
    cJSON_Delete(waiter->request_id);
    free(waiter);
}

static void send_log(struct caller *caller, struct waiter *waiter)
{
    cJSON *lines = job_read_log(waiter->job, &waiter->log_cursor);
    for (cJSON *line; (line = cJSON_DetachItemFromArray(lines, 0));) {
        line = json_finish(line, cJSON_AddNumberToObject(line, "id", (double)job_id(waiter->job)));
        caller_send(caller, message_notification("log", line));
    }
    cJSON_Delete(lines);
}

/* Returns whether the waiter has had its answer. */
static bool waiter_serve(struct caller *caller, struct waiter *waiter)
{
    struct job_pulse pulse = job_pulse(waiter->job);
    if (waiter->follow && waiter->log_cursor < pulse.log_end)
        send_log(caller, waiter);
    bool is_there = job_state_has_ended(pulse.state) ||
                    (waiter->awaited == AWAIT_REST ? pulse.state == JOB_PAUSED : pulse.in_trouble);
    if (is_there && pulse.is_settled) {
        caller_send(caller, message_result(waiter->request_id, job_describe(waiter->job)));
        return true;
    }
    if (waiter->follow && !is_there && waiter->revision != pulse.revision) {
        waiter->revision = pulse.revision;
        caller_send(caller, message_notification("progress", job_describe(waiter->job)));
    }
    return false;
}

static void set_waiting(struct caller *caller, bool is_waiting)
{
    if (is_waiting && !caller->is_waiting)
        LIST_INSERT_HEAD(&caller->service->waiting, caller, waiting_link);
    if (!is_waiting && caller->is_waiting)
        LIST_REMOVE(caller, waiting_link);
    caller->is_waiting = is_waiting;
}

void waiters_serve(struct caller *caller)
{
    /* A failed send closes the caller and drops its list, so take the list away meanwhile. */
    struct waiter *waiters = caller->waiters;
    caller->waiters = NULL;
    for (struct waiter **link = &waiters; *link && !caller->ops->is_behind(caller);) {
        struct waiter *waiter = *link;
        if (waiter_serve(caller, waiter)) {
            *link = waiter->next;
            waiter_free(waiter);
        } else {
            link = &waiter->next;
        }
    }
    caller->waiters = waiters;
    if (caller->has_left)
        waiters_drop(caller);
    set_waiting(caller, caller->waiters != NULL);
}

void waiters_serve_all(struct service *service)
{
    for (struct caller *caller = LIST_FIRST(&service->waiting), *next; caller; caller = next) {
        next = LIST_NEXT(caller, waiting_link);
        waiters_serve(caller);
    }
}

bool waiter_add(struct caller *caller, const cJSON *request_id, struct job *job,
                enum awaited awaited, bool follow, struct error *err)
{
    struct waiter **link = &caller->waiters;
    for (size_t count = 1; *link; link = &(*link)->next)
        if (count++ == MAX_WAITERS)
            return error_set(err, ERR_DENIED, "a connection may have at most %d waits pending",
                             MAX_WAITERS);
    struct waiter *waiter = malloc(sizeof *waiter);
    cJSON *id = cJSON_Duplicate(request_id, false);
    if (!waiter || !id) {
        free(waiter);
        cJSON_Delete(id);
        return error_set(err, ERR_MEMORY, "no memory to wait for the job");
    }
    *waiter = (struct waiter){.request_id = id,
                              .job = job_hold(job),
                              .awaited = awaited,
                              .follow = follow,
                              .revision = UINT64_MAX};
    *link = waiter;
    waiters_serve(caller);
    return true;
}

void waiters_fail(struct caller *caller, const char *reason)
{
    struct error err;
    error_format(&err, ERR_IO, "%s", reason);
    waiters_serve(caller);
    for (struct waiter *waiter; (waiter = caller->waiters);) {
        caller->waiters = waiter->next;
        caller_send(caller, message_error(waiter->request_id, RPC_FAILED, &err));
        waiter_free(waiter);
    }
}

void waiters_drop(struct caller *caller)
{
    set_waiting(caller, false);
    for (struct waiter *waiter; (waiter = caller->waiters);) {
        caller->waiters = waiter->next;
        waiter_free(waiter);
    }
}
