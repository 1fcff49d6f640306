#include "jobs/visit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "jobs/checkpoint.h"
#include "jobs/host.h"

static const double CHANGEOVER_SECONDS = 2; /* To wait for a job that is opening or saving. */

/* Tells whether a job's files have changed. */
struct edition {
    bool is_done;
    int64_t step;
    double run_started_at; /* A retry may come to the same step with another model. */
};

struct visit {
    struct job *job;
    const atomic_bool *cancelled;

    void *stored; /* A subject that was read from files, with the next three. */
    struct edition edition;
    struct host host;
    size_t device_index;

    void *live;
    struct job *lender; /* The job that stands still for us, from entering until settling. */
    double entered_at, left_at;
    bool is_on_cpu;
};

struct visit *visit_new(struct job *job, const atomic_bool *cancelled)
{
    struct visit *visit = calloc(1, sizeof *visit);
    if (visit) {
        visit->job = job_hold(job);
        visit->cancelled = cancelled;
    }
    return visit;
}

static void close_stored(struct visit *visit)
{
    struct queue *queue = visit->job->queue;
    if (!visit->stored)
        return;
    visit->job->kind->viewing->close(visit->stored);
    visit->stored = NULL;
    host_close(&visit->host);
    queue_lock(queue);
    bool is_idle = !queue->holders[visit->device_index];
    queue_unlock(queue);
    if (is_idle)
        device_trim(queue->settings.devices->devices[visit->device_index]);
}

void visit_free(struct visit *visit)
{
    close_stored(visit);
    job_release(visit->job);
    free(visit);
}

/* Locked. The last one that is free, since jobs take the first. */
static size_t choose_device(const struct queue *queue)
{
    const struct device_list *list = queue->settings.devices;
    size_t index = list->count - 1;
    while (index > 0 && (queue->holders[index] || queue->crowded_bytes[index] != SIZE_MAX))
        index--;
    return index;
}

static bool read_stored(struct visit *visit, bool is_busy, struct error *err)
{
    const struct queue_settings *settings = &visit->job->queue->settings;
    struct stored_job stored = {.host = &visit->host.lent,
                                .engine = settings->engine,
                                .device = settings->devices->devices[visit->device_index]};
    struct checkpoint checkpoint = {0};
    struct error damage;
    char results[PATH_MAX];
    stored.room_bytes = is_busy ? device_available_bytes(stored.device) / 2 : SIZE_MAX;
    bool ok = true;
    if (visit->edition.is_done) {
        ok = path_format(results, err, "%s/results", visit->host.folder);
        stored.results = results;
    } else if (visit->edition.step) {
        ok = checkpoint_read(&checkpoint, visit->host.folder, &damage, err);
        stored.checkpoint = &checkpoint.snapshot;
    }
    ok = ok && visit->job->kind->viewing->open_stored(&stored, &visit->stored, err);
    snapshot_close(&checkpoint.snapshot);
    return ok;
}

/* Locked, but lets go while it reads. */
static bool refresh_stored(struct visit *visit, struct error *err)
{
    struct job *job = visit->job;
    struct queue *queue = job->queue;
    bool is_done = job->state == JOB_DONE;
    const struct edition edition = {is_done, is_done ? job->progress.step : job->checkpoint_step,
                                    job->started_at};
    if (visit->stored && visit->edition.is_done == is_done && visit->edition.step == edition.step &&
        visit->edition.run_started_at == edition.run_started_at)
        return true;
    char *options = strdup(job->texts.asked);
    size_t index = choose_device(queue);
    bool is_busy = queue->holders[index];
    queue_unlock(queue);
    close_stored(visit);
    visit->edition = edition;
    visit->device_index = index;
    bool ok = host_open(&visit->host, job, options, false, err);
    visit->host.lent.cancelled = visit->cancelled;
    ok = ok && read_stored(visit, is_busy, err);
    if (!ok)
        host_close(&visit->host);
    free(options);
    queue_lock(queue);
    return ok;
}

/* Locked. */
static bool borrow(struct visit *visit, struct job *job)
{
    job->holds++;
    if (!lending_take(job, visit->cancelled)) {
        job_drop(job);
        return false;
    }
    const struct device_list *list = job->queue->settings.devices;
    visit->lender = job;
    visit->is_on_cpu = device_type(list->devices[__builtin_ctzll(job->devices)]) == DEVICE_CPU;
    return true;
}

