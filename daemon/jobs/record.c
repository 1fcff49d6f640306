/* A job as JSON: its description for clients, and with its particulars, its stored record. */
#include "jobs/job.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "proto/json.h"

static const char *stage_name(const struct job *job)
{
    static const char *const names[] = {
        [STAGE_WAITING] = "waiting",   [STAGE_LOADING] = "loading", [STAGE_READY] = "waiting",
        [STAGE_TRAINING] = "training", [STAGE_SAVING] = "saving",
    };
    return job_is_active(job) ? names[job->stage] : NULL;
}

static bool put_raw(cJSON *json, const char *key, const char *text, const char *otherwise)
{
    return json_put(json, key, cJSON_CreateRaw(text ? text : otherwise));
}

static bool put_progress(cJSON *json, const struct job *job)
{
    const struct job_progress *progress = &job->progress;
    double elapsed = job->earlier_seconds;
    if (job->state == JOB_RUNNING)
        elapsed += clock_seconds() - job->started_at;
    double remaining = job->state == JOB_DONE ? 0 : NAN;
    if (job_is_active(job) && job->steps_per_second > 0)
        remaining = (double)MAX(progress->steps - progress->step, 0) / job->steps_per_second;

    cJSON *metrics =
        job->texts.metrics ? cJSON_CreateRaw(job->texts.metrics) : cJSON_CreateObject();
    bool complete = json_put(json, "metrics", metrics);
    for (size_t i = 0; complete && job->kind && i < JOB_MAX_METRICS && job->kind->metrics[i]; i++)
        complete = json_put_number(metrics, job->kind->metrics[i], progress->metrics[i]);
    return complete && json_put_number(json, "step", (double)progress->step) &&
           json_put_number(json, "steps", (double)progress->steps) &&
           json_put_number(json, "checkpoint_step",
                           job->checkpoint_step ? (double)job->checkpoint_step : NAN) &&
           json_put_number(json, "steps_per_second", job->steps_per_second) &&
           json_put_number(json, "elapsed_seconds", elapsed) &&
           json_put_number(json, "remaining_seconds", remaining);
}

static bool put_state(cJSON *json, const struct job *job)
{
    struct error scratch;
    const char *error = job->is_in_trouble && !job->error ? "memory ran out" : job->error;
    bool is_busy = job_is_active(job) && job->activity[0];
    return json_put_text(json, "state", job_state_name(job->state)) &&
           json_put_text(json, "stage", stage_name(job)) &&
           json_put_text(json, "waiting_for", job_explain_wait(job, &scratch)) &&
           json_put_text(json, "activity", is_busy ? job->activity : NULL) &&
           json_put_number(json, "activity_fraction", is_busy ? job->activity_fraction : NAN) &&
           json_put_text(json, "error", error);
}

cJSON *job_to_json(const struct job *job)
{
    cJSON *json = cJSON_CreateObject();
    return json_finish(
        json, json_put_number(json, "id", (double)job->id) &&
                  json_put_text(json, "kind", job->kind_name) &&
                  json_put_text(json, "name", job->name) && json_put_text(json, "tag", job->tag) &&
                  json_put_text(json, "input", job->input) &&
                  json_put_number(json, "uid", job->owner) &&
                  json_put_number(json, "priority", job->priority) && put_state(json, job) &&
                  put_raw(json, "devices", job->texts.devices, "[]") && put_progress(json, job) &&
                  json_put_number(json, "submitted_at", job->submitted_at) &&
                  json_put_number(json, "ended_at", job->ended_at) &&
                  put_raw(json, "summary", job->texts.summary, "null") &&
                  put_raw(json, "options", job->texts.options, job->texts.asked));
}

static cJSON *particulars_of(const struct job *job)
{
    cJSON *json = cJSON_CreateObject();
    return json_finish(json,
                       put_raw(json, "asked", job->texts.asked, "{}") &&
                           json_put_text(json, "key", job->key) &&
                           json_put_number(json, "crashes", job->crashes) &&
                           json_put_number(json, "disk_bytes", (double)job->disk_bytes) &&
                           json_put_number(json, "interim_step", (double)job->interim_step) &&
                           cJSON_AddBoolToObject(json, "at_work", job->is_at_work) &&
                           cJSON_AddBoolToObject(json, "stale", job->is_stale) &&
                           cJSON_AddBoolToObject(json, "awaits_fetch", job->awaits_fetch) &&
                           cJSON_AddBoolToObject(json, "retries_in_sync", job->retries_in_sync));
}

static bool copy_text(char **to, const char *text) { return !text || (*to = strdup(text)) != NULL; }

