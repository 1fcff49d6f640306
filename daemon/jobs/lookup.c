/* Finding and listing the queue's users, jobs and devices, as far as the caller may see them. */
#include "jobs/job.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/json.h"

bool user_is_administrator(uid_t uid) { return uid == 0 || uid == geteuid(); }

bool queue_find_user(struct queue *queue, uid_t uid, struct user **out, struct error *err)
{
    struct user **link = &queue->users;
    while (*link && (*link)->uid != uid)
        link = &(*link)->next;
    if (!*link) {
        *link = calloc(1, sizeof **link);
        if (!*link)
            return error_set(err, ERR_MEMORY, "no memory for another user");
        (*link)->uid = uid;
        TAILQ_INIT(&(*link)->line);
    }
    *out = *link;
    return true;
}

bool queue_add(struct queue *queue, struct job *job, struct error *err)
{
    if (!queue_find_user(queue, job->owner, &job->user, err))
        return false;
    LIST_INSERT_HEAD(&queue->buckets[job->id % JOB_BUCKETS], job, bucket_link);
    return true;
}

static struct job *job_by_id(const struct queue *queue, int64_t id)
{
    struct job *job = LIST_FIRST(&queue->buckets[(uint64_t)id % JOB_BUCKETS]);
    while (job && job->id != id)
        job = LIST_NEXT(job, bucket_link);
    return job;
}

static bool may_see(uid_t caller, const struct job *job)
{
    return !job->is_removed && (caller == job->owner || user_is_administrator(caller));
}

struct job *queue_find_in_memory(struct queue *queue, uid_t caller, int64_t id)
{
    queue_lock(queue);
    struct job *job = job_by_id(queue, id);
    job = job && may_see(caller, job) && !job->is_new ? job : NULL;
    if (job)
        job->holds++;
    queue_unlock(queue);
    return job;
}

/* The row is current: a job leaves memory only once stored, and only this brings one back. */
static bool bring_in(struct queue *queue, int64_t id, struct job **out, struct error *err)
{
    queue_lock(queue);
    *out = job_by_id(queue, id);
    if (*out)
        (*out)->holds++;
    queue_unlock(queue);
    if (*out)
        return true;
    struct job_row row;
    bool ok = database_load(queue->database, id, &row, err) && job_from_row(queue, &row, out, err);
    job_row_close(&row);
    if (!ok)
        return false;
    queue_lock(queue);
    ok = queue_add(queue, *out, err);
    queue_unlock(queue);
    if (!ok)
        job_free(*out);
    return ok;
}

bool queue_find(struct queue *queue, uid_t caller, int64_t id, struct job **out, struct error *err)
{
    struct job *job;
    pthread_mutex_lock(&queue->loading_mutex);
    bool ok = bring_in(queue, id, &job, err);
    pthread_mutex_unlock(&queue->loading_mutex);
    if (!ok)
        return false;
    *out = queue_find_in_memory(queue, caller, id);
    job_release(job);
    return *out || error_set(err, ERR_NOT_FOUND, "there is no job %" PRId64, id);
}

struct job *queue_newest_running(struct queue *queue, uid_t caller)
{
    struct job *newest = NULL;
    queue_lock(queue);
    for (size_t i = 0; i < MAX_DEVICES; i++) {
        struct job *job = queue->holders[i];
        if (job && job->kind->viewing && may_see(caller, job) && (!newest || job->id > newest->id))
            newest = job;
    }
    if (newest)
        newest->holds++;
    queue_unlock(queue);
    return newest;
}

struct listing {
    struct queue *queue;
    cJSON *jobs;
    uid_t caller;
    const char *tag;
    bool has_begun;
};

/* Locked. */
static bool list_running_before(const struct listing *listing, int64_t end_id)
{
    for (int64_t last_id = 0;;) {
        const struct job *next = NULL;
        for (size_t i = 0; i < MAX_DEVICES; i++) {
            const struct job *job = listing->queue->holders[i];
            if (job && job->id > last_id && job->id < (next ? next->id : end_id) &&
                may_see(listing->caller, job) &&
                (!listing->tag || (job->tag && strcmp(job->tag, listing->tag) == 0)))
                next = job;
        }
        if (!next || !json_append(listing->jobs, job_to_json(next)))
            return !next;
        last_id = next->id;
    }
}

static bool on_listed(void *context, int64_t id, const char *description)
{
    struct listing *listing = context;
    queue_lock(listing->queue);
    const struct job *job = job_by_id(listing->queue, id);
    bool ok = (listing->has_begun || list_running_before(listing, id)) &&
              ((job && job->is_removed) ||
               json_append(listing->jobs, job ? job_to_json(job) : cJSON_CreateRaw(description)));
    listing->has_begun = true;
    queue_unlock(listing->queue);
    return ok;
}

bool queue_list(struct queue *queue, uid_t caller, const char *tag, size_t count, cJSON **out,
                struct error *err)
{
    const struct query query = {.question = ASK_LISTED,
                                .owner = user_is_administrator(caller) ? ANY_OWNER : caller,
                                .text = tag,
                                .number = (double)MIN(count, QUEUE_MAX_LISTED)};
    struct listing listing = {queue, cJSON_CreateArray(), caller, tag, false};
    bool ok = database_each(queue->database, &query, on_listed, &listing, err);
    *out = json_finish(listing.jobs, ok);
    return ok;
}

static cJSON *describe_device(struct queue *queue, size_t index, uid_t caller)
{
    struct device *device = queue->settings.devices->devices[index];
    queue_lock(queue);
    const struct job *holder = queue->holders[index];
    double holder_id = holder && may_see(caller, holder) ? (double)holder->id : NAN;
    queue_unlock(queue);
    struct device_memory memory = device_memory(device);
    struct error failure;
    bool in_service = queue->held.code == ERR_NONE
                          ? device_check(device, &failure)
                          : error_set(&failure, ERR_DEVICE, "jobs wait for %s", queue->held.text);
    cJSON *json = cJSON_CreateObject();
    return json_finish(json,
                       json_put_text(json, "name", device_name(device)) &&
                           json_put_text(json, "model", device_model(device)) &&
                           json_put_number(json, "threads", device_threads(device)) &&
                           json_put_number(json, "used_bytes", (double)memory.used_bytes) &&
                           json_put_number(json, "cached_bytes", (double)memory.cached_bytes) &&
                           json_put_number(json, "peak_bytes", (double)memory.peak_bytes) &&
                           json_put_number(json, "limit_bytes", (double)memory.limit_bytes) &&
                           json_put_text(json, "error", in_service ? NULL : failure.text) &&
                           cJSON_AddBoolToObject(json, "busy", holder != NULL) &&
                           json_put_number(json, "job", holder_id));
}

cJSON *queue_devices(struct queue *queue, uid_t caller)
{
    cJSON *list = cJSON_CreateArray();
    bool complete = true;
    for (size_t i = 0; complete && i < queue->settings.devices->count; i++)
        complete = json_append(list, describe_device(queue, i, caller));
    return json_finish(list, complete);
}