/* Locked. True once it has the job's own state. */
static bool borrow_own(struct visit *visit)
{
    struct job *job = visit->job;
    double deadline = 0;
    while (job->kind->viewing->open_live && job->state == JOB_RUNNING &&
           !atomic_load(visit->cancelled)) {
        if (borrow(visit, job))
            return true;
        deadline = deadline ? deadline : clock_seconds() + CHANGEOVER_SECONDS;
        if (!queue_wait_until(job->queue, &job->queue->changed, deadline))
            break;
    }
    return false;
}

/* Locked. */
static bool enter_stored(struct visit *visit, struct error *err)
{
    struct job *job = visit->job;
    if (job->is_removed)
        return error_set(err, ERR_NOT_FOUND, "it has been removed");
    if (job->state == JOB_RUNNING && job->kind->viewing->open_live)
        return error_set(err, ERR_NOT_FOUND, "it is %s",
                         job->stage == STAGE_SAVING ? "saving" : "starting");
    if (!refresh_stored(visit, err))
        return false;
    struct job *holder = job->queue->holders[visit->device_index];
    if (holder)
        borrow(visit, holder);
    return true;
}

bool visit_enter(struct visit *visit, struct sight *out, struct error *err)
{
    struct job *job = visit->job;
    const struct job_viewing *viewing = job->kind ? job->kind->viewing : NULL;
    if (!viewing)
        return error_set(err, ERR_USAGE, "a job of the kind '%s' has nothing to look at",
                         job->kind_name);
    queue_lock(job->queue);
    bool is_live = borrow_own(visit);
    int64_t step = job->progress.step;
    void *state = job->lending.state;
    bool ok = is_live || enter_stored(visit, err);
    queue_unlock(job->queue);
    visit->entered_at = clock_seconds();
    if (is_live) {
        close_stored(visit);
        ok = viewing->open_live(state, job->queue->settings.engine, &visit->live, err);
    }
    if (ok) {
        *out = (struct sight){viewing, is_live ? visit->live : visit->stored, step};
        return true;
    }
    visit_leave(visit);
    visit_settle(visit);
    return error_prefix(err, "job %" PRId64 " cannot be shown", job->id);
}

void visit_leave(struct visit *visit)
{
    if (visit->live)
        visit->job->kind->viewing->close(visit->live);
    visit->live = NULL;
    visit->left_at = clock_seconds();
    if (!visit->lender)
        return;
    queue_lock(visit->job->queue);
    lending_charge(visit->lender, visit->entered_at, visit->left_at - visit->entered_at);
    lending_give_back(visit->lender);
    queue_unlock(visit->job->queue);
}

double visit_settle(struct visit *visit)
{
    if (!visit->lender)
        return 0;
    double ended_at = visit->is_on_cpu ? clock_seconds() : visit->left_at;
    queue_lock(visit->job->queue);
    if (visit->is_on_cpu)
        lending_charge(visit->lender, visit->left_at, ended_at - visit->left_at);
    job_drop(visit->lender);
    queue_unlock(visit->job->queue);
    visit->lender = NULL;
    return ended_at - visit->entered_at;
}

bool visit_scene_folder(struct visit *visit, const struct sight *sight, char path[PATH_MAX],
                        struct error *err)
{
    const struct store *store = visit->job->queue->settings.store;
    char draft[PATH_MAX];
    return store_job_path(store, visit->job->id, "sibr", path, err) &&
           (access(path, F_OK) == 0 ||
            (path_format(draft, err, "%s-draft", path) && store_begin_draft(draft, err) &&
             sight->viewing->write_scene(sight->subject, draft, err) &&
             store_commit_draft(draft, path, false, err)));
}

struct glance job_glance(struct job *job, bool is_idle)
{
    struct lending *l = &job->lending;
    queue_lock(job->queue);
    l->watched_at = clock_seconds();
    if (!is_idle)
        l->attended_at = l->watched_at;
    struct glance glance = {job->progress.step, job->state == JOB_RUNNING && !l->is_held,
                            job->is_removed};
    queue_unlock(job->queue);
    return glance;
}

void job_change_holds(struct job *job, int step_holds, int end_holds)
{
    queue_lock(job->queue);
    job->lending.step_holds += step_holds;
    job->lending.end_holds += end_holds;
    pthread_cond_broadcast(&job->queue->changed);
    queue_unlock(job->queue);
}
