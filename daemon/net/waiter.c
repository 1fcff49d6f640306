#include "net/waiter.h"

#include <stdlib.h>

#include "proto/json.h"

struct waiter {
    struct waiter *next;
    cJSON *request_id;
    struct job *job;
    bool follow;
    uint64_t revision, log_cursor;
};

static void waiter_free(struct waiter *waiter)
{
    cJSON_Delete(waiter->request_id);
    free(waiter);
}

static void send_log(struct connection *connection, struct waiter *waiter)
{
    cJSON *lines = job_read_log(waiter->job, &waiter->log_cursor);
    for (cJSON *line; (line = cJSON_DetachItemFromArray(lines, 0));) {
        line = json_finish(line, cJSON_AddNumberToObject(line, "id", (double)job_id(waiter->job)));
        connection_send(connection, message_notification("log", line));
    }
    cJSON_Delete(lines);
}

/* Returns whether the waiter has had its answer. */
static bool waiter_serve(struct connection *connection, struct waiter *waiter)
{
    struct job_pulse pulse = job_pulse(waiter->job);
    if (waiter->follow && waiter->log_cursor < pulse.log_end)
        send_log(connection, waiter);
    if (job_state_has_ended(pulse.state)) {
        connection_send(connection, message_result(waiter->request_id, job_describe(waiter->job)));
        return true;
    }
    if (waiter->follow && waiter->revision != pulse.revision) {
        waiter->revision = pulse.revision;
        connection_send(connection, message_notification("progress", job_describe(waiter->job)));
    }
    return false;
}

void waiters_serve(struct connection *connection)
{
    /* A failed send closes the connection and drops its list, so take the list away meanwhile. */
    struct waiter *waiters = connection->waiters;
    connection->waiters = NULL;
    for (struct waiter **link = &waiters; *link && !connection_is_behind(connection);) {
        struct waiter *waiter = *link;
        if (waiter_serve(connection, waiter)) {
            *link = waiter->next;
            waiter_free(waiter);
        } else {
            link = &waiter->next;
        }
    }
    connection->waiters = waiters;
    if (connection->state == CONNECTION_CLOSED)
        waiters_drop(connection);
}

bool waiter_add(struct connection *connection, const cJSON *request_id, struct job *job,
                bool follow, struct error *err)
{
    struct waiter **link = &connection->waiters;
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
    *waiter =
        (struct waiter){.request_id = id, .job = job, .follow = follow, .revision = UINT64_MAX};
    *link = waiter;
    waiters_serve(connection);
    return true;
}

void waiters_fail(struct connection *connection, const char *reason)
{
    struct error err;
    error_format(&err, ERR_IO, "%s", reason);
    waiters_serve(connection);
    for (struct waiter *waiter; (waiter = connection->waiters);) {
        connection->waiters = waiter->next;
        connection_send(connection, message_error(waiter->request_id, RPC_FAILED, &err));
        waiter_free(waiter);
    }
}

void waiters_drop(struct connection *connection)
{
    for (struct waiter *waiter; (waiter = connection->waiters);) {
        connection->waiters = waiter->next;
        waiter_free(waiter);
    }
}
