#include "client/ctl/job.h"

#include <inttypes.h>

#include "client/ctl/progress.h"
#include "client/lib/fields.h"

struct watch {
    struct progress progress;
    size_t line, first_line;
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
    if (watch->line++ < watch->first_line || strcmp(text, job_state_name(JOB_DONE)) == 0 ||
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

/* A private daemon starts no job of its own accord. */
static bool rejoin(struct session *s, int64_t id)
{
    cJSON *job = NULL;
    bool ok = session_reconnect(s) &&
              (!s->daemon.pid || gtrain_call_on_job(s->client, "status", id, &job, &s->err)) &&
              (!gtrain_job_is(job, JOB_CANCELLED) ||
               gtrain_call_on_job(s->client, "resume", id, NULL, &s->err));
    cJSON_Delete(job);
    return ok;
}

bool job_watch(struct session *s, int64_t id, bool attaches, size_t first_line, cJSON **job)
{
    struct watch watch = {.first_line = first_line};
    struct gtrain_watcher watcher = {
        .on_log = on_log, .on_progress = on_progress, .context = &watch};
    progress_open(&watch.progress, stderr);
    bool ok;
    while (!(ok = gtrain_wait(s->client, id, &watcher, job, &s->err)) &&
           s->err.code != ERR_CANCELLED && gtrain_daemon_restarts(s->client) && rejoin(s, id)) {
        watch.first_line = MAX(watch.first_line, watch.line);
        watch.line = 0;
        watcher.attaches = attaches;
    }
    progress_close(&watch.progress);
    release_error(&watch, ok ? json_text(*job, "error") : NULL);
    if (ok || s->err.code == ERR_CANCELLED || (s->client && gtrain_is_connected(s->client)))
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
    if (gtrain_job_is(job, JOB_PAUSED))
        return error_set(&s->err, ERR_INPUT, "job %" PRId64 " is paused: %s", id,
                         gtrain_text(job, "error"));
    return error_set(&s->err, ERR_INPUT, "job %" PRId64 " was %s", id, gtrain_text(job, "state"));
}
