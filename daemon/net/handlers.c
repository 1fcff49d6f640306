#include "net/handlers.h"

#include "base/folders.h"
#include "jobs/access.h"
#include "jobs/plugins/plugins.h"
#include "jobs/uploads.h"
#include "net/view/ticket.h"
#include "net/view/view_handlers.h"
#include "net/waiter.h"
#include "proto/json.h"

/* The table of methods has checked its type. */
static int64_t number_or(const struct call *call, const char *key, int64_t otherwise)
{
    const cJSON *value = json_get(call->params, key);
    return value ? (int64_t)value->valuedouble : otherwise;
}

static bool answer(struct call *call, cJSON *result)
{
    call->result = result;
    return true;
}

static bool work_hello(struct call *call, struct error *err)
{
    const char *token = json_text(call->params, "token");
    return call->is_known ||
           (token &&
            token_identify(call->service->token, call->service->store, token, &call->uid)) ||
           error_set(err, ERR_DENIED,
                     "the token is %s; on the daemon's machine, 'gtrainctl token' prints yours",
                     token ? "wrong" : "missing");
}

static bool run_hello(struct call *call, struct error *err)
{
    struct caller *caller = call->caller;
    if (!caller->is_known && !caller->has_left) {
        if (!caller->ops->admit(caller, call->uid, err))
            return false;
        caller->is_known = true;
    }
    cJSON *result = json_object_with("protocol", cJSON_CreateNumber(PROTOCOL_VERSION));
    return answer(call,
                  json_finish(result, json_put_text(result, "version", GTRAIN_VERSION) &&
                                          json_put_number(result, "uid", call->uid) &&
                                          cJSON_AddBoolToObject(result, "supervised",
                                                                call->service->is_supervised)));
}

static bool work_submit(struct call *call, struct error *err)
{
    const cJSON *params = call->params;
    const struct submission submission = {
        .kind = json_text(params, "kind"),
        .input = json_text(params, "input"),
        .name = json_text(params, "name"),
        .tag = json_text(params, "tag"),
        .key = json_text(params, "key"),
        .options = json_get(params, "options"),
        .priority = (int)number_or(call, "priority", 0),
        .owner = call->uid,
        .attachment = json_is_true(params, "attached") ? call->caller : NULL,
    };
    return queue_submit(call->service->queue, &submission, &call->job, err);
}

static bool run_status(struct call *call, struct error *err)
{
    (void)err;
    return answer(call, job_describe(call->job));
}

static void note_attachment(struct call *call)
{
    call->caller->has_attached_jobs |= json_is_true(call->params, "attached");
    if (call->caller->has_left)
        caller_leave(call->caller);
}

static bool run_submit(struct call *call, struct error *err)
{
    note_attachment(call);
    return run_status(call, err);
}

static bool work_list(struct call *call, struct error *err)
{
    cJSON *jobs;
    return queue_list(call->service->queue, call->uid, json_text(call->params, "tag"),
                      (size_t)number_or(call, "last", QUEUE_MAX_LISTED), &jobs, err) &&
           answer(call, json_object_with("jobs", jobs));
}

static bool answer_when(struct call *call, enum awaited awaited, struct error *err)
{
    call->deferred = !call->request_id || call->caller->has_left ||
                     waiter_add(call->caller, call->request_id, call->job, awaited,
                                json_is_true(call->params, "follow"), err);
    return call->deferred;
}

static bool run_wait(struct call *call, struct error *err)
{
    if (json_is_true(call->params, "attached"))
        job_attach(call->job, call->caller);
    note_attachment(call);
    return answer_when(call, AWAIT_END_OR_TROUBLE, err);
}

static bool work_logs(struct call *call, struct error *err)
{
    (void)err;
    uint64_t cursor = 0;
    return answer(call, json_object_with("lines", job_read_log(call->job, &cursor)));
}

static bool work_metrics(struct call *call, struct error *err)
{
    (void)err;
    return answer(call, job_read_history(call->job));
}

static bool run_pause(struct call *call, struct error *err)
{
    job_pause(call->job);
    return answer_when(call, AWAIT_REST, err) || run_status(call, err);
}

static bool run_cancel(struct call *call, struct error *err)
{
    job_cancel(call->job);
    return answer_when(call, AWAIT_REST, err) || run_status(call, err);
}

static bool work_resume(struct call *call, struct error *err)
{
    return job_resume(call->job, json_get(call->params, "options"), err) && run_status(call, err);
}

static bool work_retry(struct call *call, struct error *err)
{
    return job_retry(call->job, json_get(call->params, "options"), err) && run_status(call, err);
}

static bool work_rm(struct call *call, struct error *err)
{
    return job_remove(call->job, err) &&
           answer(call, json_object_with("id", cJSON_CreateNumber((double)job_id(call->job))));
}

