/* One job's record: made from a submission, and shown to clients. */
#include "jobs/job.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/suggest.h"
#include "base/text.h"
#include "proto/json.h"

static bool find_kind(const struct job_kind *const *kinds, const char *name,
                      const struct job_kind **out, struct error *err)
{
    struct suggestion nearest = {.typed = name};
    for (size_t i = 0; kinds[i]; i++) {
        if (!name || strcmp(name, kinds[i]->name) == 0) {
            *out = kinds[i];
            return true;
        }
        suggestion_offer(&nearest, kinds[i]->name);
    }
    return suggestion_refuse(&nearest, "job kind", err);
}

/* Every option, with the defaults filled in. */
static bool complete_options(struct job *job, const cJSON *given, struct error *err)
{
    const struct option_table *table = job->kind->options;
    void *values = malloc(table->struct_bytes + 1);
    bool valid = !values || options_from_json(table, given, values, err);
    if (values && valid)
        job->options = options_to_json(table, values);
    free(values);
    return valid && (job->options || error_set(err, ERR_MEMORY, "no memory for a job's options"));
}

static char *name_from_input(const char *input)
{
    const char *end = input + strlen(input);
    while (end > input + 1 && end[-1] == '/')
        end--;
    const char *start = end - 1;
    while (start > input && start[-1] != '/')
        start--;
    return strndup(start, MIN((size_t)(end - start), text_prefix_bytes(start, JOB_MAX_NAME_BYTES)));
}

bool job_new(struct queue *queue, const struct submission *submission, struct job **out,
             struct error *err)
{
    const char *input = submission->input, *name = submission->name;
    if (input[0] != '/')
        return error_set(err, ERR_USAGE, "the input must be an absolute path, not '%s'", input);
    if (strlen(input) >= PATH_MAX)
        return error_set(err, ERR_USAGE, "the input's path is over %d bytes", PATH_MAX - 1);
    if (name && strlen(name) > JOB_MAX_NAME_BYTES)
        return error_set(err, ERR_USAGE, "the job's name is over %d bytes", JOB_MAX_NAME_BYTES);

    struct job *job = calloc(1, sizeof *job);
    if (job) {
        job->input = strdup(input);
        job->name = name && name[0] ? strdup(name) : name_from_input(input);
    }
    if (!job || !job->input || !job->name) {
        job_free(job);
        return error_set(err, ERR_MEMORY, "no memory for another job");
    }
    if (!find_kind(queue->settings.kinds, submission->kind, &job->kind, err) ||
        !complete_options(job, submission->options, err)) {
        job_free(job);
        return false;
    }
    job->queue = queue;
    job->owner = submission->owner;
    job->attachment = submission->attachment;
    double steps = json_number(job->options, "steps"); /* Until `prepare` knows better. */
    job->progress.steps = isnan(steps) ? 0 : (int64_t)steps;
    for (size_t i = 0; i < JOB_MAX_METRICS; i++)
        job->progress.metrics[i] = NAN;
    *out = job;
    return true;
}

void job_free(struct job *job)
{
    if (!job)
        return;
    transcript_clear(&job->transcript);
    cJSON_Delete(job->options);
    cJSON_Delete(job->results);
    free(job->error);
    free(job->name);
    free(job->input);
    free(job);
}

static void wake_watcher(const struct queue *queue)
{
    if (queue->on_news)
        queue->on_news(queue->news_context);
}

void job_announce(struct job *job)
{
    job->revision++;
    wake_watcher(job->queue);
}

void job_note(struct job *job, enum log_level level, const char *text)
{
    transcript_add(&job->transcript, level, text);
    logger_print(job->queue->settings.logger, level, "job %" PRId64 ": %s", job->id, text);
    wake_watcher(job->queue);
}

int64_t job_id(const struct job *job) { return job->id; }

struct job_pulse job_pulse(struct job *job)
{
    pthread_mutex_lock(&job->queue->mutex);
    struct job_pulse pulse = {job->state, job->revision, job->transcript.end};
    pthread_mutex_unlock(&job->queue->mutex);
    return pulse;
}

static const char *failure_text(const struct job *job)
{
    if (job->state != JOB_FAILED)
        return NULL;
    return job->error ? job->error : "memory ran out";
}

