#include "client/ctl/job.h"

#include <inttypes.h>
#include <time.h>

#include "client/ctl/progress.h"
#include "client/lib/fields.h"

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

/* A daemon that stops answers each wait with an error before it hangs up. */
static bool will_be_back(struct session *s)
{
    struct error ignored;
    return s->err.code == ERR_IO && gtrain_daemon_restarts(s->client) &&
           !gtrain_call(s->client, "hello", NULL, NULL, &ignored);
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

/* A place in a log. A line's number would not do: a long log drops its first lines, and a crash
 * loses its last. */
struct log_mark {
    double time;
    size_t count; /* Of the lines with that time, up to the place. */
};

static void log_mark_advance(struct log_mark *mark, const cJSON *line)
{
    double time = json_number(line, "time");
    *mark = (struct log_mark){time, time == mark->time ? mark->count + 1 : 1};
}

static bool log_mark_is_past(struct log_mark mark, struct log_mark other)
{
    return mark.time == other.time ? mark.count > other.count : mark.time > other.time;
}

/* A job that goes on has the log of its earlier runs, which were shown then. */
static struct log_mark find_last_resumption(struct session *s, int64_t id)
{
    struct log_mark at = {0}, found = {0};
    cJSON *reply = NULL;
    if (!gtrain_call_on_job(s->client, "logs", id, &reply, &s->err))
        return found;
    for (const cJSON *line = gtrain_first(reply, "lines"); line; line = line->next) {
        log_mark_advance(&at, line);
        if (strcmp(gtrain_text(line, "text"), JOB_RESUMED_LINE) == 0)
            found = at;
    }
    cJSON_Delete(reply);
    return found;
}

/* Each wait brings the log from its start. */
struct sieve {
    const struct gtrain_watcher *watcher;
    struct log_mark at, heard;
    bool has_caught_up; /* From then on every line passes, even if the clock is set back. */
};

static void sift_log(void *context, const cJSON *line)
{
    struct sieve *sieve = context;
    log_mark_advance(&sieve->at, line);
    sieve->has_caught_up |= log_mark_is_past(sieve->at, sieve->heard);
    if (!sieve->has_caught_up)
        return;
    sieve->heard = sieve->at;
    sieve->watcher->on_log(sieve->watcher->context, line);
}

static void pass_progress(void *context, const cJSON *job)
{
    const struct gtrain_watcher *watcher = ((const struct sieve *)context)->watcher;
    if (watcher->on_progress)
        watcher->on_progress(watcher->context, job);
}

bool job_follow(struct session *s, int64_t id, const struct gtrain_watcher *watcher, cJSON **job)
{
    struct sieve sieve = {.watcher = watcher};
    if (watcher->attaches)
        sieve.heard = find_last_resumption(s, id);
    struct gtrain_watcher sifted = {sift_log, pass_progress, &sieve, .attaches = false};
    while (!gtrain_wait(s->client, id, &sifted, job, &s->err)) {
        if (!will_be_back(s))
            return false;
        cJSON *notice = json_object_with("level", cJSON_CreateString("warning"));
        if (json_put_number(notice, "time", (double)time(NULL)) &&
            json_put_text(notice, "text", "the daemon has gone; waiting for it to come back"))
            watcher->on_log(watcher->context, notice);
        cJSON_Delete(notice);
        if (!rejoin(s, id))
            return false;
        sieve = (struct sieve){.watcher = watcher, .heard = sieve.heard};
        sifted.attaches = watcher->attaches;
    }
    return true;
}

bool job_watch(struct session *s, int64_t id, bool is_own, cJSON **job)
{
    struct watch watch = {0};
    const struct gtrain_watcher watcher = {on_log, on_progress, &watch, .attaches = is_own};
    progress_open(&watch.progress, stderr);
    bool ok = job_follow(s, id, &watcher, job);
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
