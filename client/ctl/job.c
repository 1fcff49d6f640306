#include "client/ctl/job.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/paths.h"
#include "client/ctl/progress.h"
#include "client/lib/fields.h"

bool job_locate_input(const struct arguments *args, const char *path, char input[PATH_MAX],
                      struct error *err)
{
    if (args->given[FLAG_HOST] && path[0] == '/') /* The links there may not be ours. */
        return path_absolute(input, path, err);
    if (realpath(path, input))
        return true;
    if (args->given[FLAG_HOST] || !arguments_name_splat_job(args))
        return path_absolute(input, path, err);
    return error_set(err, ERR_INPUT, "cannot open the scene %s: %s", path, strerror(errno));
}

static bool put_if_given(cJSON *params, const char *key, const char *text)
{
    return !text || cJSON_AddStringToObject(params, key, text);
}

bool job_submit(struct session *s, const char *input, bool attached, cJSON **job)
{
    cJSON *params = cJSON_CreateObject();
    params = json_finish(params,
                         cJSON_AddStringToObject(params, "input", input) &&
                             put_if_given(params, "kind", s->args->given[FLAG_KIND]) &&
                             put_if_given(params, "name", s->args->given[FLAG_NAME]) &&
                             json_put(params, "options", cJSON_Duplicate(s->args->options, true)) &&
                             cJSON_AddBoolToObject(params, "attached", attached));
    if (!params)
        return error_set(&s->err, ERR_MEMORY, "no memory to submit the job");
    return gtrain_call(s->client, "submit", params, job, &s->err);
}

struct watch {
    struct progress progress;
    cJSON *held_error; /* A log line that may only repeat what job_check_done will say. */
};

static void release_error(struct watch *watch, const char *unless_it_has)
{
    if (watch->held_error &&
        !(unless_it_has && strstr(gtrain_text(watch->held_error, "text"), unless_it_has)))
        progress_log(&watch->progress, watch->held_error);
    cJSON_Delete(watch->held_error);
    watch->held_error = NULL;
}

static void on_log(void *context, const cJSON *line)
{
    struct watch *watch = context;
    const char *text = gtrain_text(line, "text");
    if (strcmp(text, job_state_name(JOB_DONE)) == 0 ||
        strcmp(text, job_state_name(JOB_CANCELLED)) == 0)
        return; /* The command says how the job ended. */
    release_error(watch, NULL);
    if (strcmp(gtrain_text(line, "level"), "error") == 0)
        watch->held_error = cJSON_Duplicate(line, true);
    if (!watch->held_error)
        progress_log(&watch->progress, line);
}

static void on_progress(void *context, const cJSON *job)
{
    struct watch *watch = context;
    progress_update(&watch->progress, job);
}

bool job_watch(struct session *s, int64_t id, cJSON **job)
{
    struct watch watch = {0};
    const struct gtrain_watcher watcher = {
        .on_log = on_log, .on_progress = on_progress, .context = &watch};
    progress_open(&watch.progress, stderr);
    bool ok = gtrain_wait(s->client, id, &watcher, job, &s->err);
    progress_close(&watch.progress);
    release_error(&watch, ok ? json_text(*job, "error") : NULL);
    if (ok || s->err.code == ERR_CANCELLED || gtrain_is_connected(s->client))
        return ok;
    if (s->daemon.pid)
        (void)private_daemon_failed(private_daemon_stop(&s->daemon), &s->err);
    return error_prefix(&s->err, "job %" PRId64 " was not seen to finish", id);
}

bool job_check_done(struct session *s, const cJSON *job)
{
    int64_t id = gtrain_count(job, "id");
    if (gtrain_job_is(job, JOB_DONE))
        return true;
    if (gtrain_job_is(job, JOB_FAILED))
        return error_set(&s->err, ERR_INPUT, "job %" PRId64 " failed: %s", id,
                         gtrain_text(job, "error"));
    return error_set(&s->err, ERR_INPUT, "job %" PRId64 " was %s", id, gtrain_text(job, "state"));
}