static bool list_results(struct call *call, struct error *err)
{
    cJSON *files;
    int64_t step;
    if (!job_list_results(call->job, &files, &step, err))
        return false;
    if (step == RESULTS_LATEST && json_is_true(call->params, "received"))
        job_mark_fetched(call->job, call->uid);
    cJSON *result = json_object_with("files", files);
    return answer(call, json_finish(result, step == RESULTS_LATEST ||
                                                json_put_number(result, "step", (double)step)));
}

static bool work_fetch(struct call *call, struct error *err)
{
    const char *name = json_text(call->params, "file");
    struct result_part part;
    if (!name)
        return list_results(call, err);
    if (!job_read_result(call->job, number_or(call, "step", RESULTS_LATEST), name,
                         (uint64_t)number_or(call, "offset", 0), &part, err))
        return false;
    cJSON *result = json_object_with("bytes", cJSON_CreateNumber((double)part.bytes));
    call->result =
        json_finish(result, json_put_number(result, "total_bytes", (double)part.total_bytes));
    call->reply.bulk = part.data;
    call->reply.bulk_bytes = part.bytes;
    return true;
}

static bool work_devices(struct call *call, struct error *err)
{
    (void)err;
    return answer(call,
                  json_object_with("devices", queue_devices(call->service->queue, call->uid)));
}

static bool work_kinds(struct call *call, struct error *err)
{
    (void)err;
    return answer(call, kinds_describe(queue_kinds(call->service->queue)));
}

static bool work_probe(struct call *call, struct error *err)
{
    const char *path = json_text(call->params, "path");
    const struct queue_policy policy = queue_policy(call->service->queue);
    struct file_access access;
    struct stat info;
    if (!access_open(&access, call->service->store, policy.data_roots, call->uid, 0, err) ||
        !access_probe(&access, path, &info, err))
        return error_prefix(err, "%s", path);
    return answer(call, json_object_with("stamp", cJSON_CreateString(file_stamp(&info).text)));
}

static bool work_upload(struct call *call, struct error *err)
{
    const char *name = json_text(call->params, "file");
    struct upload upload;
    if (!upload_find(&upload, call->service->queue, call->uid, json_text(call->params, "key"), err))
        return false;
    bool finishes = json_is_true(call->params, "finish");
    if ((!name && !finishes &&
         !upload_begin(&upload, (uint64_t)number_or(call, "total_bytes", 0), err)) ||
        (name && !upload_write(&upload, name, (uint64_t)number_or(call, "offset", 0), call->bulk,
                               call->bulk_bytes, err)) ||
        (finishes && !upload_finish(&upload, err)))
        return false;
    cJSON *result = cJSON_CreateObject();
    return answer(call,
                  json_finish(result, json_put_text(result, "path",
                                                    upload.is_complete ? upload.folder : NULL)));
}

static bool work_token(struct call *call, struct error *err)
{
    int64_t uid = number_or(call, "uid", call->uid);
    char text[TOKEN_TEXT_BYTES];
    if (uid != call->uid && !user_is_administrator(call->uid))
        return error_set(err, ERR_DENIED, "only an administrator gets another user's token");
    if (uid >= UINT32_MAX)
        return error_set(err, ERR_USAGE, "'uid' is too large");
    /* The daemon would read for root what it would not for its own user. */
    if (uid == 0 && call->uid != 0)
        return error_set(err, ERR_DENIED, "only root gets root's token");
    bool renews = json_is_true(call->params, "renew");
    return (!renews || tickets_revoke(call->service, (uid_t)uid, err)) &&
           token_of_user(call->service->store, (uid_t)uid, renews, text, err) &&
           answer(call, json_object_with("token", cJSON_CreateString(text)));
}

const struct handler handlers[METHOD_COUNT] = {
    [METHOD_HELLO] = {.work = work_hello, .run = run_hello},
    [METHOD_SUBMIT] = {.work = work_submit, .run = run_submit},
    [METHOD_STATUS] = {.run = run_status},
    [METHOD_LIST] = {.work = work_list},
    [METHOD_WAIT] = {.run = run_wait},
    [METHOD_LOGS] = {.work = work_logs},
    [METHOD_METRICS] = {.work = work_metrics},
    [METHOD_PAUSE] = {.run = run_pause},
    [METHOD_RESUME] = {.work = work_resume},
    [METHOD_RETRY] = {.work = work_retry},
    [METHOD_CANCEL] = {.run = run_cancel},
    [METHOD_RM] = {.work = work_rm},
    [METHOD_FETCH] = {.work = work_fetch},
    [METHOD_DEVICES] = {.work = work_devices},
    [METHOD_KINDS] = {.work = work_kinds},
    [METHOD_PROBE] = {.work = work_probe},
    [METHOD_UPLOAD] = {.work = work_upload},
    [METHOD_TOKEN] = {.work = work_token},
    [METHOD_VIEW] = {.work = work_view, .run = run_view},
    [METHOD_CAMERAS] = {.run = run_cameras},
    [METHOD_FRAME] = {.run = run_frame},
    [METHOD_PHOTO] = {.run = run_photo},
    [METHOD_SIBR] = {.run = run_sibr},
    [METHOD_SIBR_FILE] = {.run = run_sibr_file},
};
