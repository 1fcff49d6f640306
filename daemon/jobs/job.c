/* One job in memory: made from a submission, and moved from state to state. */
#include "jobs/job.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "proto/json.h"

static bool find_kind(const struct job_kind *const *kinds, const char *name,
                      const struct job_kind **out, struct error *err)
{
    *out = name ? job_kind_find(kinds, name) : kinds[0];
    if (*out)
        return true;
    struct suggestion nearest = {.typed = name};
    for (; *kinds; kinds++)
        suggestion_offer(&nearest, (*kinds)->name);
    return suggestion_refuse(&nearest, "job kind", err);
}

bool options_complete(const struct job_kind *kind, const cJSON *given, cJSON **out,
                      struct error *err)
{
    void *values = malloc(kind->options->struct_bytes + 1);
    bool valid = !values || options_from_json(kind->options, given, values, err);
    *out = values && valid ? options_to_json(kind->options, values) : NULL;
    free(values);
    return valid && (*out || error_set(err, ERR_MEMORY, "no memory for a job's options"));
}

bool options_renew(const struct job_kind *kind, const char *stored, cJSON **out, struct error *err)
{
    cJSON *given = cJSON_Parse(stored);
    *out = NULL;
    bool ok = given ? options_complete(kind, given, out, err)
                    : error_set(err, ERR_MEMORY, "no memory for a job's options");
    cJSON_Delete(given);
    return ok;
}