bool job_to_row(const struct job *job, struct job_row *row)
{
    *row = (struct job_row){
        .id = job->id,
        .removed = job->is_removed,
        .owner = job->owner,
        .unfinished = !job_state_has_ended(job->state),
        .is_unlisted = job_only_shows(job),
        .expires_from = job->awaits_fetch ? NAN : job->ended_at,
        .disk_bytes = job->disk_bytes,
        .first_line = job->transcript.first,
    };
    if (row->removed)
        return true;
    row->description = json_print(job_to_json(job));
    row->particulars = json_print(particulars_of(job));
    return row->description && row->particulars && copy_text(&row->tag, job->tag) &&
           copy_text(&row->key, job->key) &&
           history_copy(&row->history, job->history.samples, job->history.count) &&
           transcript_copy(&row->lines, &job->transcript, job->stored_lines);
}

static bool copy_json(char **to, const cJSON *json)
{
    return !json || (*to = cJSON_PrintUnformatted(json)) != NULL;
}

static double number_in(const cJSON *json, const char *key)
{
    double number = json_number(json, key);
    return fabs(number) < 1e18 ? number : 0;
}

static bool read_texts(struct job *job, const cJSON *shown, const cJSON *particulars)
{
    return copy_text(&job->kind_name, json_text(shown, "kind")) &&
           copy_text(&job->name, json_text(shown, "name")) &&
           copy_text(&job->input, json_text(shown, "input")) &&
           copy_text(&job->tag, json_text(shown, "tag")) &&
           copy_text(&job->error, json_text(shown, "error")) &&
           copy_text(&job->key, json_text(particulars, "key")) &&
           copy_json(&job->texts.asked, json_get(particulars, "asked")) &&
           copy_json(&job->texts.options, json_get(shown, "options")) &&
           copy_json(&job->texts.summary, json_get(shown, "summary")) &&
           copy_json(&job->texts.devices, json_get(shown, "devices")) && job->kind_name &&
           job->name && job->input && job->texts.asked;
}

static void read_numbers(struct job *job, const cJSON *shown, const cJSON *particulars)
{
    job->owner = (uid_t)number_in(shown, "uid");
    job->priority = (int)number_in(shown, "priority");
    job->submitted_at = number_in(shown, "submitted_at");
    job->ended_at = json_number(shown, "ended_at");
    job->earlier_seconds = number_in(shown, "elapsed_seconds");
    job->steps_per_second = number_in(shown, "steps_per_second");
    job->progress.step = (int64_t)number_in(shown, "step");
    job->progress.steps = (int64_t)number_in(shown, "steps");
    job->checkpoint_step = (int64_t)number_in(shown, "checkpoint_step");
    job->demand.device_count = options_device_count(json_get(particulars, "asked"));
    job->crashes = (int)number_in(particulars, "crashes");
    job->disk_bytes = (uint64_t)number_in(particulars, "disk_bytes");
    job->interim_step = (int64_t)number_in(particulars, "interim_step");
    job->is_at_work = json_is_true(particulars, "at_work");
    job->is_stale = json_is_true(particulars, "stale");
    job->awaits_fetch = job->state == JOB_DONE && json_is_true(particulars, "awaits_fetch");
    job->retries_in_sync = json_is_true(particulars, "retries_in_sync");
    job->is_in_trouble = job->error != NULL;
}

static int find_column(const cJSON *metrics, const char *name)
{
    const cJSON *metric = cJSON_IsObject(metrics) && name ? metrics->child : NULL;
    for (int column = 0; metric && column < JOB_MAX_METRICS; column++, metric = metric->next)
        if (strcmp(metric->string, name) == 0)
            return column;
    return -1;
}

/* The stored metrics name the history's columns, which are others once the plugins have changed. */
static bool read_metrics(struct job *job, const cJSON *metrics, struct history *history)
{
    if (!job->kind)
        return copy_json(&job->texts.metrics, metrics);
    int columns[JOB_MAX_METRICS];
    for (size_t i = 0; i < JOB_MAX_METRICS; i++) {
        columns[i] = find_column(metrics, job->kind->metrics[i]);
        job->progress.metrics[i] = cJSON_GetNumberValue(cJSON_GetArrayItem(metrics, columns[i]));
    }
    history_rearrange(history, columns);
    return true;
}

bool job_from_row(struct queue *queue, struct job_row *row, struct job **out, struct error *err)
{
    struct job *job = job_alloc(queue);
    cJSON *shown = cJSON_Parse(row->description), *particulars = cJSON_Parse(row->particulars);
    bool ok = job && read_texts(job, shown, particulars) &&
              job_state_from_name(json_text(shown, "state"), &job->state);
    if (ok) {
        job->kind = job_kind_find(queue->settings.kinds, job->kind_name);
        ok = read_metrics(job, json_get(shown, "metrics"), &row->history);
    }
    if (ok) {
        read_numbers(job, shown, particulars);
        job->id = row->id;
        job->history = row->history;
        job->transcript = row->lines;
        job->stored_lines = row->lines.end;
        row->history = (struct history){0};
        row->lines = (struct transcript){0};
        *out = job;
    }
    cJSON_Delete(shown);
    cJSON_Delete(particulars);
    if (!ok)
        job_free(job);
    return ok || error_set(err, ERR_MEMORY,
                           "the record of job %" PRId64 " is damaged, or memory ran out", row->id);
}
