/* What a daemon makes of the jobs that an earlier one left. */
#include "jobs/job.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/folders.h"
#include "jobs/report.h"
#include "jobs/text_file.h"
#include "proto/json.h"

enum { MAX_REPORT_BYTES = 64 << 10 };

bool id_list_add(void *context, int64_t id, const char *description)
{
    (void)description;
    struct id_list *list = context;
    if (list->count == list->capacity) {
        size_t capacity = MAX(2 * list->capacity, 64);
        int64_t *ids = realloc(list->ids, capacity * sizeof *ids);
        if (!ids)
            return false;
        list->ids = ids;
        list->capacity = capacity;
    }
    list->ids[list->count++] = id;
    return true;
}

static void revive(struct job *job)
{
    bool crashed = job->is_at_work;
    job->is_at_work = false;
    job->crashes += crashed;
    job->progress.step = job->checkpoint_step;
    if (crashed)
        job_note(job, LOG_WARNING, "the daemon died while it ran this job");
    if (job->state == JOB_PAUSED ||
        (job->state == JOB_QUEUED && !crashed && !job->queue->settings.is_private)) {
        job_enrol(job);
    } else if (job->queue->settings.is_private) {
        job_set_state(job, JOB_CANCELLED, NULL);
    } else if (job->crashes >= QUEUE_MAX_CRASHES) {
        struct error err;
        error_format(&err, ERR_DEVICE,
                     "the daemon died %d times while it ran this job, with no new checkpoint",
                     job->crashes);
        job_stop_as(job, JOB_PAUSED, err.text);
    } else {
        job_set_state(job, JOB_QUEUED, NULL);
    }
}

/* One damaged record must not keep the others from running. */
static bool revive_unfinished(struct queue *queue, struct error *err)
{
    struct id_list list = {0};
    bool ok = database_each(queue->database, &(struct query){.question = ASK_UNFINISHED},
                            id_list_add, &list, err);
    for (size_t i = 0; ok && i < list.count; i++) {
        struct job *job;
        struct error cause;
        if (!queue_find(queue, geteuid(), list.ids[i], &job, &cause)) {
            logger_print(queue->settings.logger, LOG_ERROR, "%s", cause.text);
            continue;
        }
        queue_lock(queue);
        revive(job);
        job_drop(job);
        queue_unlock(queue);
    }
    free(list.ids);
    return ok;
}

static cJSON *read_report(const char *path)
{
    char text[MAX_REPORT_BYTES];
    struct error ignored;
    return text_file_read(path, text, sizeof text, &ignored) ? cJSON_Parse(text) : NULL;
}

static bool fill_from_report(struct job *job, const cJSON *report, const char *folder)
{
    const char *kind = json_text(report, "kind");
    job_forget_progress(job, report);
    job->progress.step = job->progress.steps;
    job->state = JOB_DONE;
    job->owner = geteuid();
    job->awaits_fetch = true;
    job->earlier_seconds = fmax(json_number(report, "train_seconds"), 0);
    job->disk_bytes = folder_disk_bytes(folder);
    job->kind_name = strdup(kind ? kind : "");
    job->name = strdup("");
    job->input = strdup("");
    job->texts.asked = cJSON_PrintUnformatted(json_get(report, "options"));
    job->texts.devices = cJSON_PrintUnformatted(json_get(report, "devices"));
    job->texts.summary = report_summarise(report);
    return job->kind_name && job->name && job->input && job->texts.asked;
}

struct adoption {
    struct queue *queue;
    int64_t last_stored_id;
};

/* Results that the database has never known, as in a folder of format 1, become a job again. */
static bool adopt_folder(void *context, int64_t id, struct error *err)
{
    const struct adoption *adoption = context;
    struct queue *queue = adoption->queue;
    char folder[PATH_MAX], path[PATH_MAX];
    struct stat info;
    if (id <= adoption->last_stored_id)
        return true;
    queue->last_id = MAX(queue->last_id, id);
    if (!store_job_path(queue->settings.store, id, "", folder, err) ||
        !path_format(path, err, "%s/results/" REPORT_NAME, folder))
        return false;
    cJSON *report = stat(path, &info) == 0 ? read_report(path) : NULL;
    if (!cJSON_IsObject(json_get(report, "options"))) {
        cJSON_Delete(report);
        return true;
    }
    struct job *job = job_alloc(queue);
    bool ok = (job && fill_from_report(job, report, folder)) ||
              error_set(err, ERR_MEMORY, "no memory for job %" PRId64, id);
    cJSON_Delete(report);
    queue_lock(queue);
    if (ok) {
        job->id = id;
        job->submitted_at = job->ended_at = (double)info.st_mtime;
        ok = queue_add(queue, job, err);
    }
    if (ok) {
        job_touch(job);
        ok = job_await_stored(job, err);
        job_drop(job);
    } else {
        job_free(job);
    }
    queue_unlock(queue);
    return ok;
}

bool queue_recover(struct queue *queue, struct error *err)
{
    struct adoption adoption = {.queue = queue};
    if (!database_ask(queue->database, &(struct query){.question = ASK_LAST_ID},
                      &adoption.last_stored_id, err))
        return false;
    queue->last_id = adoption.last_stored_id;
    return store_each_job(queue->settings.store, adopt_folder, &adoption, err) &&
           revive_unfinished(queue, err);
}