static const char *stage_name(const struct job *job)
{
    static const char *const names[] = {
        [STAGE_WAITING] = "waiting",   [STAGE_LOADING] = "loading", [STAGE_READY] = "waiting",
        [STAGE_TRAINING] = "training", [STAGE_SAVING] = "saving",
    };
    return job_state_has_ended(job->state) ? NULL : names[job->stage];
}

static bool put_text(cJSON *json, const char *key, const char *text)
{
    return json_put(json, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

static bool put_number(cJSON *json, const char *key, double number)
{
    return json_put(json, key, isfinite(number) ? cJSON_CreateNumber(number) : cJSON_CreateNull());
}

static bool put_progress(cJSON *json, const struct job *job)
{
    const struct job_progress *progress = &job->progress;
    bool ended = job_state_has_ended(job->state);
    double elapsed = job->device ? (ended ? job->ended_at : clock_seconds()) - job->started_at : 0;
    double remaining = job->state == JOB_DONE ? 0 : NAN;
    if (!ended && job->steps_per_second > 0)
        remaining = (double)MAX(progress->steps - progress->step, 0) / job->steps_per_second;

    cJSON *metrics = cJSON_CreateObject();
    bool complete = json_put(json, "metrics", metrics);
    for (size_t i = 0; complete && i < JOB_MAX_METRICS && job->kind->metrics[i]; i++)
        complete = put_number(metrics, job->kind->metrics[i], progress->metrics[i]);
    return complete && put_number(json, "step", (double)progress->step) &&
           put_number(json, "steps", (double)progress->steps) &&
           put_number(json, "steps_per_second", job->steps_per_second) &&
           put_number(json, "elapsed_seconds", elapsed) &&
           put_number(json, "remaining_seconds", remaining);
}

cJSON *job_describe(struct job *job)
{
    cJSON *json = cJSON_CreateObject();
    bool complete = put_number(json, "id", (double)job->id) &&
                    put_text(json, "kind", job->kind->name) && put_text(json, "name", job->name) &&
                    put_text(json, "input", job->input) && put_number(json, "uid", job->owner);
    pthread_mutex_lock(&job->queue->mutex);
    const char *device = job->device ? device_name(job->device) : NULL;
    complete =
        complete && put_text(json, "state", job_state_name(job->state)) &&
        put_text(json, "stage", stage_name(job)) && put_text(json, "error", failure_text(job)) &&
        json_put(json, "devices", cJSON_CreateStringArray(&device, device ? 1 : 0)) &&
        put_progress(json, job) && json_put(json, "options", cJSON_Duplicate(job->options, true));
    pthread_mutex_unlock(&job->queue->mutex);
    return json_finish(json, complete);
}

cJSON *job_read_log(struct job *job, uint64_t *cursor)
{
    pthread_mutex_lock(&job->queue->mutex);
    cJSON *lines = transcript_to_json(&job->transcript, *cursor);
    *cursor = job->transcript.end;
    pthread_mutex_unlock(&job->queue->mutex);
    return lines;
}

static bool check_done(struct job *job, struct error *err)
{
    enum job_state state = job_pulse(job).state;
    if (state == JOB_FAILED)
        return error_set(err, ERR_NOT_FOUND, "job %" PRId64 " has no results, since it failed: %s",
                         job->id, failure_text(job));
    return state == JOB_DONE ||
           error_set(err, ERR_NOT_FOUND, "job %" PRId64 " has no results, since it is %s%s",
                     job->id, job_state_has_ended(state) ? "" : "still ", job_state_name(state));
}

bool job_list_results(struct job *job, cJSON **out, struct error *err)
{
    if (!check_done(job, err))
        return false;
    *out = cJSON_Duplicate(job->results, true);
    return true;
}

bool job_read_result(struct job *job, const char *name, uint64_t offset, struct result_part *out,
                     struct error *err)
{
    if (!check_done(job, err))
        return false;
    /* Only a name from the list reaches the disk, so none can lead out of the job's folder. */
    for (const cJSON *file = job->results->child; file; file = file->next)
        if (strcmp(name, json_text(file, "name")) == 0)
            return store_read_result(job->queue->settings.store, job->id, name, offset,
                                     FETCH_MAX_BYTES, out, err);
    return error_set(err, ERR_NOT_FOUND, "job %" PRId64 " has no result named '%s'", job->id, name);
}
