#include "jobs/host.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static const double FRACTION_WORTH_NEWS = 0.005;

static void on_log(void *context, enum log_level level, const char *line)
{
    struct job *job = ((struct host *)context)->job;
    queue_lock(job->queue);
    job_note(job, level, "%s", line);
    queue_unlock(job->queue);
}

static void on_activity(void *context, const char *activity, double fraction)
{
    struct job *job = ((struct host *)context)->job;
    char text[sizeof job->activity] = "";
    if (activity)
        memcpy(text, activity, text_prefix_bytes(activity, sizeof text - 1));
    queue_lock(job->queue);
    if (strcmp(text, job->activity) != 0 || isnan(fraction) != isnan(job->activity_fraction) ||
        fabs(fraction - job->activity_fraction) >= FRACTION_WORTH_NEWS) {
        memcpy(job->activity, text, sizeof text);
        job->activity_fraction = fraction;
        job_announce(job);
    }
    queue_unlock(job->queue);
}

static bool on_open_input(void *context, const char *path, int *fd, struct error *err)
{
    return access_open_input(&((const struct host *)context)->access, path, fd, err);
}

bool host_open(struct host *host, struct job *job, const char *options, bool for_running,
               struct error *err)
{
    const struct store *store = job->queue->settings.store;
    const struct queue_policy policy = queue_policy(job->queue);
    *host = (struct host){.job = job, .options = cJSON_Parse(options)};
    host->lent = (struct job_host){
        .kind = job->kind,
        .input = job->input,
        .options = malloc(job->kind->options->struct_bytes + 1),
        .cancelled = for_running ? &job->cancelled : &host->never_cancelled,
        .work_folder = for_running ? host->work_folder : NULL,
        .cache_folder = host->cache_folder,
        .log = for_running ? on_log : NULL,
        .show_activity = for_running ? on_activity : NULL,
        .open_input = on_open_input,
        .log_context = host,
    };
    if (!host->options || !host->lent.options)
        return error_set(err, ERR_MEMORY, "no memory for the job's options");
    return options_from_json(job->kind->options, host->options, host->lent.options, err) &&
           access_open(&host->access, store, policy.data_roots, job->owner, job->id, err) &&
           store_user_path(store, job->owner, "cache", host->cache_folder, err) &&
           folder_make(host->cache_folder, 0700, err) &&
           store_job_path(store, job->id, "", host->folder, err) &&
           store_job_path(store, job->id, "work", host->work_folder, err) &&
           (!for_running || folder_make(host->work_folder, 0700, err));
}

void host_close(struct host *host)
{
    cJSON_Delete(host->options);
    free(host->lent.options);
    host->options = host->lent.options = NULL;
}

/* The most that each of `count` devices of one type can give; a count of 0 if there are fewer. */
static struct device_offer best_offer(const struct queue *queue, enum device_type type,
                                      size_t count)
{
    const struct device_list *list = queue->settings.devices;
    struct device_offer offer = {.type = type};
    for (size_t i = 0; i < list->count; i++) {
        size_t as_large = 0;
        for (size_t j = 0; j < list->count; j++)
            as_large += device_type(list->devices[j]) == type &&
                        queue->limit_bytes[j] >= queue->limit_bytes[i];
        if (as_large >= count && queue->limit_bytes[i] >= offer.limit_bytes) {
            offer.count = count;
            offer.limit_bytes = queue->limit_bytes[i];
        }
    }
    return offer;
}

bool job_plan(struct job *job, const char *options, struct demand *demand, struct error *err)
{
    struct host host;
    struct error cause;
    bool can_ask = job->kind->plan && host_open(&host, job, options, false, &cause), fits = false;
    error_format(err, ERR_USAGE, "the job wants %zu devices of one type, and this daemon has fewer",
                 demand->device_count);
    for (int type = 0; type < DEVICE_TYPES; type++) {
        const struct device_offer offer = best_offer(job->queue, type, demand->device_count);
        struct memory_plan plan = {0};
        demand->least_bytes[type] = SIZE_MAX;
        if (!offer.count)
            continue;
        /* While jobs wait for a GPU, the CPU's limit is no reason to refuse one. */
        if (can_ask && job->queue->held.code == ERR_NONE &&
            !job->kind->plan(&host.lent, &offer, &plan, &cause)) {
            plan.least_bytes = 0;
            if (cause.code == ERR_MEMORY || cause.code == ERR_DEVICE) {
                *err = cause;
                continue;
            }
        }
        demand->least_bytes[type] = MIN(plan.least_bytes, offer.limit_bytes);
        fits = true;
    }
    if (job->kind->plan)
        host_close(&host);
    demand->is_planned = true;
    return fits || (job->queue->held.code != ERR_NONE);
}