size_t options_device_count(const cJSON *options)
{
    double count = json_number(options, "device_count");
    return count >= 1 ? (size_t)fmin(count, 1e6) : 1;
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

struct job *job_alloc(struct queue *queue)
{
    struct job *job = calloc(1, sizeof *job);
    if (job) {
        job->queue = queue;
        job->holds = 1;
        job->ended_at = NAN;
    }
    return job;
}

void job_forget_progress(struct job *job, const cJSON *options)
{
    double steps = json_number(options, "steps"); /* Until `prepare` knows better. */
    job->progress = (struct job_progress){.steps = isnan(steps) ? 0 : (int64_t)steps};
    for (size_t i = 0; i < JOB_MAX_METRICS; i++)
        job->progress.metrics[i] = NAN;
    job->checkpoint_step = job->interim_step = 0;
    job->earlier_seconds = job->steps_per_second = 0;
    job->is_stale = false;
    history_clear(&job->history);
}

static bool check_length(const char *what, const char *text, struct error *err)
{
    return !text || strlen(text) <= JOB_MAX_NAME_BYTES ||
           error_set(err, ERR_USAGE, "the job's %s is over %d bytes", what, JOB_MAX_NAME_BYTES);
}

static bool copy_if_given(char **to, const char *text)
{
    return !text || !text[0] || (*to = strdup(text)) != NULL;
}

bool job_new(struct queue *queue, const struct submission *submission, struct job **out,
             struct error *err)
{
    const char *input = submission->input, *name = submission->name;
    const struct job_kind *kind;
    cJSON *options;
    if (input[0] != '/')
        return error_set(err, ERR_USAGE, "the input must be an absolute path, not '%s'", input);
    if (strlen(input) >= PATH_MAX)
        return error_set(err, ERR_USAGE, "the input's path is over %d bytes", PATH_MAX - 1);
    if (!check_length("name", name, err) || !check_length("tag", submission->tag, err) ||
        !check_length("key", submission->key, err) ||
        !find_kind(queue->settings.kinds, submission->kind, &kind, err) ||
        !options_complete(kind, submission->options, &options, err))
        return false;

    struct job *job = job_alloc(queue);
    if (job) {
        job->kind = kind;
        job->owner = submission->owner;
        job->priority = submission->priority;
        job->submitted_at = time_now();
        job->kind_name = strdup(kind->name);
        job->input = strdup(input);
        job->name = name && name[0] ? strdup(name) : name_from_input(input);
        job->texts.asked = cJSON_PrintUnformatted(options);
        job->demand.device_count = options_device_count(options);
        job_forget_progress(job, options);
    }
    cJSON_Delete(options);
    if (!job || !job->kind_name || !job->input || !job->name || !job->texts.asked ||
        !copy_if_given(&job->tag, submission->tag) || !copy_if_given(&job->key, submission->key)) {
        job_free(job);
        return error_set(err, ERR_MEMORY, "no memory for another job");
    }
    *out = job;
    return true;
}

void job_replace_text(char **text, char *with)
{
    cJSON_free(*text);
    *text = with;
}

void job_free(struct job *job)
{
    if (!job)
        return;
    transcript_clear(&job->transcript);
    history_clear(&job->history);
    cJSON_free(job->texts.asked);
    cJSON_free(job->texts.options);
    cJSON_free(job->texts.summary);
    cJSON_free(job->texts.devices);
    cJSON_free(job->texts.metrics);
    char *texts[] = {job->error, job->key, job->tag, job->name, job->input, job->kind_name};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    free(job);
}

void job_drop(struct job *job)
{
    if (--job->holds > 0)
        return;
    LIST_REMOVE(job, bucket_link);
    job_free(job);
}

struct job *job_hold(struct job *job)
{
    queue_lock(job->queue);
    job->holds++;
    queue_unlock(job->queue);
    return job;
}

void job_release(struct job *job)
{
    if (!job)
        return;
    struct queue *queue = job->queue;
    queue_lock(queue);
    job_drop(job);
    queue_unlock(queue);
}

static void join_line(struct job *job)
{
    struct job_list *line = &job->user->line;
    struct job *ahead = TAILQ_LAST(line, job_list);
    while (ahead && (ahead->priority < job->priority ||
                     (ahead->priority == job->priority && ahead->id > job->id)))
        ahead = TAILQ_PREV(ahead, job_list, line_link);
    if (ahead)
        TAILQ_INSERT_AFTER(line, ahead, job, line_link);
    else
        TAILQ_INSERT_HEAD(line, job, line_link);
}

void job_enrol(struct job *job)
{
    if (job->is_enrolled || job_state_has_ended(job->state))
        return;
    job->is_enrolled = true;
    job->holds++;
    job->queue->counts[job->state]++;
    job->user->unfinished_count++;
    if (job->state == JOB_QUEUED)
        join_line(job);
}

/* The caller has a hold of its own, or has touched the job. */
void job_withdraw(struct job *job)
{
    if (!job->is_enrolled)
        return;
    job->is_enrolled = false;
    job->holds--;
    job->queue->counts[job->state]--;
    job->user->unfinished_count--;
    if (job->state == JOB_QUEUED)
        TAILQ_REMOVE(&job->user->line, job, line_link);
}

void job_set_state(struct job *job, enum job_state state, const char *error)
{
    job_touch(job);
    job->state_edit = job->edits;
    job_withdraw(job);
    job->state = state;
    job->awaits_fetch &= state == JOB_DONE;
    job->stage = state == JOB_RUNNING ? STAGE_TRAINING : STAGE_WAITING;
    job->ended_at = job_state_has_ended(state) ? time_now() : NAN;
    if (job_state_has_ended(state))
        job->attachment = NULL;
    free(job->error);
    job->is_in_trouble = error != NULL;
    job->error = error ? strdup(error) : NULL;
    job_enrol(job);
    job_announce(job);
    queue_tell_health(job->queue);
    pthread_cond_broadcast(&job->queue->changed);
}

void job_stop_as(struct job *job, enum job_state state, const char *error)
{
    if (error)
        job_note(job, LOG_ERROR, "%s%s", state == JOB_PAUSED ? "paused: " : "", error);
    else
        job_note(job, LOG_INFO, "%s", job_state_name(state));
    job_set_state(job, state, error);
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

void job_note(struct job *job, enum log_level level, const char *format, ...)
{
    char text[PATH_MAX + TRANSCRIPT_MAX_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    transcript_add(&job->transcript, time_now(), level, text);
    logger_print(job->queue->settings.logger, level, "job %" PRId64 ": %s", job->id, text);
    job_touch(job);
    wake_watcher(job->queue);
}

int64_t job_id(const struct job *job) { return job->id; }

struct job_pulse job_pulse(struct job *job)
{
    queue_lock(job->queue);
    struct job_pulse pulse = {
        .state = job->state,
        .in_trouble = job->state == JOB_PAUSED && job->is_in_trouble,
        .is_settled = job->tried_edits >= job->state_edit,
        .revision = job->revision,
        .log_end = job->transcript.end,
    };
    queue_unlock(job->queue);
    return pulse;
}

cJSON *job_describe(struct job *job)
{
    queue_lock(job->queue);
    cJSON *json = job_to_json(job);
    queue_unlock(job->queue);
    return json;
}

cJSON *job_read_log(struct job *job, uint64_t *cursor)
{
    queue_lock(job->queue);
    cJSON *lines = transcript_to_json(&job->transcript, *cursor);
    *cursor = job->transcript.end;
    queue_unlock(job->queue);
    return lines;
}

cJSON *job_read_history(struct job *job)
{
    queue_lock(job->queue);
    cJSON *json = history_to_json(&job->history, job->kind);
    queue_unlock(job->queue);
    return json;
}
